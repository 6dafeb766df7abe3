package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An heir has its own context, propagators, outcome and events.
func TestHeirContextPropagatorsOutcomeAndEvents(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			var events pooltest.EventLog
			l := fx.NewListener()
			p := fx.NewPool(1, l.Option())
			fx.AssertErrorIs(fx.RunTask(p.WithPropagators(events.Propagator("outer")), func(donor context.Context) error {
				var retained context.Context
				fx.AssertErrorIs(method.Submit(pooltest.WithUser(donor, "bob"), p.WithPropagators(events.Propagator("inner")), func(ctx context.Context) error {
					retained = ctx
					return pooltest.RunInSequence(fx.CheckUser("bob"), checkValue(fx, "inner", "bob"), events.Task("task"), pooltest.FailingTask)(ctx)
				}), pooltest.ErrTask, "the wait")
				fx.AssertErrorIs(retained.Err(), context.Canceled, "the context of the heir, afterwards")
				return pooltest.RunInSequence(fx.CheckUser("alice"), checkValue(fx, "inner", nil), context.Cause)(donor)
			}), nil, "the donor's outcome")
			p.AssertIdleStats(factory.Stats{Succeeded: 1, Failed: 1})
			fx.AssertEqual(events.Drain(), "+outer +inner task -inner -outer", "steps")
			l.AssertEvents("alice", "accepted started finished", nil)
			l.AssertEvents("bob", "accepted started finished", pooltest.ErrTask)
		})
	}, pooltest.Borrowed)
}

// A panic, Goexit or failed restore in an heir does not affect the donor.
func TestDonorAfterHeirFailure(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		invalidating := p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore))
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
				_, panicked := errors.AsType[*factory.PanicError](method.Submit(ctx, p.Executor, pooltest.PanickingTask))
				fx.AssertTrue(panicked, "a *PanicError from the wait")
				fx.ReceiveReport(pooltest.ErrTask)
				fx.AssertErrorIs(method.Submit(ctx, p.Executor, pooltest.GoexitTask), factory.ErrGoexit, "the wait")
				fx.AssertErrorIs(method.Submit(ctx, invalidating, pooltest.SucceedingTask), pooltest.ErrRestore, "the wait")
			})
			return ctx.Err()
		}), nil, "the donor's outcome")
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Failed: uint64(3 * len(pooltest.WaitingMethods))})
		fx.AssertEqual(fx.Spy.KilledWorkers.Load(), int64(0), "workers killed")
	}, pooltest.Borrowed)
}

// Max and limits count permits, and an heir takes no queue slot.
func TestHeirPermitAndQueueSlotUsage(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 1}), fx.NewLatch()
		e := p.Executor.With(contextexec.WithLimit(2))
		fx.SubmitFuture(fx.Context, e, pooltest.ViaCall.NestToDepth(e, 5, latch.Task))
		latch.WaitForArrivals(1)
		s := p.Stats()
		fx.AssertEqual([]int{s.Running, s.Queued}, []int{1, 0}, "Running and Queued")
		fx.OccupyExecutor(fx.Context, e, 1)
		p.OccupyThreads(1)
		fx.AssertEqual(fx.SubmitUntilFull(fx.Context, p.TryGo), 1, "tasks accepted for the queue")
	}, pooltest.Borrowed)
}

// A donor whose wait ends runs beside its heir, and the permit is free when both have
// ended.
func TestHeirConcurrencyWithResumedDonor(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, first := range []int{0, 1} {
			for size, partition := range map[int]contextexec.Option{1: nil, 2: contextexec.WithLimit(1)} {
				fx.SetVariant(fmt.Sprintf("Max %d, the %s ends first", size, []string{"donor", "heir"}[first]))
				p, donor, heir, next := fx.NewPool(size), fx.NewLatch(), fx.NewLatch(), fx.NewLatch()
				e := p.Executor.With(partition)
				fx.SubmitDetached(fx.Context, e, pooltest.RunInSequence(abandonWaitForHeir(fx, e, heir), donor.Task))
				donor.WaitForArrivals(1)
				fx.SubmitDetached(fx.Context, e, next.Task)
				both := []*pooltest.Latch{donor, heir}
				both[first].Release()
				fx.WaitUntil("one of the two to end", func() bool { return p.Stats().Succeeded == 1 })
				next.AssertNoArrival("the permit to be taken until both have ended")
				both[1-first].Release()
				next.WaitForArrivals(1)
			}
		}
	}, pooltest.Borrowed)
}

// A donor that waits again donates its permit again only when its heir has ended.
func TestSecondHeirWhileFirstRuns(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, first, second := fx.NewPool(1), fx.NewLatch(), fx.NewLatch()
		donor := fx.SubmitFuture(fx.Context, p.Executor, pooltest.RunInSequence(abandonWaitForHeir(fx, p.Executor, first), pooltest.ViaSubmit.Nest(p.Executor, second.Task)))
		fx.WaitUntil("the second task to be accepted", func() bool { return p.Stats().Accepted == 3 })
		second.AssertNoArrival("one heir at a time")
		first.Release()
		second.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(donor), nil, "the outcome")
	}, pooltest.Borrowed)
}

