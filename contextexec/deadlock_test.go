package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// The newest nested wait is the one that fails.
func TestDeadlockErrorOfNewestWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, older, newer := fx.NewPoolWithLocal(factory.Config{Max: 2}), fx.NewLatch(), fx.NewLatch()
		awaitNestedTask := func(ctx context.Context) error {
			return pooltest.ViaSubmit.Submit(ctx, p.Executor, pooltest.SucceedingTask)
		}
		first, second := fx.SubmitFuture(fx.Context, p.Executor, newer.Then(awaitNestedTask)), fx.SubmitFuture(fx.Context, p.Executor, older.Then(awaitNestedTask))
		newer.WaitForArrivals(1)
		older.WaitForArrivals(1)
		older.Release()
		fx.WaitForQuiescence()
		newer.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(first), factory.ErrDeadlock, "the newer wait")
		fx.AssertErrorIs(fx.WaitForOutcome(second), nil, "the older wait")
	})
}

// A task that holds state donates no permit.
func TestDeadlockOfTaskWithThreadState(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 20} {
			cfg := factory.Config{Max: 1, Queue: queue}
			threads, own, locked := fx.NewPoolWithLocal(cfg), fx.NewPoolWithConfig(cfg), fx.NewPoolWithConfig(cfg, factory.WithLockOSThread())
			for name, c := range map[string]struct {
				p     pooltest.Pool
				outer *pooltest.Executor
			}{
				"its thread's Local": {threads, threads.Executor},
				"its own Local":      {own, own.WithPropagators(pooltest.NewCountingLocal())},
				"a locked OS thread": {locked, locked.Executor},
			} {
				fx.SetVariant(fmt.Sprintf("%s, Queue %d", name, queue))
				fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaSubmit, pooltest.ViaGroup, pooltest.ViaCall, pooltest.ViaMap, pooltest.ViaStream}, func(method pooltest.SubmitMethod) {
					var events pooltest.EventLog
					fx.AssertErrorIs(fx.RunTask(c.outer, func(ctx context.Context) error {
						fx.AssertErrorIs(method.Submit(ctx, c.p.Executor, events.Task("nested")), factory.ErrDeadlock, "the nested wait")
						fx.AssertEqual(events.Drain(), "", "tasks run in its permit")
						return nil
					}), nil, "the outcome")
					c.p.WaitUntilIdle()
				})
			}
		}
	}, pooltest.Borrowed)
}

// A task without state donates its permit to one that opens a Local of its own.
func TestDeadlockOfHeirWithOwnLocal(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, c := fx.NewPool(1, factory.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil))), pooltest.NewCountingLocal()
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.RunInSequence(pooltest.ViaCall.Nest(p.WithPropagators(c), fx.CheckLocal(c, 1)), fx.CheckLocal(c, 0))), nil, "the outcome")
		fx.AssertEqual(c.ClosedIDs(), []int{1}, "resources closed")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.ViaCall.Nest(p.WithPropagators(c), pooltest.ViaCall.Nest(p.Executor, fx.ForbiddenTask))), factory.ErrDeadlock, "a wait by that heir")
	}, pooltest.Borrowed)
}

func TestDeadlockDetectedAfterLastRunningTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		e, busy := p.Executor.With(pooltest.OrderPerUser()), p.OccupyThreads(1)
		c := fx.StartSubmit(fx.Context, pooltest.ViaCall, e, pooltest.ViaCall.Nest(p.Executor, pooltest.ViaCall.Nest(e, fx.ForbiddenTask)))
		fx.WaitUntil("the nested task to be accepted", func() bool { return p.Stats().Accepted == 4 })
		busy.Release()
		c.AssertReturns(factory.ErrDeadlock)
	}, pooltest.Borrowed)
}

// exhaustOverflowAllowance submits as many tasks as a task may add to its own full pool.
func exhaustOverflowAllowance(ctx context.Context, fx *pooltest.Fixture, submit func(context.Context, factory.Task) error) {
	for range 1024 {
		fx.AssertErrorIs(submit(ctx, pooltest.SucceedingTask), nil, "a submission within the allowance")
	}
}

