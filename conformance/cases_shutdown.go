package conformance

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var closeAndDrainCases = []testCase{
	{"Close begins the shutdown and does not wait", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1, Queue: 1}, c.Option())
		latch := p.OccupyThreads(1)
		p.SubmitTask(pooltest.RunInSequence(context.Cause, pooltest.ViaGo.Nest(p.Executor, pooltest.SucceedingTask)))
		timer := fx.RequireTimer(p.Executor.AtFixedRate(fx.Context, time.Hour, fx.ForbiddenTask))
		blocked := fx.StartSubmit(fx.Context, pooltest.ViaGo, p.Executor, fx.ForbiddenTask)
		p.WaitUntilBlocked(1)
		fx.AssertEqual(p.Closed(), false, "Closed before Close")
		fx.StartConcurrently(2, "Close", func(int) { p.Close() })()
		fx.AssertEqual(p.Closed(), true, "Closed while a task still runs")
		blocked.AssertReturns(factory.ErrClosed)
		fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(method.Submit(fx.Context, p.Executor, fx.ForbiddenTask), factory.ErrClosed, "submitting")
		})
		fx.Receive(timer.Done(), "the timer to end")
		latch.Release()
		fx.WaitUntil("the pool to restore its thread and close its library with no call of Shutdown", func() bool {
			return len(c.ClosedIDs()) == 1 && fx.Spy.UnclosedPoolCount() == 0 && fx.Spy.ActiveWorkers.Load() == 0
		})
		fx.AssertEqual(p.Stats().Succeeded, uint64(3), "tasks run")
		p.Close()
	}},
}