// The next input does not start in a permit that the last input's heir still has.
func TestNextInputWhileHeirOfPreviousInputRuns(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			heir, next := fx.NewLatch(), fx.NewLatch()
			c := fx.StartBatch(fx.Context, s, p.Executor, 2, func(ctx context.Context, n int) (int, error) {
				return n, []factory.Task{abandonWaitForHeir(fx, p.Executor, heir), next.Task}[n](ctx)
			})
			heir.WaitForArrivals(1)
			next.AssertNoArrival("the permit to be taken until both have ended")
			heir.Release()
			next.Release()
			c.AssertReturns(nil)
		})
	}, pooltest.Borrowed)
}

// A shutdown waits for an heir whose donor has ended, and cancels it when forced.
func TestHeirOfFinishedDonorDuringShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, heir := fx.NewPool(1), fx.NewLatch()
		fx.AssertErrorIs(fx.RunTask(p.Executor, abandonWaitForHeir(fx, p.Executor, heir)), nil, "the donor's outcome")
		waits := []*pooltest.AsyncCall{fx.StartCall("Wait", func() error { return p.Wait(fx.Context) }).AssertBlocked(), p.StartShutdown().AssertBlocked()}
		fx.ForceShutdown(p.Shutdown, 0, 1)
		fx.AssertErrorIs(context.Cause(heir.WaitForArrivals(1)), factory.ErrClosed, "the heir's cause")
		heir.Release()
		for _, c := range waits {
			c.AssertReturns(nil)
		}
	}, pooltest.Borrowed)
}

// A task may pass its context to a goroutine that calls Map, and continue.
func TestMapFromGoroutineWithTaskContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			for _, outlives := range []bool{false, true} {
				var c *pooltest.AsyncCall
				latch := fx.NewLatch()
				fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
					c = fx.StartBatch(context.WithoutCancel(ctx), s, p.Executor, 5, pooltest.ForEveryInput(latch.Task))
					latch.WaitForArrivals(1)
					if !outlives {
						latch.Release()
						c.AssertReturns(nil)
					}
					return nil
				}), nil, "the task's outcome")
				latch.Release()
				c.AssertReturns(nil)
			}
		})
	}, pooltest.Borrowed)
}

// abandonWaitForHeir returns a task that waits for a task which the latch holds, and
// stops waiting once that has started. The latch keeps the held task's context.
func abandonWaitForHeir(fx *pooltest.Fixture, e *pooltest.Executor, heir *pooltest.Latch) factory.Task {
	return func(ctx context.Context) error {
		waiting, cancelWait := pooltest.WithCancel(ctx)
		f := fx.SubmitFuture(context.WithoutCancel(ctx), e, func(ctx context.Context) error {
			cancelWait()
			return heir.Task(ctx)
		})
		fx.AssertErrorIs(pooltest.ErrorOf(f.Wait(waiting)), pooltest.ErrCause, "a wait whose context ends")
		return nil
	}
}

func TestHeirInPartitionOfFinishedDonor(t *testing.T) {
	for name, partition := range map[string]contextexec.Option{
		"a limit":        contextexec.WithLimit(1),
		"an ordered key": contextexec.WithOrderPerKey(getTenant),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				plain := contextexec.New(openPool(t, "?max=4", withSlowThreadStart()))
				partitioned := plain.With(partition)
				var slow *contextexec.Future[int]
				assertNoError(t, waitForOutcome(t.Context(), submitTask(newUserContext("ann"), t, partitioned, func(ctx context.Context) error {
					slow = submitTask(context.WithoutCancel(ctx), t, plain, func(ctx context.Context) error {
						time.Sleep(time.Minute)
						_, err := partitioned.Call(ctx, getUser)
						return err
					})
					ctx, cancel := context.WithTimeout(ctx, time.Second)
					defer cancel()
					_ = waitForOutcome(ctx, slow) // it stops waiting
					return nil
				})))
				assertNoError(t, waitForOutcome(t.Context(), slow))
			})
		})
	}
}

// The goroutine of the first heir ends in the error handler, while the second task is awaited.
func TestHeirWithGoexitInErrorHandler(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		ordered := exec.With(contextexec.WithOrderPerKey(func(context.Context) int { return 0 }))
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			assertNoError(t, ordered.Go(ctx, pooltest.FailingTask))
			return ordered.Run(ctx, pooltest.SucceedingTask)
		}))
	}, factory.WithErrorHandler(func(context.Context, error) { runtime.Goexit() }))
}

// The thread waits for the heir of its last task, and that time is not charged to its next task.
func TestRunTimeAfterHeirOfFinishedDonor(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		const heirTime, taskTime = 10 * time.Second, 10 * time.Millisecond
		exec := contextexec.New(pool, contextexec.WithWeight(1))
		assertNoError(t, exec.Go(t.Context(), func(ctx context.Context) error {
			future, err := exec.Submit(t.Context(), pooltest.WithZeroResult(newSleepingTask(heirTime)))
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if err == nil {
				_, _ = future.Wait(ctx) // it times out
			}
			return err
		}))
		time.Sleep(heirTime / 2)
		var tenants [2]taskGauge
		for i := range tenants {
			submitCopies(t.Context(), t, contextexec.New(pool, contextexec.WithWeight(1)), 100, tenants[i].wrapTask(newSleepingTask(taskTime)))
		}
		time.Sleep(heirTime/2 + 100*taskTime)
		for i := range tenants {
			assertInRange(t, fmt.Sprint("finished tasks of tenant ", i), tenants[i].getCounts().finished, 45, 55)
		}
		assertNoError(t, pool.Wait(t.Context()))
	})
}
