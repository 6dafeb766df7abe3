package conformance

import (
	"context"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var contextCases = []testCase{
	{"a pool's task runs as the owner", func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		from := context.WithValue(fx.ContextFor("alice"), pooltest.Key("request"), 1)
		for _, submit := range []func(context.Context, factory.Task) error{p.Go, p.TryGo} {
			fx.RequireNoError(submit(pooltest.NewCancelledContext(from), func(ctx context.Context) error {
				fx.AssertUser(ctx, "owner")
				fx.AssertEqual(ctx.Value(pooltest.Key("request")), nil, "the submitter's value")
				return ctx.Err()
			}), "submitting with an ended context")
		}
		p.AssertIdleStats(factory.Stats{Succeeded: 2})
	}},
	{"an executor's task runs as its submitter and a missing identity stays missing", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for _, e := range []*pooltest.Executor{p.Executor, p.WithPropagators(new(pooltest.EventLog).Propagator("a"))} {
			fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
				for _, name := range []string{"alice", "", "bob"} {
					fx.RunTaskVia(fx.ContextFor(name), method, e, fx.CheckUser(name))
				}
				p.RunUntilIdle(fx.CheckUser("owner"))
			})
		}
	}},
	{"concurrent submitters keep their own contexts", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 4})
		fx.StartConcurrently(6, "a submitter", func(i int) {
			name := fmt.Sprint("user", i)
			for range 30 {
				fx.RequireNoError(p.Executor.Go(fx.ContextFor(name), fx.CheckUser(name)), "Go")
				p.SubmitTask(fx.CheckUser("owner"))
			}
		})()
		p.AssertIdleStats(factory.Stats{Succeeded: 360})
	}},
	{"Go and timers outlive the caller", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachMethod(pooltest.DetachedMethods, func(method pooltest.SubmitMethod) {
			ctx, cancel := context.WithTimeout(fx.ContextFor("alice"), time.Hour)
			latch := fx.NewLatch()
			fx.RequireNoError(method.Submit(ctx, p.Executor, latch.Task), "submitting")
			running := latch.WaitForArrivals(1)
			cancel()
			_, hasDeadline := running.Deadline()
			fx.AssertTrue(!hasDeadline && !pooltest.IsClosed(running.Done()) && running.Err() == nil && context.Cause(running) == nil,
				"the task to have neither its caller's deadline nor its cancellation")
			latch.Release()
			fx.RunTaskVia(ctx, method, p.Executor, func(ctx context.Context) error {
				fx.AssertEqual(contextexec.Detached(ctx), true, "Detached")
				fx.AssertUser(ctx, "alice")
				return ctx.Err()
			})
		})
	}},
	{"futures and groups are cancelled with the caller's cause", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		deadline := time.Now().Add(time.Hour)
		timed, cancel := context.WithDeadline(fx.Context, deadline)
		defer cancel()
		fx.ForEachMethod(pooltest.AttachedMethods, func(method pooltest.SubmitMethod) {
			ctx, cancelCaller := pooltest.WithCancel(timed)
			fx.StartCall("a task whose caller was cancelled", func() error {
				return method.Submit(ctx, p.Executor, func(ctx context.Context) error {
					got, _ := ctx.Deadline()
					fx.AssertTrue(got.Equal(deadline), "the caller's deadline")
					fx.AssertEqual(contextexec.Detached(ctx), false, "Detached")
					cancelCaller()
					fx.AssertErrorIs(ctx.Err(), context.Canceled, "the task's Err")
					return pooltest.WaitForCancellation(ctx)
				})
			}).AssertReturns(pooltest.ErrCause)
			fx.AssertErrorIs(method.Submit(ctx, p.Executor, fx.ForbiddenTask), pooltest.ErrCause, "submitting with an ended context")
		})
	}},
	{"queued futures and groups are aborted with the caller's cause", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		latch := p.OccupyThreads(1)
		fx.ForEachMethod(pooltest.AttachedMethods, func(method pooltest.SubmitMethod) {
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			c := fx.StartCall("a wait behind a running task", func() error { return method.Submit(ctx, p.Executor, fx.ForbiddenTask) })
			fx.WaitUntil("a queued task", func() bool { return p.Stats().Queued == 1 })
			cancelCaller()
			c.AssertReturns(pooltest.ErrCause)
		})
		ctx, cancelCaller := pooltest.WithCancel(fx.Context)
		unwatched := fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask)
		cancelCaller()
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Aborted: uint64(len(pooltest.AttachedMethods)) + 1})
		fx.AssertErrorIs(fx.WaitForOutcome(unwatched), pooltest.ErrCause, "a future that nobody watched")
	}},
	{"a task's context ends after its restores", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		var retained context.Context
		late := p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { return retained.Err() }))
		for _, e := range []*pooltest.Executor{p.Executor, late} {
			fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
				for _, callsDone := range []bool{false, true} {
					fx.RunTaskVia(fx.Context, method, e, func(ctx context.Context) error {
						retained = ctx
						if callsDone {
							fx.AssertTrue(!pooltest.IsClosed(ctx.Done()), "a live context")
						}
						return nil
					})
					p.WaitUntilIdle()
					fx.AssertErrorIs(retained.Err(), context.Canceled, "a finished task's context")
					fx.AssertTrue(pooltest.IsClosed(retained.Done()), "a finished task's Done to be closed")
				}
			})
		}
	}},
	{"cancelling the owner stops nothing", func(fx *pooltest.Fixture) {
		owner, cancel := context.WithTimeout(fx.ContextFor("owner"), time.Hour)
		f := fx.NewFactoryOwnedBy(owner)
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		latch := fx.NewLatch()
		p.SubmitTask(latch.Then(context.Cause))
		latch.WaitForArrivals(1)
		p.SubmitTask(context.Cause)
		fx.RequireNoError(f.Go(latch.Task), "starting a daemon")
		daemon := latch.WaitForArrivals(1)
		cancel()
		_, hasDeadline := daemon.Deadline()
		fx.AssertTrue(!hasDeadline && daemon.Err() == nil, "a daemon to have neither the owner's deadline nor its cancellation")
		latch.Release()
		p.SubmitTask(context.Cause)
		fx.AssertErrorIs(f.Run(context.Cause), nil, "Run")
		p.AssertIdleStats(factory.Stats{Succeeded: 3})
	}},
	{"a foreign pool runs tasks as the owner through Run", func(fx *pooltest.Fixture) {
		f, foreign, result := fx.NewFactory(), openAdapterPool(fx, 1), make(chan error, 1)
		foreign.submitWithRetry(func() { result <- f.Run(fx.CheckUser("owner")) })
		fx.AssertErrorIs(fx.Receive(result, "Run to return"), nil, "Run")
		foreign.drainAndClose()
	}},
}
