package contextexec_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A key function is called once, during the call, on the unfiltered context.
func TestKeyFunctionCalledOnceOnUnfilteredContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var calls atomic.Int64
		getKey := func(ctx context.Context) string {
			calls.Add(1)
			fx.AssertTrue(pooltest.IsCalledFrom(".(*Fixture).RunTaskVia"), "the key function on the submitter's goroutine")
			fx.AssertUser(ctx, "alice")
			return pooltest.GetUser(ctx)
		}
		p := fx.NewPool(2)
		several := []pooltest.SubmitMethod{
			{Name: "a Map of many", Submit: func(ctx context.Context, e *pooltest.Executor, task factory.Task) error {
				return pooltest.ErrorOf(e.Map(ctx, pooltest.SequenceSlice(50), pooltest.ForOneInput(49, task)))
			}},
			{Name: "a Stream of many", Submit: func(ctx context.Context, e *pooltest.Executor, task factory.Task) error {
				return pooltest.ErrorOf(pooltest.CollectResults(e.Stream(ctx, pooltest.Sequence(50), pooltest.ForOneInput(49, task))))
			}},
			{Name: "a timer's third run", Submit: func(ctx context.Context, e *pooltest.Executor, task factory.Task) error {
				latch := fx.NewLatch()
				timer := fx.RequireTimer(e.AtFixedDelay(ctx, time.Microsecond, func(ctx context.Context) error {
					if len(latch.Arrivals) < 3 {
						latch.Arrivals <- ctx
					}
					return nil
				}))
				latch.WaitForArrivals(3)
				timer.Stop()
				fx.Receive(timer.Done(), "the timer to end")
				return task(ctx)
			}},
		}
		for _, filter := range []contextexec.Option{contextexec.WithOnlyValues(), contextexec.WithoutValues(pooltest.UserKey)} {
			e := p.Executor.With(filter, contextexec.WithLimitPerKey(getKey, 1), contextexec.WithOrderPerKey(getKey))
			fx.ForEachMethod(append(several, pooltest.PooledMethods...), func(method pooltest.SubmitMethod) {
				fx.RunTaskVia(fx.ContextFor("alice"), method, e, pooltest.SucceedingTask)
				p.WaitUntilIdle()
				fx.AssertEqual(calls.Swap(0), int64(2), "calls of the two key functions")
			})
		}
	}, pooltest.Borrowed)
}

// A key function that panics, or a key that no map can hold, fails only that call.
func TestKeyFunctionPanicAndUnhashableKey(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		e := p.Executor.With(contextexec.WithLimitPerKey(func(ctx context.Context) any {
			if pooltest.GetUser(ctx) == "panics" {
				panic(pooltest.ErrTask)
			}
			return ctx.Value(pooltest.EndpointKey)
		}, 1))
		for _, ctx := range []context.Context{fx.ContextFor("panics"), context.WithValue(fx.Context, pooltest.EndpointKey, []int{1})} {
			fx.ForEachMethod(pooltest.PooledMethods, func(method pooltest.SubmitMethod) {
				var err error
				fx.AssertTrue(pooltest.CallAndRecover(func() { err = method.Submit(ctx, e, fx.ForbiddenTask) }) != nil || err != nil, "an error or a panic for the caller")
				fx.AssertErrorIs(fx.RunTask(e, pooltest.SucceedingTask), nil, "another user's task")
			})
		}
		// NaN equals nothing, itself included. Its task may be refused, but not dropped.
		var ran atomic.Bool
		err := e.Go(context.WithValue(fx.Context, pooltest.EndpointKey, math.NaN()), func(context.Context) error { ran.Store(true); return nil })
		p.WaitUntilIdle()
		fx.AssertEqual(ran.Load(), err == nil, "whether a task with the key NaN ran, against whether Go returned nil")
		fx.DiscardReports()
	}, pooltest.Borrowed)
}

// Bind and events take no permit in a partition.
func TestBindAndEventsPermitUsage(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			e := fx.NewPool(1).Executor.With(partition)
			fx.OccupyExecutor(fx.ContextFor("alice"), e, 1)
			fx.ForEachMethod(pooltest.InlineMethods, func(method pooltest.SubmitMethod) {
				fx.RunTaskVia(fx.ContextFor("alice"), method, e, fx.CheckUser("alice"))
			})
			fx.AssertEqual(e.Stats(), contextexec.Stats{Running: 1}, "the executor's Stats")
		})
	}, pooltest.Borrowed)
}