// A wait for a later task of the waiter's own ordered key returns ErrDeadlock at once.
func TestDeadlockOnLaterTaskOfOwnOrderedKey(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		e := p.Executor.With(pooltest.OrderPerUser())
		p.OccupyThreads(1) // so that not every running task waits
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			var events pooltest.EventLog
			fx.AssertErrorIs(fx.RunTask(e, func(ctx context.Context) error {
				fx.AssertErrorIs(method.Submit(ctx, e, events.Task("later")), factory.ErrDeadlock, "the nested wait")
				fx.AssertEqual(events.Drain(), "", "later tasks that ran during an earlier one")
				return nil
			}), nil, "the outcome")
			fx.AssertErrorIs(fx.RunTask(e, pooltest.SucceedingTask), nil, "the key's next task")
		})
	}, pooltest.Borrowed)
}

// An ordered task's wait for its own key through another task, or for capacity in it,
// is a deadlock.
func TestDeadlockOnOwnOrderedKeyIndirectOrFull(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, size := range []int{1, 3} {
			fx.SetVariant(fmt.Sprint("Max ", size))
			p := fx.NewPoolWithConfig(factory.Config{Max: size, Queue: factory.NoQueue})
			e := p.Executor.With(pooltest.OrderPerUser())
			fx.AssertErrorIs(fx.RunTask(e, pooltest.ViaCall.Nest(p.Executor, pooltest.ViaCall.Nest(e, fx.ForbiddenTask))), factory.ErrDeadlock, "through another task")
			fx.AssertErrorIs(fx.RunTask(e, func(ctx context.Context) error {
				exhaustOverflowAllowance(ctx, fx, e.Go)
				return e.Go(ctx, fx.ForbiddenTask)
			}), factory.ErrDeadlock, "for capacity")
		}
	}, pooltest.Borrowed)
}

// Tasks that wait for each other in a cycle get one ErrDeadlock.
func TestDeadlockOfWaitCycle(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, size := range []int{1, 2, 3} {
			fx.SetVariant(fmt.Sprint("Max ", size))
			p, latch := fx.NewPool(size), fx.NewLatch()
			var cycle [2]*pooltest.Future
			deadlocks := make(chan error, len(cycle))
			for i := range cycle {
				cycle[i] = fx.SubmitFuture(fx.Context, p.Executor, latch.Then(func(ctx context.Context) error {
					if err := pooltest.ErrorOf(cycle[1-i].Wait(ctx)); err != nil {
						fx.AssertErrorIs(err, factory.ErrDeadlock, "a wait")
						deadlocks <- err
					}
					return nil
				}))
			}
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: 2})
			fx.AssertEqual(len(deadlocks), 1, "waits that failed")
		}
	}, pooltest.Borrowed)
}

// A task that waits for itself gets ErrDeadlock, and so do Wait and Shutdown from an heir.
func TestDeadlockOfSelfWaitAndHeirsPoolWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, self := fx.NewPool(1), make(chan *pooltest.Future, 1)
		f := fx.SubmitFuture(fx.Context, p.Executor, func(ctx context.Context) error { return pooltest.ErrorOf((<-self).Wait(ctx)) })
		self <- f
		fx.AssertErrorIs(fx.WaitForOutcome(f), factory.ErrDeadlock, "a wait for itself")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.ViaCall.Nest(p.Executor, p.Wait)), factory.ErrDeadlock, "Wait")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.ViaCall.Nest(p.Executor, p.Shutdown)), factory.ErrDeadlock, "Shutdown")
	}, pooltest.Borrowed)
}

// The only thread's wait for capacity is a deadlock if the thread holds state.
func TestDeadlockOfBlockedSubmitWithLocal(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithLocal(factory.Config{Max: 1, Queue: factory.NoQueue})
		p.RunUntilIdle(func(ctx context.Context) error {
			exhaustOverflowAllowance(ctx, fx, p.Go)
			fx.AssertErrorIs(p.Go(ctx, fx.ForbiddenTask), factory.ErrDeadlock, "Pool.Go")
			fx.AssertErrorIs(p.Executor.Go(ctx, fx.ForbiddenTask), factory.ErrDeadlock, "ContextExecutor.Go")
			fx.AssertErrorIs(p.TryGo(ctx, fx.ForbiddenTask), factory.ErrFull, "TryGo")
			for range 10 {
				fx.AssertErrorIs(p.Go(pooltest.NewCancelledContext(ctx), fx.ForbiddenTask), pooltest.ErrCause, "Go with an ended context")
			}
			return nil
		})
		p.AssertIdleStats(factory.Stats{Succeeded: 1 + 1024, Rejected: 13})
	}, pooltest.Borrowed)
}

