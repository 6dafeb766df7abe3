package factory_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A failing initialization is retried with back-off.
func TestThreadInitializationRetryBackoff(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var initializations []time.Time
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
			initializations = append(initializations, time.Now())
			if len(initializations) == 1 {
				return nil
			}
			return pooltest.ErrApply
		}, nil)))
		p.RunUntilIdle(pooltest.PanickingTask)
		fx.ReceiveReport(pooltest.ErrTask)
		time.Sleep(2 * pooltest.Tick)
		p.ShutdownAndWait()
		fx.DrainReports(pooltest.ErrApply)
		fx.AssertTrue(len(initializations) >= 20 && len(initializations) <= 100, fmt.Sprint("from 20 to 100 initializations in two seconds, got ", len(initializations)))
		for i := 1; i < len(initializations); i++ {
			fx.AssertTrue(initializations[i].Sub(initializations[i-1]) <= 100*time.Millisecond, "retries at intervals of at most 100 ms")
		}
	})
}

// A good initialization resets the back-off.
func TestThreadInitializationBackoffResetAfterSuccess(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var initializations atomic.Int64
		p := fx.NewPool(1, factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
			if n := initializations.Add(1); n <= 8 || n == 10 {
				return pooltest.ErrApply
			}
			return nil
		}, nil)))
		for range 8 {
			fx.AssertErrorIs(fx.RunTask(p.Executor, fx.ForbiddenTask), pooltest.ErrApply, "a task without a thread")
		}
		fx.AssertErrorIs(fx.RunTask(p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore)), pooltest.SucceedingTask), pooltest.ErrRestore, "a task that retires its thread")
		fx.AssertErrorIs(fx.RunTask(p.Executor, fx.ForbiddenTask), pooltest.ErrApply, "a task without a thread")
		start := time.Now()
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "the outcome")
		fx.AssertTrue(time.Since(start) < 10*time.Millisecond, "a prompt retry after a single failure")
		fx.DrainReports(pooltest.ErrApply)
	})
}

// Only a thread with invalid state is retired.
func TestThreadRetiredOnlyWithInvalidState(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option())
		discardLocal := func(ctx context.Context) error { c.Discard(ctx); return fx.CheckLocal(c, int(c.Opened.Load()))(ctx) }
		thread := 1
		for _, fault := range []struct {
			name    string
			exec    *pooltest.Executor
			task    factory.Task
			retires bool
		}{
			{"an error", p.Executor, pooltest.FailingTask, false},
			{"a failed apply", p.WithPropagators(pooltest.NewPropagator(pooltest.FailingApply, nil)), pooltest.SucceedingTask, false},
			{"a panic", p.Executor, pooltest.PanickingTask, true},
			{"a failed restore", p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore)), pooltest.SucceedingTask, true},
			{"a restore's panic", p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { panic(pooltest.ErrTask) })), pooltest.SucceedingTask, true},
			{"a bound task's panic", p.Executor, p.Executor.Bind(fx.Context, pooltest.PanickingTask), true},
			{"Discard", p.Executor, discardLocal, true},
		} {
			fx.SetVariant("after " + fault.name)
			_ = fx.RunTask(fault.exec, fault.task)
			if fault.retires {
				thread++
			}
			p.RunUntilIdle(fx.CheckLocal(c, thread))
			fx.AssertEqual(len(c.ClosedIDs()), thread-1, "threads restored")
		}
		fx.DrainReports(pooltest.ErrTask)
	})
}

// A slow initialization blocks no other task.
func TestSlowThreadInitializationBesideOtherThreads(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		p := fx.NewPool(3, factory.WithPropagators(pooltest.NewPropagator(latch.Task, nil)))
		for range 3 {
			p.SubmitTask(pooltest.SucceedingTask)
		}
		latch.WaitForArrivals(3)
	})
}

// NewPool's context cancels initializations and bounds nothing later.
func TestNewPoolCancellationDuringInitialization(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		ctx, cancel := pooltest.WithCancel(fx.Context)
		f := fx.NewFactory(c.Option(), factory.WithPropagators(pooltest.NewPropagator(func(ctx context.Context) error {
			cancel()
			return pooltest.WaitForCancellation(ctx)
		}, nil)))
		fx.StartCall("NewPool", func() error {
			return pooltest.ErrorOf(f.NewPool(ctx, fx.Spy.WrapOpener(fx.Opener), factory.Config{Min: 1}))
		}).AssertReturns(context.Canceled)
		if !fx.InBubble { // NewPool waits only so long, which a loaded machine can exceed
			fx.WaitUntil("the library's pool to be closed", func() bool { return fx.Spy.UnclosedPoolCount() == 0 })
		}
		fx.AssertResourcesClosed(c)

		ctx, cancel = pooltest.WithCancel(fx.Context)
		p := fx.AdoptPool(fx.NewFactory().NewPool(ctx, fx.Opener, factory.Config{Min: 1}))
		cancel()
		p.SubmitTask(context.Cause)
		p.AssertIdleStats(factory.Stats{Succeeded: 1})
	}, pooltest.RealClock)
}

