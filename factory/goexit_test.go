package factory_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Goexit in an opener is an error.
func TestGoexitInOpener(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolOnOpener(fx.NewFactory(), func(size int) (adapter.Pool, error) {
			if size > 1 {
				runtime.Goexit()
			}
			return fx.Opener(size)
		}, factory.Config{Max: 1})
		fx.AssertErrorIs(p.Resize(2), factory.ErrGoexit, "Resize")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "a later task")
	})
}

// Goexit in a listener or handler loses no outcome.
func TestGoexitInListenerOrHandler(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1, factory.WithLockOSThread(),
			factory.WithErrorHandler(func(context.Context, error) { runtime.Goexit() }),
			factory.WithListener(func(ctx context.Context, e factory.Event) {
				if e.Kind == factory.Started && pooltest.GetUser(ctx) == "alice" {
					runtime.Goexit()
				}
			}))
		fx.AssertErrorIs(fx.RunTask(p.Executor, fx.ForbiddenTask), factory.ErrGoexit, "the outcome when a listener exits")
		p.RunUntilIdle(pooltest.FailingTask)
		latch := p.OccupyThreads(1)
		for range 3 {
			p.SubmitTask(fx.ForbiddenTask)
		}
		_ = fx.StartCall("Shutdown", func() error { return p.Shutdown(pooltest.NewCancelledContext(fx.Context)) }).WaitForResult()
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Failed: 1, Aborted: 4})
	})
}
