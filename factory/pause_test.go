package factory_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Pause returns once no task runs, and no queued task starts meanwhile.
func TestPauseWithRunningTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, next := fx.NewPool(2), fx.NewLatch()
		first, second := p.OccupyThreads(1), fx.OccupyExecutor(fx.Context, p.Executor.With(pooltest.LimitPerUser(1)), 1)
		p.SubmitTask(next.Task)
		c, resume := startPause(p, fx.Context)
		first.Release()
		c.AssertBlocked()
		second.Release()
		c.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Running, 0, "Stats.Running")
		next.AssertNoArrival("no task to start on a paused pool")
		resume()
		next.WaitForArrivals(1)
	}, pooltest.Borrowed)
}

// A paused pool accepts tasks through every submit method and starts none until it is
// resumed.
func TestPausedPoolWithEverySubmitMethod(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for name, partition := range map[string]contextexec.Option{"the default partition": nil, "a key": pooltest.LimitPerUser(2)} {
			fx.SetVariant(name)
			p, latch := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 2}), fx.NewLatch()
			e, resume := p.Executor.With(partition), pauseAndWait(p)
			var calls []*pooltest.AsyncCall
			for _, method := range p.SubmitMethods() {
				calls = append(calls, fx.StartSubmit(fx.Context, method, e, latch.Task))
			}
			p.WaitUntilQueued(len(calls))
			fx.SubmitFuture(fx.Context, e, fx.ForbiddenTask).Cancel()
			fx.ForEachMethod(pooltest.InlineMethods, func(method pooltest.SubmitMethod) { fx.RunTaskVia(fx.Context, method, e, pooltest.SucceedingTask) })
			latch.AssertNoArrival("no task to start on a paused pool")
			resume()
			latch.WaitForArrivals(2)
			latch.Release()
			for _, c := range calls {
				c.AssertReturns(nil)
			}
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(len(calls)), Aborted: 1})
		}
	}, pooltest.Borrowed)
}

// A paused pool holds Max plus Queue tasks, as a running one does.
func TestPausedPoolCapacity(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 3} {
			p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: queue})
			resume := pauseAndWait(p)
			fx.AssertEqual(fx.SubmitUntilFull(fx.Context, p.TryGo), 2+max(queue, 0), "tasks accepted")
			c := fx.StartSubmit(fx.Context, pooltest.ViaGo, p.Executor, pooltest.SucceedingTask)
			p.WaitUntilBlocked(1)
			resume()
			c.AssertReturns(nil)
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(2 + max(queue, 0) + 1), Rejected: 1})
		}
	}, pooltest.Borrowed)
}

// Until Pause returns, work that a running task awaits still starts.
func TestPauseWithAwaitedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for name, p := range map[string]pooltest.Pool{"in an heir": fx.NewPool(1), "on a free thread": fx.NewPoolWithLocal(factory.Config{Max: 3})} {
			fx.SetVariant(name)
			fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
				latch := fx.NewLatch()
				f := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(method.NestToDepth(p.Executor, 2, pooltest.SucceedingTask)))
				latch.WaitForArrivals(1)
				c, resume := startPause(p, fx.Context)
				latch.Release()
				c.AssertReturns(nil)
				fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
				resume()
			})
		}
	}, pooltest.Borrowed)
}

// A running task that waits for capacity does not block Pause for ever.
func TestPauseWithBlockedNestedSubmit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: factory.NoQueue})
		fx.ForEachMethod(p.CapacityBlockingMethods(), func(method pooltest.SubmitMethod) {
			latch := fx.NewLatch()
			f := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(method.Nest(p.Executor, pooltest.SucceedingTask)))
			latch.WaitForArrivals(1)
			c, resume := startPause(p, fx.Context)
			latch.Release()
			c.AssertReturns(nil)
			resume()
			fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
			p.WaitUntilIdle()
		})
	}, pooltest.Borrowed)
}

// Pause stops an external caller's Map or Stream between inputs.
func TestPauseBetweenMapAndStreamInputs(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			const inputs = 3000
			var begun atomic.Int64
			latch := fx.NewLatch()
			batchCall := fx.StartBatch(fx.Context, s, p.Executor, inputs, func(_ context.Context, n int) (int, error) {
				if begun.Add(1) > 1000 && latch.Released.Err() == nil {
					latch.Block()
				}
				return n, nil
			})
			latch.WaitForArrivals(2)
			c, resume := startPause(p, fx.Context)
			latch.Release()
			c.AssertReturns(nil)
			batchCall.AssertBlocked()
			fx.AssertEqual(begun.Load(), int64(1002), "inputs begun")
			resume()
			batchCall.AssertReturns(nil)
		})
	}, pooltest.Borrowed)
}

// A pool stays paused until every caller of Pause has resumed, however often one does.
func TestPauseWithSeveralCallers(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		first, second := pauseAndWait(p), pauseAndWait(p)
		p.SubmitTask(latch.Task)
		first()
		first()
		latch.AssertNoArrival("no task to start while one pause remains")
		second()
		latch.WaitForArrivals(1)
		latch.Release()
		third := pauseAndWait(p)
		p.SubmitTask(latch.Task)
		second()
		latch.AssertNoArrival("an old resume not to end a new pause")
		third()
		latch.WaitForArrivals(1)
	}, pooltest.Borrowed)
}

