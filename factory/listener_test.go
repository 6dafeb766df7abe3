package factory_test

import (
	"context"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A listener is given the time queued and the time run.
func TestListenerQueuedAndRanDurations(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l := fx.NewListener()
		p := fx.NewPool(1, l.Option(), factory.WithName("billing"))
		time.Sleep(pooltest.Tick)
		latch := p.OccupyThreads(1)
		fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, fx.NewRunLog().Task(3*pooltest.Tick))
		cancelled := fx.SubmitFuture(fx.ContextFor("bob"), p.Executor, fx.ForbiddenTask)
		time.Sleep(2 * pooltest.Tick)
		cancelled.Cancel()
		latch.Release()
		p.WaitUntilIdle()
		ran, aborted := l.AssertEvents("alice", "accepted started finished", nil), l.AssertEvents("bob", "accepted aborted", context.Canceled)
		fx.AssertEqual([]any{ran.Pool, ran.Queued, ran.Ran}, []any{"billing", 2 * pooltest.Tick, 3 * pooltest.Tick}, "Pool, Queued and Ran")
		fx.AssertEqual([]any{aborted.Queued, aborted.Ran}, []any{2 * pooltest.Tick, time.Duration(0)}, "an aborted task's Queued and Ran")
	})
}

// A listener receives each kind of task in order.
func TestListenerEventOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l := fx.NewListener()
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 3}, l.Option())
		latch := p.OccupyThreads(1)
		fx.SubmitFuture(fx.ContextFor("cancelled"), p.Executor, fx.ForbiddenTask).Cancel()
		fx.SubmitFuture(fx.ContextFor("good"), p.Executor, pooltest.SucceedingTask)
		fx.SubmitFuture(fx.ContextFor("bad"), p.Executor, pooltest.FailingTask)
		fx.SubmitFuture(fx.ContextFor("unapplied"), p.WithPropagators(pooltest.NewPropagator(pooltest.FailingApply, nil)), fx.ForbiddenTask)
		fx.AssertErrorIs(p.Executor.TryGo(fx.ContextFor("late"), fx.ForbiddenTask), factory.ErrFull, "TryGo")
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 2, Failed: 1, Aborted: 2, Rejected: 1})
		l.AssertEvents("owner", "accepted started finished", nil)
		l.AssertEvents("good", "accepted started finished", nil)
		l.AssertEvents("bad", "accepted started finished", pooltest.ErrTask)
		l.AssertEvents("cancelled", "accepted aborted", context.Canceled)
		l.AssertEvents("unapplied", "accepted aborted", pooltest.ErrApply)
		l.AssertEvents("late", "rejected", factory.ErrFull)
	}, pooltest.Partitioned)
}

// A task does not start until its acceptance has been received.
func TestListenerAcceptedEventBeforeStart(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l, slow, latch := fx.NewListener(), fx.NewLatch(), fx.NewLatch()
		p := fx.NewPool(1, factory.WithListener(func(_ context.Context, e factory.Event) {
			if e.Kind == factory.Accepted {
				slow.Block()
			}
		}), l.Option())
		c := fx.StartCall("Go", func() error { return p.Go(fx.Context, latch.Task) })
		slow.WaitForArrivals(1)
		fx.WaitUntil("a thread to take the task", func() bool { return p.Stats().Queued == 0 })
		latch.AssertNoArrival("no start before the listener has received the acceptance")
		slow.Release()
		latch.Release()
		c.AssertReturns(nil)
		p.WaitUntilIdle()
		l.AssertEvents("owner", "accepted started finished", nil)
	}, pooltest.Partitioned)
}