// A shutdown runs the tasks that a limit delays, and their follow-ups.
func TestPartitionBacklogDuringGracefulShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			var events pooltest.EventLog
			p := fx.NewPool(2)
			e := p.Executor.With(partition)
			latch := fx.OccupyExecutor(fx.Context, e, 1)
			fx.SubmitDetached(fx.Context, e, pooltest.RunInSequence(events.Task("held"), pooltest.ViaGo.Nest(e, events.Task("follow-up"))))
			timer := fx.RequireTimer(e.AtFixedRate(fx.Context, time.Hour, fx.ForbiddenTask))
			p.Close()
			fx.ForEachMethod(pooltest.PooledMethods, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(method.Submit(fx.Context, e, fx.ForbiddenTask), factory.ErrClosed, "submitting")
			})
			c := p.StartShutdown().AssertBlocked()
			latch.Release()
			c.AssertReturns(nil)
			fx.AssertEqual(events.Drain(), "held follow-up", "tasks run")
			fx.AssertTrue(pooltest.IsClosed(timer.Done()), "the partition's timer to have ended")
		})
	}, pooltest.Borrowed)
}

// A forced shutdown aborts and reports the tasks that a limit delays.
func TestPartitionBacklogDuringForcedShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			l := fx.NewListener()
			p := fx.NewPool(2, l.Option())
			e := p.Executor.With(partition)
			latch := fx.OccupyExecutor(fx.Context, e, 1)
			var calls []*pooltest.AsyncCall
			for _, method := range pooltest.AttachedMethods {
				calls = append(calls, fx.StartSubmit(fx.Context, method, e, fx.ForbiddenTask))
			}
			fx.SubmitDetached(fx.Context, e, fx.ForbiddenTask)
			p.WaitUntilQueued(len(calls) + 1)
			fx.ForceShutdown(p.Shutdown, len(calls)+1, 1)
			fx.AssertEqual(len(fx.Reports), 1, "aborts reported when Shutdown returned")
			fx.DrainReports(factory.ErrClosed)
			for _, c := range calls {
				c.AssertReturns(factory.ErrClosed)
			}
			fx.AssertEqual(e.Stats(), contextexec.Stats{Running: 1}, "the executor's Stats")
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: 1, Aborted: uint64(len(calls) + 1)})
		})
	}, pooltest.Borrowed)
}

// Cancelling a group affects only its own tasks in a partition.
func TestGroupCancellationInSharedPartition(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			var events pooltest.EventLog
			p, latch := fx.NewPool(3), fx.NewLatch() // no group has more tasks than Max
			e := p.Executor.With(partition)
			fx.SubmitDetached(fx.Context, e, latch.Then(context.Cause))
			latch.WaitForArrivals(1)
			ctx, cancel := pooltest.WithCancel(fx.Context)
			group, other := contextexec.NewGroup(ctx, e), contextexec.NewGroup(fx.Context, e)
			for range 3 {
				fx.RequireNoError(errors.Join(group.Go(fx.Context, fx.ForbiddenTask), other.Go(fx.Context, events.Task("group")), e.Go(fx.Context, events.Task("go"))), "submitting")
			}
			cancel()
			fx.StartCall("Wait behind another user's task", group.Wait).AssertReturns(pooltest.ErrCause)
			fx.AssertEqual(e.Stats(), contextexec.Stats{Running: 1, Queued: 6}, "the executor's Stats")
			latch.Release()
			fx.StartCall("the other group's Wait", other.Wait).AssertReturns(nil)
			p.AssertIdleStats(factory.Stats{Succeeded: 7, Aborted: 3})
			fx.AssertEqual(events.Drain(), "group go group go group go", "tasks run")
		})
	}, pooltest.Borrowed)
}

// A task that a limit delays frees its queue slot when it is cancelled or its submitter
// is cancelled.
func TestPartitionBacklogQueueSlotAfterCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 1})
			e := p.Executor.With(partition)
			fx.OccupyExecutor(fx.Context, e, 1)
			fx.SubmitFuture(fx.Context, e, fx.ForbiddenTask).Cancel()
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			fx.SubmitFuture(ctx, e, fx.ForbiddenTask)
			c := fx.StartSubmit(fx.Context, pooltest.ViaGo, e, pooltest.SucceedingTask)
			p.WaitUntilBlocked(1)
			cancelCaller()
			c.AssertReturns(nil)
		})
	}, pooltest.Borrowed)
}