var shutdownCases = []testCase{
	{"Shutdown refuses new work and runs what was accepted", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 3}, c.Option())
		latch := p.OccupyThreads(2)
		for range 3 {
			p.SubmitTask(context.Cause)
		}
		blocked := fx.StartCall("a blocked Go", func() error { return p.Go(fx.Context, fx.ForbiddenTask) }).AssertBlocked()
		first, second := p.StartShutdown(), p.StartShutdown()
		blocked.AssertReturns(factory.ErrClosed)
		fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrClosed, "Pool.TryGo")
		fx.ForEachMethod(pooltest.PooledMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(method.Submit(fx.Context, p.Executor, fx.ForbiddenTask), factory.ErrClosed, "submitting")
		})
		first.AssertBlocked()
		second.AssertBlocked()
		latch.Release()
		first.AssertReturns(nil)
		fx.AssertResourcesClosed(c)
		second.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Succeeded, uint64(5), "tasks run")
		fx.AssertErrorIs(p.Shutdown(pooltest.NewCancelledContext(fx.Context)), nil, "Shutdown of a closed pool with an ended context")
	}},
	{"Shutdown waits for the threads' restores", func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1}, factory.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { latch.Block(); return nil })))
		c := p.StartShutdown()
		latch.WaitForArrivals(1)
		c.AssertBlocked()
		latch.Release()
		c.AssertReturns(nil)
	}},
	{"a draining pool accepts follow-up work and only that", func(fx *pooltest.Fixture) {
		f, latch := fx.NewFactory(), fx.NewLatch()
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		var finished context.Context
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error { finished = ctx; return nil }), nil, "the outcome")
		p.SubmitTask(latch.Task)
		task := latch.WaitForArrivals(1)
		fx.RequireNoError(f.Go(latch.Task), "starting a daemon")
		daemon := latch.WaitForArrivals(1)
		fx.NewPool(1).SubmitTask(latch.Task)
		unrelated := latch.WaitForArrivals(1)
		c := p.StartShutdown()
		p.WaitUntilRejecting()
		before := p.Stats().Accepted
		fx.AssertErrorIs(p.Go(task, func(ctx context.Context) error { return p.Executor.Go(ctx, pooltest.SucceedingTask) }), nil, "Go with a running task's context")
		fx.AssertErrorIs(p.Executor.TryGo(daemon, pooltest.SucceedingTask), nil, "TryGo with a daemon's context")
		fx.AssertErrorIs(p.Go(finished, fx.ForbiddenTask), factory.ErrClosed, "Go with a finished task's context")
		fx.AssertErrorIs(p.Go(unrelated, fx.ForbiddenTask), factory.ErrClosed, "Go with the context of another factory's task")
		latch.Release()
		c.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Succeeded, before+3, "tasks run")
	}},
	{"a submit racing Shutdown runs or returns ErrClosed", func(fx *pooltest.Fixture) {
		for round := range 20 {
			p, started := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 4}), make(chan struct{}, 2)
			var accepted, ran atomic.Int64
			wait := fx.StartConcurrently(2, "a submitter", func(i int) {
				submit := []func(context.Context, factory.Task) error{p.Go, p.Executor.Go}[i]
				for n := range 40 {
					if n == round {
						started <- struct{}{}
					}
					if err := submit(fx.Context, func(context.Context) error { ran.Add(1); return nil }); err != nil {
						fx.AssertErrorIs(err, factory.ErrClosed, "Go")
						return
					}
					accepted.Add(1)
				}
			})
			fx.Receive(started, "Go to return")
			p.ShutdownAndWait()
			atShutdown := ran.Load()
			wait()
			fx.AssertEqual(atShutdown, accepted.Load(), "tasks run when Shutdown returned, against those accepted")
		}
	}},
	{"a forced Shutdown aborts the queue and cancels what runs", func(fx *pooltest.Fixture) {
		c, latch := pooltest.NewCountingLocal(), fx.NewLatch()
		p := fx.NewPool(3, c.Option())
		var running []context.Context
		for _, submit := range []func(context.Context, factory.Task) error{p.Go, p.Executor.Go} {
			fx.RequireNoError(submit(fx.Context, latch.Task), "Go")
			running = append(running, latch.WaitForArrivals(1))
		}
		fx.SubmitFuture(fx.Context, p.Executor, latch.Task)
		running = append(running, latch.WaitForArrivals(1))
		p.SubmitTask(fx.ForbiddenTask)
		fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask).Cancel()
		fx.RequireNoError(p.Executor.Go(fx.ContextFor("alice"), fx.ForbiddenTask), "Go")
		queued := fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)

		fx.ForceShutdown(p.Shutdown, 3, 3)
		fx.AssertEqual(len(fx.Reports), 2, "aborts reported when Shutdown returned")
		fx.AssertUser(fx.ReceiveReport(factory.ErrClosed).Context, "owner")
		fx.AssertUser(fx.ReceiveReport(factory.ErrClosed).Context, "alice")
		fx.AssertErrorIs(pooltest.ErrorOf(queued.Wait(pooltest.NewCancelledContext(fx.Context))), factory.ErrClosed, "a queued future")
		for _, ctx := range running {
			fx.AssertErrorIs(context.Cause(ctx), factory.ErrClosed, "a running task's cause")
			fx.AssertErrorIs(p.Go(ctx, fx.ForbiddenTask), factory.ErrClosed, "a follow-up")
		}
		fx.ForceShutdown(p.Shutdown, 0, 3)
		later := p.StartShutdown().AssertBlocked()
		latch.Release()
		later.AssertReturns(nil)
		fx.AssertResourcesClosed(c)
		p.AssertIdleStats(factory.Stats{Succeeded: 3, Aborted: 4, Rejected: 3})
	}},
	{"a forced Shutdown cancels initializations and cleans up by itself", func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		p := fx.NewPool(1, factory.WithPropagators(pooltest.NewPropagator(latch.Task, nil)))
		f := fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
		initCtx := latch.WaitForArrivals(1)
		fx.ForceShutdown(p.Shutdown, 1, 0)
		fx.AssertErrorIs(context.Cause(initCtx), factory.ErrClosed, "the initialization's cause")
		fx.AssertErrorIs(fx.WaitForOutcome(f), factory.ErrClosed, "the outcome")
		latch.Release()
		fx.WaitUntil("the library's pool to be closed", func() bool { return fx.Spy.UnclosedPoolCount() == 0 })
	}},
	{"a factory's Shutdown cancels daemons and waits for them", func(fx *pooltest.Fixture) {
		c, latch := pooltest.NewCountingLocal(), fx.NewLatch()
		f := fx.NewFactory(c.Option())
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.RequireNoError(f.Go(latch.Then(func(ctx context.Context) error {
			fx.AssertErrorIs(p.Go(ctx, pooltest.SucceedingTask), nil, "a cancelled daemon's last submission")
			return ctx.Err()
		})), "starting a daemon")
		daemon := latch.WaitForArrivals(1)
		fx.AssertUser(daemon, "owner")
		fx.AssertEqual(fx.Spy.SubmitsStarted.Load(), int64(0), "workers asked for by a daemon")
		closing := fx.StartCall("Shutdown", func() error { return f.Shutdown(fx.Context) })
		fx.Receive(daemon.Done(), "the daemon to be cancelled")
		fx.AssertErrorIs(context.Cause(daemon), factory.ErrClosed, "the daemon's cause")
		for i, err := range []error{p.Go(fx.Context, fx.ForbiddenTask), f.Go(fx.ForbiddenTask), f.Run(fx.ForbiddenTask), pooltest.ErrorOf(f.Open(fx.Context, ""))} {
			fx.AssertErrorIs(err, factory.ErrClosed, fmt.Sprint("outside call ", i))
		}
		closing.AssertBlocked()
		latch.Release()
		closing.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Succeeded, uint64(1), "tasks run")
		fx.AssertResourcesClosed(c)
	}},
	{"a factory's Shutdown waits until its pools are idle together", func(fx *pooltest.Fixture) {
		f, latch := fx.NewFactory(), fx.NewLatch()
		pools := []pooltest.Pool{fx.NewPoolInFactory(f, factory.Config{Max: 1}), fx.NewPoolInFactory(f, factory.Config{Max: 1})}
		var resubmitTask func(n int) factory.Task
		resubmitTask = func(n int) factory.Task {
			return func(ctx context.Context) error {
				fx.WaitForQuiescence()
				if n == 8 {
					return nil
				}
				return pools[(n+1)%2].Go(ctx, resubmitTask(n+1))
			}
		}
		pools[0].SubmitTask(latch.Then(resubmitTask(0)))
		c := fx.StartCall("Shutdown", func() error { return f.Shutdown(fx.Context) })
		pools[1].WaitUntilRejecting()
		before := pools[1].Stats().Accepted
		latch.Release()
		c.AssertReturns(nil)
		fx.AssertEqual(pools[0].Stats().Succeeded+pools[1].Stats().Succeeded, before+9, "tasks run")
		fx.AssertEqual(fx.Spy.UnclosedPoolCount(), 0, "unclosed library pools")
	}},
	{"a factory's forced Shutdown covers its pools and Run", func(fx *pooltest.Fixture) {
		f, latch := fx.NewFactory(), fx.NewLatch()
		for range 2 {
			p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
			p.OccupyThreads(1)
			fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
		}
		run := fx.StartCall("Run", func() error { return f.Run(latch.Then(context.Cause)) })
		latch.WaitForArrivals(1)
		fx.ForceShutdown(f.Shutdown, 2, 3)
		latch.Release()
		run.AssertReturns(factory.ErrClosed)
	}},
}