// A listener receives events for tasks that a shutdown aborts or refuses.
func TestListenerEventsDuringForcedShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l := fx.NewListener()
		p := fx.NewPool(1, l.Option())
		p.OccupyThreads(1)
		fx.SubmitFuture(fx.ContextFor("queued"), p.Executor, fx.ForbiddenTask)
		fx.AssertErrorIs(p.Shutdown(pooltest.NewCancelledContext(fx.Context)), context.Canceled, "Shutdown")
		fx.AssertErrorIs(p.Executor.Go(fx.ContextFor("late"), fx.ForbiddenTask), factory.ErrClosed, "Go")
		l.AssertEvents("queued", "accepted aborted", factory.ErrClosed)
		l.AssertEvents("late", "rejected", factory.ErrClosed)
	}, pooltest.Partitioned)
}

// An abort is not received before the acceptance.
func TestListenerAcceptedEventBeforeAbort(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l, slow := fx.NewListener(), fx.NewLatch()
		p := fx.NewPool(1, factory.WithListener(func(ctx context.Context, e factory.Event) {
			if e.Kind == factory.Accepted && pooltest.GetUser(ctx) == "alice" {
				slow.Block()
			}
		}), l.Option())
		p.OccupyThreads(1)
		submitting := fx.StartCall("Go", func() error { return p.Executor.Go(fx.ContextFor("alice"), fx.ForbiddenTask) })
		slow.WaitForArrivals(1)
		closing := fx.StartCall("Shutdown", func() error { return p.Shutdown(pooltest.NewCancelledContext(fx.Context)) }).AssertBlocked()
		slow.Release()
		submitting.AssertReturns(nil)
		closing.AssertReturns(context.Canceled)
		l.AssertEvents("alice", "accepted aborted", factory.ErrClosed)
		fx.AssertErrorIs(p.Wait(pooltest.NewCancelledContext(fx.ReceiveReport(factory.ErrClosed).Context)), pooltest.ErrCause, "Wait with the context of a handler that has returned")
	}, pooltest.Partitioned)
}

// A listener's panic is reported and costs nothing.
func TestListenerPanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		l := fx.NewListener()
		p := fx.NewPool(1, factory.WithListener(func(context.Context, factory.Event) { panic(pooltest.ErrTask) }), l.Option())
		p.RunUntilIdle(pooltest.SucceedingTask)
		l.AssertEvents("owner", "accepted started finished", nil)
		p.SubmitTask(pooltest.SucceedingTask)
		p.AssertIdleStats(factory.Stats{Succeeded: 2})
		fx.AssertEqual(len(fx.Reports), 6, "panics reported")
		fx.DrainReports(pooltest.ErrTask)
	}, pooltest.Partitioned)
}

// An abort waits for the Accepted event, which must not make the listener wait for itself.
func TestListenerAbortingItsOwnTaskOnAcceptance(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var abort func()
		newOccupiedPool := func() (pooltest.Pool, *pooltest.Listener) {
			l := fx.NewListener()
			p := fx.NewPool(1, factory.WithListener(func(ctx context.Context, e factory.Event) {
				if e.Kind == factory.Accepted && pooltest.GetUser(ctx) == "alice" {
					abort()
				}
			}), l.Option())
			p.OccupyThreads(1)
			return p, l
		}

		fx.RunVariant("Timer.Stop", func() {
			p, l := newOccupiedPool()
			timers := make(chan *contextexec.Timer, 1)
			abort = func() { (<-timers).Stop() }
			timer := fx.RequireTimer(p.Executor.After(fx.ContextFor("alice"), 0, fx.ForbiddenTask))
			timers <- timer
			fx.Receive(timer.Done(), "the timer's end")
			l.AssertEvents("alice", "accepted aborted", context.Canceled)
		})
		fx.RunVariant("forced Shutdown", func() {
			p, l := newOccupiedPool()
			abort = func() {
				fx.AssertErrorIs(p.Shutdown(pooltest.NewCancelledContext(fx.Context)), context.Canceled, "Shutdown")
			}
			future := fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, fx.ForbiddenTask)
			fx.AssertErrorIs(fx.WaitForOutcome(future), factory.ErrClosed, "the outcome")
			l.AssertEvents("alice", "accepted aborted", factory.ErrClosed)
		})
	})
}
