package factory_test

import (
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Growing starts tasks in partitions as far as their limits and a pause allow.
func TestResizeUnderLimitsAndPause(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		e, resume := p.Executor.With(contextexec.WithLimit(3)), pauseAndWait(p)
		for range 5 {
			fx.SubmitDetached(fx.Context, e, latch.Task)
		}
		fx.RequireNoError(p.Resize(2), "Resize")
		latch.AssertNoArrival("no task to start on a paused pool")
		resume()
		latch.WaitForArrivals(2)
		fx.RequireNoError(p.Resize(5), "Resize")
		latch.WaitForArrivals(1)
		latch.AssertNoArrival("at most 3 tasks of the partition running at once")
		fx.AssertEqual(p.Stats().Max, 5, "Stats.Max")
	})
}

// A bad Resize is an error and changes nothing.
func TestResizeWithInvalidSize(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolOnOpener(fx.NewFactory(), func(size int) (adapter.Pool, error) {
			if size > 2 {
				return nil, pooltest.ErrCause
			}
			return fx.Opener(size)
		}, factory.Config{Min: 2, Max: 2, Queue: factory.NoQueue})
		fx.AssertErrorContains(p.Resize(1), "min", "Resize below Min")
		fx.AssertErrorContains(p.Resize(0), "max", "Resize to 0")
		fx.AssertErrorContains(p.Resize(1_000_001), "max", "Resize above the limit")
		fx.AssertErrorIs(p.Resize(3), pooltest.ErrCause, "Resize when the library cannot be opened")
		latch := p.OccupyThreads(2)
		fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo")
		latch.Release()
		p.ShutdownAndWait()
		fx.AssertErrorIs(p.Resize(2), factory.ErrClosed, "Resize after Shutdown")
	})
}