// With no thread ready each failed initialization aborts the oldest task.
func TestInitializationFailureWithNoThreadReady(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var initializations atomic.Int64
		latch := fx.NewLatch()
		p := fx.NewPool(1, factory.WithPropagators(pooltest.NewPropagator(latch.Then(func(context.Context) error {
			if initializations.Add(1) <= 2 {
				return pooltest.ErrApply
			}
			return nil
		}), nil)))
		futures := []*pooltest.Future{fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask), fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask), fx.SubmitFuture(fx.Context, p.Executor, pooltest.SucceedingTask)}
		latch.Release()
		for i, expected := range []error{pooltest.ErrApply, pooltest.ErrApply, nil} {
			fx.AssertErrorIs(fx.WaitForOutcome(futures[i]), expected, fmt.Sprint("the outcome of task ", i))
		}
		fx.ReceiveReport(pooltest.ErrApply)
		fx.ReceiveReport(pooltest.ErrApply)
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Aborted: 2})
	})
}

// With a thread ready a failed initialization is retried and aborts nothing.
func TestInitializationFailureWithThreadReady(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var initializations atomic.Int64
		p := fx.NewPool(2, factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
			if n := initializations.Add(1); n == 2 || n == 3 {
				return pooltest.ErrApply
			}
			return nil
		}, nil)))
		p.OccupyThreads(1)
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "the outcome")
		fx.ReceiveReport(pooltest.ErrApply)
		fx.ReceiveReport(pooltest.ErrApply)
	})
}

// A nested wait does not hang on initializations that keep failing.
func TestNestedWaitWithFailingInitialization(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var initializations atomic.Int64
		p := fx.NewPoolWithLocal(factory.Config{Max: 2}, factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
			if initializations.Add(1) > 1 {
				return pooltest.ErrApply
			}
			return nil
		}, nil)))
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error { return pooltest.ViaSubmit.Submit(ctx, p.Executor, fx.ForbiddenTask) }), pooltest.ErrApply, "the outcome")
		p.ShutdownAndWait()
		fx.DrainReports(pooltest.ErrApply)
	})
}

// A failed initialization's handler does not hang on its own full pool.
func TestInitializationFailureHandlerOnFullPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var p pooltest.Pool
		var initializations atomic.Int64
		results := make(chan error, 2)
		p = fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue},
			factory.WithErrorHandler(func(ctx context.Context, _ error) { results <- p.Go(ctx, pooltest.SucceedingTask) }),
			factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
				if initializations.Add(1) == 1 {
					return pooltest.ErrApply
				}
				return nil
			}, nil)))
		p.SubmitTask(fx.ForbiddenTask)
		for range 2 { // the initialization's failure, and the abort
			fx.AssertErrorIs(fx.Receive(results, "the handler's Go to return"), nil, "the handler's Go")
		}
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "a later task")
	})
}

// A failed initialization's handler may wait while another thread makes progress.
func TestInitializationFailureHandlerBlockedOnOtherThread(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var p pooltest.Pool
		var initializations atomic.Int64
		results, waiting := make(chan error, 1), make(chan struct{})
		p = fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 2},
			factory.WithErrorHandler(func(ctx context.Context, _ error) {
				f := fx.SubmitFuture(ctx, p.Executor, pooltest.SucceedingTask)
				close(waiting)
				results <- pooltest.ErrorOf(f.Wait(ctx))
			}),
			factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
				if initializations.Add(1) == 2 {
					return pooltest.ErrApply
				}
				return nil
			}, nil)))
		latch := p.OccupyThreads(1)
		p.SubmitTask(pooltest.SucceedingTask)
		fx.Receive(waiting, "the handler to receive the failed initialization")
		fx.WaitForQuiescence()
		latch.Release()
		fx.AssertErrorIs(fx.Receive(results, "the handler's wait to end"), nil, "the handler's wait")
	})
}

// A bubble passes a century at once only if no timer keeps firing. This is not
// a conformance case, because a library may have a ticker of its own.
func TestIdlePoolTimers(t *testing.T) {
	borrowed := adapter.Borrow(func(fn func()) error { go fn(); return nil }, func() int { return 0 }, func() bool { return false })
	for name, open := range map[string]adapter.Opener{"owned": adapter.Goroutines, "borrowed": borrowed} {
		t.Run(name, func(t *testing.T) {
			var late atomic.Bool
			defer time.AfterFunc(pooltest.TestTimeout, func() { late.Store(true) }).Stop()
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				f := factory.New(ctx, factory.WithHungThreshold(time.Minute))
				p, err := f.NewPool(ctx, open, factory.Config{Min: 1, Max: 4})
				if err != nil {
					t.Fatal(err)
				}
				_, err = contextexec.New(p, pooltest.LimitPerUser(2)).Map(ctx, make([]int, 100), func(context.Context, int) (int, error) {
					time.Sleep(time.Second)
					return 0, nil
				})

				for days := 0; days < 100*365 && !late.Load(); days++ {
					time.Sleep(24 * time.Hour)
				}
				if late.Load() {
					t.Error("an idle pool keeps a timer firing")
				}
				if err := errors.Join(err, f.Shutdown(ctx)); err != nil {
					t.Error(err)
				}
			})
		})
	}
}
