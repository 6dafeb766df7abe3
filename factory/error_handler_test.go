package factory_test

import (
	"context"
	"testing"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A daemon's failure goes to the handler.
func TestErrorHandlerOnDaemonFailure(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		for _, err := range []error{pooltest.ErrTask, context.Canceled} {
			fx.RequireNoError(f.Go(func(context.Context) error { return err }), "starting a daemon")
			fx.AssertUser(fx.ReceiveReport(err).Context, "owner")
		}
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// A handler's panic costs no capacity.
func TestErrorHandlerPanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2, factory.WithErrorHandler(func(context.Context, error) {
			panic("intentional panic in the error handler")
		}))
		p.SubmitTask(pooltest.FailingTask)
		p.OccupyThreads(2).Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 2, Failed: 1})
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Handlers hold no lock and run concurrently.
func TestErrorHandlerConcurrencyWithoutLock(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var p pooltest.Pool
		latch := fx.NewLatch()
		p = fx.NewPool(2, factory.WithErrorHandler(func(ctx context.Context, _ error) {
			p.Stats()
			fx.AssertErrorIs(p.TryGo(ctx, pooltest.SucceedingTask), nil, "TryGo from the handler")
			latch.Block()
		}))
		p.SubmitTask(pooltest.FailingTask)
		p.SubmitTask(pooltest.FailingTask)
		latch.WaitForArrivals(2)
		c := fx.StartCall("Wait during a handler", func() error { return p.Wait(fx.Context) }).AssertBlocked()
		latch.Release()
		c.AssertReturns(nil)
		p.AssertIdleStats(factory.Stats{Succeeded: 2, Failed: 2})
	}, pooltest.Borrowed, pooltest.Partitioned)
}