// When every thread holds state and waits only one wait fails.
func TestDeadlockErrorCountWithManyWaits(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithLocal(factory.Config{Max: 3}), fx.NewLatch()
		awaitNestedTask := latch.Then(func(ctx context.Context) error {
			return pooltest.ViaSubmit.Submit(ctx, p.Executor, pooltest.SucceedingTask)
		})
		futures := []*pooltest.Future{fx.SubmitFuture(fx.Context, p.Executor, awaitNestedTask), fx.SubmitFuture(fx.Context, p.Executor, awaitNestedTask), fx.SubmitFuture(fx.Context, p.Executor, awaitNestedTask)}
		latch.WaitForArrivals(3)
		latch.Release()
		deadlocks := 0
		for _, f := range futures {
			if errors.Is(fx.WaitForOutcome(f), factory.ErrDeadlock) {
				deadlocks++
			}
		}
		fx.AssertEqual(deadlocks, 1, "waits that returned ErrDeadlock")
	}, pooltest.Borrowed)
}

// A deadlocked group still waits for its running task.
func TestDeadlockOfGroupWithRunningTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithLocal(factory.Config{Max: 2}), fx.NewLatch()
		var returned atomic.Bool
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			group := contextexec.NewGroup(ctx, p.Executor)
			fx.AssertErrorIs(group.Go(ctx, func(ctx context.Context) error {
				defer returned.Store(true)
				latch.Arrivals <- ctx
				return pooltest.ViaSubmit.Submit(context.WithoutCancel(ctx), p.Executor, pooltest.SucceedingTask)
			}), nil, "Group.Go")
			latch.WaitForArrivals(1)
			fx.WaitForQuiescence()
			err := group.Wait()
			fx.AssertTrue(returned.Load(), "the group's task to have returned when Wait does")
			return err
		}), factory.ErrDeadlock, "the outcome")
	}, pooltest.Borrowed)
}

// Wait and Shutdown from the pool's own task are a deadlock.
func TestDeadlockOfWaitAndShutdownFromOwnTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		p.RunUntilIdle(func(ctx context.Context) error {
			fx.AssertErrorIs(p.Wait(ctx), factory.ErrDeadlock, "Wait")
			fx.AssertErrorIs(p.Shutdown(ctx), factory.ErrDeadlock, "Shutdown")
			return ctx.Err()
		})
		fx.AssertErrorIs(p.Go(fx.Context, fx.ForbiddenTask), factory.ErrClosed, "Go once a task has called Shutdown")

		f := fx.NewFactory()
		fx.AssertErrorIs(fx.RunTask(fx.NewPoolInFactory(f, factory.Config{Max: 2}).Executor, f.Shutdown), factory.ErrDeadlock, "the factory's Shutdown")
		fx.AssertErrorIs(f.Run(fx.ForbiddenTask), factory.ErrClosed, "Run once a task has called Shutdown")
	}, pooltest.Borrowed)
}

func TestDeadlockAfterListenerSubmitsDuringAborts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool *factory.Pool
		var received atomic.Bool
		submitting := factory.WithListener(func(ctx context.Context, e factory.Event) {
			if e.Aborted && !received.Swap(true) {
				if err := pool.Go(ctx, pooltest.SucceedingTask); err != nil {
					t.Errorf("the listener's Go, for the slot of the aborted task, returned %v", err)
				}
			}
		})
		pool = openPool(t, "?max=1&queue=3000", withThreadLocal(func() error { return nil }), submitting)
		exec, proceed := contextexec.New(pool), make(chan struct{})
		waiter := submitTask(t.Context(), t, exec, func(ctx context.Context) error {
			<-proceed
			_, err := exec.Call(ctx, func(context.Context) (int, error) { return 0, nil })
			return err
		})
		synctest.Wait()
		ctx, cancelCaller := context.WithCancel(t.Context())
		for range 3000 {
			submitTask(ctx, t, exec, pooltest.SucceedingTask)
		}
		time.Sleep(time.Second)
		cancelCaller()
		synctest.Wait()
		close(proceed)
		if err := waitForOutcome(t.Context(), waiter); !errors.Is(err, factory.ErrDeadlock) {
			t.Errorf("the task's Call returned %v, expected ErrDeadlock", err)
		}
	})
}

// A cycleMember is an executor and tenant that admit one task at a time.
type cycleMember struct {
	exec   *contextexec.ContextExecutor
	tenant string
}

