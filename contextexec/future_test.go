package contextexec_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An unwatched task is aborted about 20 ms after its submitter is cancelled.
func TestUnwatchedFutureAbortDelay(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		p.OccupyThreads(1)
		for n := range uint64(2) {
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask)
			time.Sleep(pooltest.Tick)
			cancelCaller()
			synctest.Sleep(25 * time.Millisecond)
			fx.AssertEqual(p.Stats().Aborted, n+1, "tasks aborted")
		}
	})
}

// A future goes from queued to running to done.
func TestFutureStateTransitions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		ahead := p.OccupyThreads(1)
		f, err := p.Executor.Submit(fx.Context, func(ctx context.Context) (int, error) { return 42, latch.Task(ctx) })
		fx.RequireNoError(err, "Submit")
		fx.AssertEqual(f.State(), contextexec.Queued, "State")
		ahead.Release()
		latch.WaitForArrivals(1)
		fx.AssertEqual(f.State(), contextexec.Running, "State")
		fx.AssertTrue(!pooltest.IsClosed(f.Done()), "Done to stay open while the task runs")
		wait := fx.StartConcurrently(3, "one of several waits", func(int) {
			value, err := f.Wait(fx.Context)
			fx.AssertEqual([]any{value, err}, []any{42, nil}, "the result")
		})
		fx.WaitForQuiescence()
		latch.Release()
		wait()
		fx.Receive(f.Done(), "Done to be closed")
		fx.AssertEqual(f.State(), contextexec.Done, "State")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Wait's context bounds only the wait and a result takes precedence.
func TestFutureWaitWithCancelledContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		f := fx.SubmitFuture(fx.Context, fx.NewPool(1).Executor, latch.Then(context.Cause))
		latch.WaitForArrivals(1)
		fx.AssertErrorIs(pooltest.ErrorOf(f.Wait(pooltest.NewCancelledContext(fx.Context))), context.Canceled, "Wait on a running task")
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
		f.Cancel()
		for range 20 {
			fx.AssertErrorIs(pooltest.ErrorOf(f.Wait(pooltest.NewCancelledContext(fx.Context))), nil, "Wait on a finished task")
		}
		fx.AssertTrue(pooltest.IsClosed(f.Done()), "Done to be closed")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Cancel aborts a queued task at once and frees its queue slot.
func TestFutureCancelWhileQueued(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		latch := p.OccupyThreads(1)
		for range 100 {
			f, err := p.Executor.TrySubmit(fx.Context, pooltest.WithZeroResult(fx.ForbiddenTask))
			fx.RequireNoError(err, "TrySubmit after a Cancel")
			f.Cancel()
			f.Cancel()
			fx.AssertErrorIs(fx.WaitForOutcome(f), context.Canceled, "the outcome")
		}
		fx.AssertEqual(p.Stats().Queued, 0, "Stats.Queued")
		p.SubmitTask(pooltest.SucceedingTask)
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 2, Aborted: 100})
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Cancel ends a running task's context and the task determines the outcome.
func TestFutureCancelWhileRunning(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		f := fx.SubmitFuture(fx.Context, fx.NewPool(1).Executor, latch.Then(pooltest.FailingTask))
		ctx := latch.WaitForArrivals(1)
		f.Cancel()
		fx.AssertErrorIs(ctx.Err(), context.Canceled, "the task's context")
		fx.AssertEqual(f.State(), contextexec.Running, "State")
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), pooltest.ErrTask, "the outcome")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Cancel racing the start gives one outcome.
func TestFutureCancelRacingStart(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		var expected factory.Stats
		for i := range 200 {
			var ran atomic.Bool
			f := fx.SubmitFuture(fx.Context, p.Executor, func(context.Context) error { ran.Store(true); return nil })
			if i%2 == 0 {
				runtime.Gosched()
			}
			f.Cancel()
			if err := fx.WaitForOutcome(f); ran.Load() {
				fx.AssertErrorIs(err, nil, "the outcome of a task that ran")
				expected.Succeeded++
			} else {
				fx.AssertErrorIs(err, context.Canceled, "the outcome of a task that did not")
				expected.Aborted++
			}
		}
		p.AssertIdleStats(expected)
	}, pooltest.Borrowed, pooltest.Partitioned, pooltest.RealClock)
}

// Every kind of watcher observes the cancellation of a queued task's submitter.
func TestFutureWatchersAfterSubmitterCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		p.OccupyThreads(1)
		ctx, cancelCaller := pooltest.WithCancel(fx.Context)
		watchedByDone, watchedByState, watchedByWaitAny := fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask), fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask), fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask)
		done := watchedByDone.Done()
		c := fx.StartCall("WaitAny", func() error { return pooltest.ErrorOf(contextexec.WaitAny(fx.Context, watchedByWaitAny)) }).AssertBlocked()
		cancelCaller()
		fx.Receive(done, "Done to be closed")
		if fx.InBubble { // on the real clock, the pool may be aborting it just now
			fx.AssertEqual(watchedByState.State(), contextexec.Done, "State")
		}
		fx.WaitUntil("State to be done", func() bool { return watchedByState.State() == contextexec.Done })
		c.AssertReturns(nil)
	}, pooltest.Borrowed, pooltest.Partitioned, pooltest.RealClock)
}

