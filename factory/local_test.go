package factory_test

import (
	"context"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Local.Get returns the resource of the thread that runs the task.
func TestLocalOfRunningThread(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option())
		p.RunUntilIdle(fx.CheckLocal(c, 1))
		fx.ForEachMethod(pooltest.PooledMethods, func(method pooltest.SubmitMethod) { fx.RunTaskVia(fx.Context, method, p.Executor, fx.CheckLocal(c, 1)) })
		latch := fx.NewLatch()
		f := fx.SubmitFuture(fx.Context, p.Executor, latch.Task)
		retained := latch.WaitForArrivals(1)
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
		latch = p.OccupyThreads(1)
		fx.SetVariant("with a finished task's context")
		_ = fx.CheckLocal(c, 0)(retained)
		c.Discard(retained)
		latch.Release()
		p.RunUntilIdle(func(ctx context.Context) error { retained = ctx; return fx.CheckLocal(c, 1)(ctx) })
		_ = fx.CheckLocal(c, 0)(retained)
	})
}

// Nested work inherits no Local.
func TestLocalNotInheritedByNestedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p, other := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option()), fx.NewPool(1)
		runNestedTasks := func(ctx context.Context) error {
			fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) { fx.RunTaskVia(ctx, method, other.Executor, fx.CheckLocal(c, 0)) })
			return fx.NewFactoryOwnedBy(ctx).Run(fx.CheckLocal(c, 0))
		}
		p.RunUntilIdle(runNestedTasks)
		fx.AssertErrorIs(fx.RunTask(p.Executor, runNestedTasks), nil, "the outcome")
	})
}

// A nested task gets its own thread's Local.
func TestLocalOfNestedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPool(2, c.Option())
		p.RunUntilIdle(func(outer context.Context) error {
			own, _ := c.Get(outer)
			return fx.WaitForOutcome(fx.SubmitFuture(outer, p.Executor, func(inner context.Context) error {
				other, ok := c.Get(inner)
				fx.AssertTrue(ok && other != own, "the nested task to have another thread's resource")
				return nil
			}))
		})
	})
}

// A thread opens its resource once and closes it once.
func TestLocalOpenedAndClosedOncePerThread(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, KeepAlive: time.Hour}, c.Option())
		for range 100 {
			p.RunUntilIdle(fx.CheckLocal(c, 1))
		}
		p.ShutdownAndWait()
		fx.AssertEqual(c.ClosedIDs(), []int{1}, "resources closed")
	})
}