func (m cycleMember) runTask(ctx context.Context, task factory.Task) error {
	return m.exec.Run(pooltest.WithUser(ctx, m.tenant), task)
}

// assertNewestWaitFails starts a task in each member, which then calls the next member.
// The calls begin at intervals of 2 s, and the last one completes the cycle.
func assertNewestWaitFails(t *testing.T, maxDelay time.Duration, members ...cycleMember) {
	var requests sync.WaitGroup
	for index, member := range members {
		requests.Go(func() {
			assertNoError(t, member.runTask(t.Context(), func(ctx context.Context) error {
				time.Sleep(time.Duration(index+1) * 2 * time.Second)
				start := time.Now()
				err := members[(index+1)%len(members)].runTask(ctx, pooltest.SucceedingTask)
				if index < len(members)-1 {
					return err
				}
				assertErrorIs(t, err, factory.ErrDeadlock)
				assertInRange(t, "delay of ErrDeadlock", time.Since(start), 0, maxDelay)
				return nil
			}))
		})
	}
	requests.Wait()
}

func TestDeadlockInCycleOfPartitions(t *testing.T) {
	cycles := map[string]func(*factory.Pool) []cycleMember{
		"two ordered keys": func(pool *factory.Pool) []cycleMember {
			ordered := contextexec.New(pool, pooltest.OrderPerUser())
			return []cycleMember{{ordered, "a"}, {ordered, "b"}}
		},
		"two limits": func(pool *factory.Pool) []cycleMember {
			limit := contextexec.WithLimit(1)
			return []cycleMember{{exec: contextexec.New(pool, limit)}, {exec: contextexec.New(pool, limit)}}
		},
		"four limited keys": func(pool *factory.Pool) []cycleMember {
			tenants := contextexec.New(pool, pooltest.LimitPerUser(1))
			return []cycleMember{{tenants, "a"}, {tenants, "b"}, {tenants, "c"}, {tenants, "d"}}
		},
	}
	for name, newCycle := range cycles {
		runSubtestOnPool(t, name+" on an idle pool", "?max=8", func(t *testing.T, pool *factory.Pool) {
			assertNewestWaitFails(t, 0, newCycle(pool)...)
		})
		runSubtestOnPool(t, name+" beside traffic", "?max=8", func(t *testing.T, pool *factory.Pool) {
			startUnrelatedTraffic(t, pool)
			assertNewestWaitFails(t, time.Second, newCycle(pool)...)
		})
		runSubtestOnPool(t, name+" beside a long task", "?max=8", func(t *testing.T, pool *factory.Pool) {
			assertNoError(t, pool.Go(t.Context(), blockUntilCancelled))
			assertNewestWaitFails(t, time.Second, newCycle(pool)...)
		})
	}
}

func TestDeadlockInManyIndependentCycles(t *testing.T) {
	runOnPool(t, "?max=64", func(t *testing.T, pool *factory.Pool) {
		startUnrelatedTraffic(t, pool)
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		var cycles sync.WaitGroup
		for index := range 25 {
			cycles.Go(func() {
				assertNewestWaitFails(t, time.Second, cycleMember{ordered, fmt.Sprint("a", index)}, cycleMember{ordered, fmt.Sprint("b", index)})
			})
		}
		cycles.Wait()
	})
}

func TestDeadlockOnOwnOrderedKey(t *testing.T) {
	for name, await := range awaitMethods {
		runSubtestOnPool(t, name, "?max=8", func(t *testing.T, pool *factory.Pool) {
			startUnrelatedTraffic(t, pool)
			ordered := contextexec.New(pool, pooltest.OrderPerUser())
			awaitOwnKey := func(ctx context.Context) error { return await(ctx, ordered, pooltest.SucceedingTask) }
			start := time.Now()
			assertErrorIs(t, ordered.Run(t.Context(), awaitOwnKey), factory.ErrDeadlock)
			assertEqual(t, "delay of ErrDeadlock for a direct wait", time.Since(start), 0)

			err := ordered.Run(t.Context(), func(ctx context.Context) error { return contextexec.New(pool).Run(ctx, awaitOwnKey) })
			assertErrorIs(t, err, factory.ErrDeadlock)
			assertInRange(t, "delay of ErrDeadlock for an indirect wait", time.Since(start), 0, time.Second)
		})
	}
}