// A queued task that nobody watches frees its queue slot when its submitter is cancelled.
func TestUnwatchedFutureQueueSlotAfterCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		p.OccupyThreads(1)
		ctx, cancelCaller := pooltest.WithCancel(fx.Context)
		fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask)
		c := fx.StartCall("Go on a full pool", func() error { return p.Executor.Go(fx.Context, pooltest.SucceedingTask) }).AssertBlocked()
		cancelCaller()
		c.AssertReturns(nil)
	}, pooltest.Borrowed, pooltest.Partitioned, pooltest.RealClock)
}

// A waiter keeps its own context and not the completer's.
func TestFutureWaiterContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		first := fx.SubmitFuture(fx.ContextFor("bob"), p.Executor, fx.CheckUser("bob"))
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			fx.AssertErrorIs(pooltest.ErrorOf(first.Wait(ctx)), nil, "the first outcome")
			fx.AssertUser(ctx, "alice")
			return pooltest.ViaSubmit.Submit(ctx, p.Executor, fx.CheckUser("alice"))
		}), nil, "the dependent outcome")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// WaitAll keeps the order and joins the errors.
func TestWaitAllOrderAndJoinedErrors(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(3), fx.NewLatch()
		var futures []*pooltest.Future
		for i, task := range []factory.Task{pooltest.FailingTask, latch.Then(context.Cause), pooltest.FailingApply} {
			f, err := p.Executor.Submit(fx.Context, func(ctx context.Context) (int, error) { return i + 1, task(ctx) })
			fx.RequireNoError(err, "Submit")
			futures = append(futures, f)
		}
		fx.AssertErrorIs(pooltest.ErrorOf(contextexec.WaitAll(pooltest.NewCancelledContext(fx.Context), futures...)), context.Canceled, "WaitAll with an ended context")
		c := fx.StartCall("WaitAll", func() error {
			values, err := contextexec.WaitAll(fx.Context, futures...)
			fx.AssertEqual(values, []int{1, 2, 3}, "the results")
			return err
		}).AssertBlocked()
		latch.Release()
		c.AssertReturns(pooltest.ErrTask)
		c.AssertReturns(pooltest.ErrApply)
		fx.AssertErrorIs(fx.WaitForOutcome(futures[1]), nil, "the task beside the failures")
		fx.AssertErrorIs(pooltest.ErrorOf(contextexec.WaitAll[int](fx.Context)), nil, "WaitAll of nothing")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// WaitAny returns the first done and cancels none.
func TestWaitAnyCompletionOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, slow, fast := fx.NewPool(2), fx.NewLatch(), fx.NewLatch()
		futures := []*pooltest.Future{fx.SubmitFuture(fx.Context, p.Executor, slow.Then(context.Cause)), fx.SubmitFuture(fx.Context, p.Executor, fast.Then(pooltest.FailingTask))}
		fx.AssertErrorIs(pooltest.ErrorOf(contextexec.WaitAny(pooltest.NewCancelledContext(fx.Context), futures...)), context.Canceled, "WaitAny with an ended context")
		c := fx.StartCall("WaitAny", func() error {
			i, err := contextexec.WaitAny(fx.Context, futures...)
			fx.AssertEqual(i, 1, "the index")
			return err
		}).AssertBlocked()
		fast.Release()
		c.AssertReturns(nil)
		slow.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(futures[0]), nil, "the slower task")
		i, _ := contextexec.WaitAny(fx.Context, futures...)
		fx.AssertEqual(i, 0, "the index when both are done")
		fx.AssertTrue(pooltest.ErrorOf(contextexec.WaitAny[int](fx.Context)) != nil, "an error from WaitAny of nothing")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

func TestWaitAnyWithDuplicateFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		exec, otherExec := contextexec.New(openPool(t, "?max=3")), contextexec.New(openPool(t, "?max=1"))
		first, second := make(chan struct{}), make(chan struct{})
		near, far := submitTask(ctx, t, exec, blockUntilClosed(first)), submitTask(ctx, t, otherExec, blockUntilClosed(second))
		synctest.Wait()
		submitTask(ctx, t, exec, func(ctx context.Context) error {
			_, err := contextexec.WaitAny(ctx, near, near)
			return err
		})
		synctest.Wait()
		both := submitTask(ctx, t, exec, func(ctx context.Context) error {
			_, err := contextexec.WaitAll(ctx, near, far)
			return err
		})
		synctest.Wait()
		close(first)
		synctest.Wait()
		close(second)
		assertNoError(t, waitForOutcome(ctx, both))
	})
}