// If Pause's context ends first, nothing stays paused.
func TestPauseWithCancelledContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, next := fx.NewPool(2), fx.NewLatch()
		p.OccupyThreads(1)
		fx.AssertErrorIs(pooltest.ErrorOf(p.Pause(pooltest.NewCancelledContext(fx.Context))), context.Canceled, "Pause with an ended context")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "a later task")
		ctx, cancel := pooltest.WithCancel(fx.Context)
		c, _ := startPause(p, ctx)
		p.SubmitTask(next.Task)
		next.AssertNoArrival("no task to start while Pause waits")
		cancel()
		c.AssertReturns(context.Canceled)
		next.WaitForArrivals(1)
	}, pooltest.Borrowed)
}

// A cancelled Pause does not end another caller's pause.
func TestPauseCancellationBesideOtherPause(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, next := fx.NewPool(2), fx.NewLatch()
		latch := p.OccupyThreads(1)
		c, resume := startPause(p, fx.Context)
		p.SubmitTask(next.Task)
		fx.AssertErrorIs(pooltest.ErrorOf(p.Pause(pooltest.NewCancelledContext(fx.Context))), context.Canceled, "a second Pause")
		latch.Release()
		c.AssertReturns(nil)
		next.AssertNoArrival("no task to start on a paused pool")
		resume()
		next.WaitForArrivals(1)
	}, pooltest.Borrowed)
}

// A shutdown ends a pause.
func TestPausedPoolDuringShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, trigger := range []string{"Shutdown", "Close", "the factory's Shutdown"} {
			fx.SetVariant(trigger)
			f := fx.NewFactory()
			p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
			resume := pauseAndWait(p)
			p.SubmitTask(pooltest.SucceedingTask)
			fx.SubmitDetached(fx.Context, p.Executor.With(pooltest.OrderPerUser()), pooltest.SucceedingTask)
			switch trigger {
			case "Shutdown":
				p.ShutdownAndWait()
			case "Close":
				p.Close()
			default:
				fx.StartCall(trigger, func() error { return f.Shutdown(fx.Context) }).AssertReturns(nil)
			}
			p.AssertIdleStats(factory.Stats{Succeeded: 2})
			resume()
			fx.AssertErrorIs(pooltest.ErrorOf(p.Pause(fx.Context)), factory.ErrClosed, "Pause afterwards")
		}
	}, pooltest.Borrowed)
}

// A shutdown ends a Pause that still waits.
func TestPendingPauseDuringShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		p.OccupyThreads(1)
		c, _ := startPause(p, fx.Context)
		queued := fx.SubmitFuture(fx.Context, p.Executor, pooltest.SucceedingTask)
		p.Close()
		c.AssertReturns(factory.ErrClosed)
		fx.AssertErrorIs(fx.WaitForOutcome(queued), nil, "a task that was queued")
	}, pooltest.Borrowed)
}

// A shutdown whose context has ended starts no task of a paused pool.
func TestPausedPoolDuringForcedShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Min: 2, Max: 2})
		pauseAndWait(p)
		for range 5 {
			fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
		}
		fx.ForceShutdown(p.Shutdown, 5, 0)
	}, pooltest.Borrowed)
}

// Pause from the pool's own task is a deadlock and pauses nothing.
func TestPauseFromOwnTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		pause := func(ctx context.Context) error {
			fx.AssertErrorIs(pooltest.ErrorOf(p.Pause(ctx)), factory.ErrDeadlock, "Pause")
			return nil
		}
		fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) { fx.RunTaskVia(fx.Context, method, p.Executor, pause) })
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.ViaCall.Nest(p.Executor, pause)), nil, "an heir")
		fx.AssertErrorIs(fx.RunTask(fx.NewPool(1).Executor, func(ctx context.Context) error {
			resume, err := p.Pause(ctx)
			if err == nil {
				resume()
			}
			return err
		}), nil, "Pause from another pool's task")
	}, pooltest.Borrowed)
}

// No task runs during a pause under load.
func TestPauseUnderLoad(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 4})
		executors := []*pooltest.Executor{p.Executor, p.Executor.With(pooltest.LimitPerUser(2))}
		var paused atomic.Bool
		assertNotPaused := func(context.Context) error {
			fx.AssertTrue(!paused.Load(), "no task to run between Pause's return and resume")
			return nil
		}
		wait := fx.StartConcurrently(4, "a submitter", func(i int) {
			e := executors[i%2]
			for n := range 60 {
				fx.AssertErrorIs(pooltest.BlockingMethods[n%len(pooltest.BlockingMethods)].Submit(fx.Context, e, pooltest.RunInSequence(assertNotPaused, pooltest.ViaCall.Nest(e, assertNotPaused), assertNotPaused)), nil, "submitting")
			}
		})
		for range 30 {
			resume := pauseAndWait(p)
			paused.Store(true)
			runtime.Gosched()
			paused.Store(false)
			resume()
			runtime.Gosched()
		}
		wait()
		p.AssertIdleStats(factory.Stats{Succeeded: 480})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// pauseAndWait pauses the pool, and returns the function that resumes it.
func pauseAndWait(p pooltest.Pool) (resume func()) {
	defer p.Fixture.TrackWait("Pause to return")()
	resume, err := p.Pause(p.Fixture.Context)
	p.Fixture.RequireNoError(err, "Pause")
	return resume
}

// startPause calls Pause on a pool that has a running task, and returns once that
// call is waiting. Use resume only after the call has returned nil.
func startPause(p pooltest.Pool, ctx context.Context) (c *pooltest.AsyncCall, resume func()) {
	var resumes func()
	c = p.Fixture.StartCall("Pause", func() (err error) {
		resumes, err = p.Pause(ctx)
		return err
	})
	return c.AssertBlocked(), func() { resumes() }
}
