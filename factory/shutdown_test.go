package factory_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A second forced Shutdown waits for the first one's aborts.
func TestSecondForcedShutdownDuringAbortsOfFirst(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1, factory.WithErrorHandler(func(context.Context, error) { time.Sleep(time.Millisecond) }))
		p.OccupyThreads(1)
		p.SubmitTask(fx.ForbiddenTask)
		first := fx.StartCall("the first Shutdown", func() error { return p.Shutdown(pooltest.NewCancelledContext(fx.Context)) }).AssertBlocked()
		fx.ForceShutdown(p.Shutdown, 0, 1)
		fx.AssertEqual(p.Stats().Aborted, uint64(1), "tasks aborted when the second returned")
		first.AssertReturns(context.Canceled)
	})
}

// Two callers that force a factory's shutdown both return promptly and after every
// abort is reported.
func TestConcurrentForcedFactoryShutdowns(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		const pools, each, deadline = 20, 10, 10 * time.Millisecond
		for _, handling := range []time.Duration{0, 5 * time.Millisecond} {
			fx.SetVariant(fmt.Sprint("a handler that takes ", handling))
			var reported atomic.Int64
			f := fx.NewFactory(factory.WithErrorHandler(func(context.Context, error) { time.Sleep(handling); reported.Add(1) }))
			for range pools {
				p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
				p.OccupyThreads(1)
				for range each {
					p.SubmitTask(fx.ForbiddenTask)
				}
			}
			ctx, cancel := context.WithTimeout(fx.Context, deadline)
			start := time.Now()
			fx.StartConcurrently(2, "Shutdown", func(int) {
				fx.AssertErrorIs(f.Shutdown(ctx), context.DeadlineExceeded, "Shutdown")
				fx.AssertEqual(reported.Load(), int64(pools*each), "aborts reported when Shutdown returned")
				fx.AssertElapsedAtMost(start, 2*deadline+pools*each*handling, "Shutdown")
			})()
			cancel()
		}
	})
}

// A handler may call Shutdown during one that is forced.
func TestShutdownFromHandlerDuringForcedShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var p pooltest.Pool
		p = fx.NewPool(1, factory.WithErrorHandler(func(context.Context, error) {
			fx.AssertErrorIs(p.Shutdown(pooltest.NewCancelledContext(fx.Context)), context.Canceled, "the handler's Shutdown")
		}))
		p.OccupyThreads(1)
		p.SubmitTask(fx.ForbiddenTask)
		fx.ForceShutdown(p.Shutdown, 1, 1)
	})
}

// A task may close its own pool, and no other pool is closed.
func TestCloseFromOwnTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		p, other := fx.NewPoolInFactory(f, factory.Config{Max: 1}), fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			p.Close()
			return pooltest.RunInSequence(context.Cause, pooltest.ViaCall.Nest(p.Executor, pooltest.SucceedingTask))(ctx)
		}), nil, "the outcome")
		fx.AssertEqual([]bool{p.Closed(), other.Closed()}, []bool{true, false}, "Closed, of the two pools")
		fx.AssertErrorIs(fx.RunTask(other.Executor, pooltest.SucceedingTask), nil, "the other pool's task")
	}, pooltest.Borrowed)
}

// Closed is true once the pool's or the factory's Shutdown has begun.
func TestClosedAfterShutdownBegins(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		forEachShutdown(fx, func(p pooltest.Pool, shutdown func(context.Context) error) {
			latch := p.OccupyThreads(1)
			c := fx.StartCall("Shutdown", func() error { return shutdown(fx.Context) })
			fx.WaitUntil("Closed to be true", p.Closed)
			c.AssertBlocked()
			latch.Release()
			c.AssertReturns(nil)
			fx.AssertEqual(p.Closed(), true, "Closed afterwards")
		})
	}, pooltest.Borrowed)
}

// A task that calls Shutdown with its own context, cancelled, forces the shutdown.
func TestForcedShutdownFromOwnTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		forEachShutdown(fx, func(p pooltest.Pool, shutdown func(context.Context) error) {
			latch := fx.NewLatch()
			f := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(func(ctx context.Context) error {
				err := shutdown(pooltest.NewCancelledContext(ctx))
				fx.AssertEqual(p.Stats().Aborted, uint64(99), "tasks aborted when Shutdown returned")
				fx.AssertErrorIs(context.Cause(ctx), factory.ErrClosed, "the task's own cause")
				return err
			}))
			for range 99 {
				fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
			}
			latch.Release()
			shutdownErr, ok := errors.AsType[*factory.ShutdownError](fx.WaitForOutcome(f))
			fx.AssertTrue(ok && shutdownErr.Aborted == 99, fmt.Sprint("a *ShutdownError with 99 aborted, got ", fx.WaitForOutcome(f)))
		})
	}, pooltest.Borrowed)
}

