package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Awaited work runs inside a limit that the donor holds.
func TestInheritanceOfLimitPermit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(1, func(limit contextexec.Option) {
			p := fx.NewPool(3)
			e := p.Executor.With(limit)
			p.OccupyThreads(1)
			fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(fx.RunTask(e, method.NestToDepth(e, 5, pooltest.SucceedingTask)), nil, "recursion in the partition")
				fx.AssertErrorIs(fx.RunTask(e, method.NestToDepth(e.With(contextexec.WithLimit(1)), 5, pooltest.SucceedingTask)), nil, "recursion in a partition inside it")
			})
		})
	}, pooltest.Borrowed)
}

// Awaited work runs inside a limit that is held by a task that waits for the donor.
func TestInheritanceOfLimitPermitThroughOtherWaits(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(1, func(limit contextexec.Option) {
			for _, size := range []int{1, 3} {
				p := fx.NewPool(size)
				e := p.Executor.With(limit)
				fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
					fx.AssertErrorIs(fx.RunTask(e, method.Nest(p.Executor, method.Nest(e, pooltest.SucceedingTask))), nil, "out of the partition and back into it")
				})
			}
			// Here the donor has a thread of its own before the limit's holder waits for it.
			p, latch := fx.NewPool(3), fx.NewLatch()
			e := p.Executor.With(limit)
			donor := fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, latch.Then(pooltest.ViaCall.Nest(e, pooltest.SucceedingTask)))
			latch.WaitForArrivals(1)
			fx.AssertErrorIs(fx.RunTask(e, func(ctx context.Context) error {
				latch.Release()
				p.WaitUntilQueued(1)
				return pooltest.ErrorOf(donor.Wait(ctx))
			}), nil, "a wait for a task that already waits for the partition")
		})
	}, pooltest.Borrowed)
}

// Awaited work does not run inside a limit that an unrelated task holds.
func TestNoInheritanceOfUnrelatedTasksPermit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			p := fx.NewPool(2)
			e := p.Executor.With(partition)
			fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaSubmit, pooltest.ViaGroup, pooltest.ViaCall, pooltest.ViaMap, pooltest.ViaStream}, func(method pooltest.SubmitMethod) {
				unrelated, child := fx.OccupyExecutor(fx.ContextFor("alice"), e, 1), fx.NewLatch()
				donor := fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, method.Nest(e, child.Task))
				child.AssertNoArrival("the limit to hold")
				unrelated.Release()
				child.Release()
				fx.AssertErrorIs(fx.WaitForOutcome(donor), nil, "the outcome")
			})
		})
	}, pooltest.Borrowed)
}

// An ordered task donates its permit to other keys and to the default partition.
func TestInheritanceFromOrderedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		e := p.Executor.With(pooltest.OrderPerUser())
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(fx.RunTask(e, func(ctx context.Context) error {
				return errors.Join(method.Submit(pooltest.WithUser(ctx, "bob"), e, fx.CheckUser("bob")), method.Submit(ctx, p.Executor, pooltest.SucceedingTask))
			}), nil, "the outcome")
		})
	}, pooltest.Borrowed)
}

// An awaited task does not start before an earlier task of its ordered key.
func TestKeyOrderUnderInheritance(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(1)
		e := p.Executor.With(pooltest.OrderPerUser())
		err := fx.RunTask(p.Executor, func(ctx context.Context) error {
			fx.SubmitDetached(ctx, e, events.Task("earlier"))
			return pooltest.ErrorOf(fx.SubmitFuture(context.WithoutCancel(ctx), e, events.Task("awaited")).Wait(ctx))
		})
		fx.AssertTrue(err == nil || errors.Is(err, factory.ErrDeadlock), fmt.Sprint("the result or ErrDeadlock, got ", err))
		p.WaitUntilIdle()
		fx.AssertEqual(events.Drain(), "earlier awaited", "the order of starts")
	}, pooltest.Borrowed)
}

func TestInheritanceGoThenCallOnOrderedKey(t *testing.T) {
	for _, keyCount := range []int{1, 10, 100} {
		runSubtestOnPool(t, fmt.Sprint(keyCount, " keys"), "?max=4", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			ordered := exec.With(pooltest.OrderPerUser())
			var deadlockCount atomic.Int64
			for index := range 100 {
				submitCopies(pooltest.WithUser(t.Context(), strconv.Itoa(index%keyCount)), t, exec, 1, func(ctx context.Context) error {
					time.Sleep(time.Millisecond)
					var starts startLog
					submitCopies(ctx, t, ordered, 1, starts.newTask("1"))
					err := ordered.Run(ctx, starts.newTask("2"))
					if errors.Is(err, factory.ErrDeadlock) {
						deadlockCount.Add(1)
						return nil
					}
					assertEqual(t, "start order", starts.String(), "12")
					return err
				})
			}
			assertNoError(t, pool.Wait(t.Context()))
			assertEqual(t, "calls that returned ErrDeadlock", deadlockCount.Load(), 0)
		})
	}
}

func TestInheritanceThroughRunningPredecessorOfOrderedKey(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		startUnrelatedTraffic(t, pool)
		limited := contextexec.New(pool, contextexec.WithLimit(1))
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		var starts startLog
		submitCopies(t.Context(), t, ordered, 1, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return limited.Run(ctx, starts.newTask("1"))
		})
		assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error {
			return ordered.Run(ctx, starts.newTask("2"))
		}))
		assertEqual(t, "start order", starts.String(), "12")
	})
}

func TestInheritanceOfTenantLimitByTasksWithLocal(t *testing.T) {
	runOnPool(t, "?max=32", func(t *testing.T, pool *factory.Pool) {
		startUnrelatedTraffic(t, pool)
		tenants := contextexec.New(pool, pooltest.LimitPerUser(4))
		var inputs taskGauge
		assertNoError(t, tenants.ForEach(pooltest.WithUser(t.Context(), "a"), make([]int, 4), func(ctx context.Context, _ int) error {
			time.Sleep(time.Millisecond) // all four requests start
			_, err := tenants.Map(ctx, make([]int, 10), pooltest.ForEveryInput(inputs.wrapTask(newSleepingTask(5*time.Millisecond))))
			return err
		}))
		assertEqual(t, "task counts", inputs.getCounts(), taskCounts{peak: 4, finished: 40})
	}, pooltest.NewCountingLocal().Option())
}