// Shutdown with an ended context returns nil on an idle pool with nothing to restore.
func TestForcedShutdownOfIdlePool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, tasks := range []int{0, 3} {
			fx.SetVariant(fmt.Sprint("after ", tasks, " tasks"))
			forEachShutdown(fx, func(p pooltest.Pool, shutdown func(context.Context) error) {
				for range tasks {
					p.RunUntilIdle(pooltest.SucceedingTask)
				}
				fx.StartCall("Shutdown", func() error { return shutdown(pooltest.NewCancelledContext(fx.Context)) }).AssertReturns(nil)
			})
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// Shutdown waits for the handler when a library fails to give a worker.
func TestShutdownDuringHandlerAfterSubmitError(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		var submitCalls atomic.Int64
		fx.Spy.BeforeSubmit = func() error {
			if submitCalls.Add(1) == 1 {
				return pooltest.ErrApply
			}
			return nil
		}
		p := fx.NewPool(1, factory.WithErrorHandler(func(context.Context, error) { latch.Block() }))
		f := fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
		latch.WaitForArrivals(1)
		c := p.StartShutdown().AssertBlocked()
		latch.Release()
		c.AssertReturns(nil)
		fx.AssertErrorIs(pooltest.ErrorOf(f.Wait(pooltest.NewCancelledContext(fx.Context))), pooltest.ErrApply, "the outcome when Shutdown returned")
	})
}

func TestBlockedFollowUpDuringShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		limited := p.Executor.With(contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
		latch := fx.NewLatch()
		fx.SubmitDetached(fx.Context, limited, latch.Task)
		f := fx.SubmitFuture(fx.Context, p.Executor, pooltest.ViaGo.Nest(limited, pooltest.SucceedingTask))
		p.WaitUntilBlocked(1)
		c := p.StartShutdown()
		fx.WaitUntil("the shutdown to begin", p.Closed)
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the follow-up's Go")
		c.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Succeeded, uint64(3), "tasks run")
	})
}

// A daemon's own error is reported even beside its cancellation.
func TestDaemonErrorJoinedWithCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		fx.RequireNoError(f.Go(func(ctx context.Context) error { return errors.Join(pooltest.WaitForCancellation(ctx), ctx.Err()) }), "starting a daemon")
		fx.RequireNoError(f.Go(func(ctx context.Context) error {
			return errors.Join(pooltest.WaitForCancellation(ctx), pooltest.ErrTask)
		}), "starting a daemon")
		fx.StartCall("Shutdown", func() error { return f.Shutdown(fx.Context) }).AssertReturns(nil)
		fx.ReceiveReport(pooltest.ErrTask)
	})
}

// A factory's forced Shutdown stops every pool before any handler runs.
func TestForcedFactoryShutdownCancellationBeforeHandlers(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var running []context.Context
		f := fx.NewFactory(factory.WithErrorHandler(func(context.Context, error) {
			for _, ctx := range running {
				fx.AssertErrorIs(context.Cause(ctx), factory.ErrClosed, "a running task's cause, seen from the handler")
			}
		}))
		for range 2 {
			p, latch := fx.NewPoolInFactory(f, factory.Config{Max: 1}), fx.NewLatch()
			p.SubmitTask(latch.Task)
			running = append(running, latch.WaitForArrivals(1))
			p.SubmitTask(fx.ForbiddenTask)
		}
		fx.ForceShutdown(f.Shutdown, 2, 2)
	})
}

// forEachShutdown calls f with a new pool of one thread and its Shutdown, and then
// with another and its factory's.
func forEachShutdown(fx *pooltest.Fixture, f func(p pooltest.Pool, shutdown func(context.Context) error)) {
	p, threads := fx.NewPool(1), fx.NewFactory()
	fx.RunVariant("the pool's Shutdown", func() { f(p, p.Shutdown) })
	fx.RunVariant("the factory's Shutdown", func() { f(fx.NewPoolInFactory(threads, factory.Config{Max: 1}), threads.Shutdown) })
}

// The pool still counts an input as queued when a batch has taken it.
func TestForcedShutdownDuringLastInputOfMapBatch(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, lastInput := fx.NewPool(1), fx.NewLatch()
		mapping := fx.StartCall("ForEach", func() error {
			return p.Executor.ForEach(fx.Context, []time.Duration{time.Nanosecond, 0}, func(_ context.Context, duration time.Duration) error {
				if duration == 0 {
					lastInput.Block()
				}
				time.Sleep(duration)
				return nil
			})
		})
		lastInput.WaitForArrivals(1)
		fx.ForceShutdown(p.Shutdown, 0, 1)
		lastInput.Release()
		fx.AssertErrorIs(mapping.WaitForResult(), nil, "ForEach, whose inputs all succeeded")
		fx.AssertEqual(p.Stats().Aborted, uint64(0), "Stats.Aborted")
	})
}
