package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Recursion completes on one thread with no queue.
func TestRecursionOnOneThreadWithoutQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			if strings.Contains(method.Name, "Try") {
				return // these are refused when there is no capacity
			}
			fx.AssertErrorIs(fx.RunTask(p.Executor, method.NestToDepth(p.Executor, 30, fx.CheckUser("alice"))), nil, "the outcome")
			p.RunUntilIdle(method.NestToDepth(p.Executor, 30, fx.CheckUser("owner")))
		})
	}, pooltest.Borrowed)
}

// Only awaited work runs in an inherited permit.
func TestInheritanceOnlyByAwaitedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			var events pooltest.EventLog
			latch := fx.NewLatch()
			fx.SubmitDetached(fx.Context, p.Executor, latch.Then(func(ctx context.Context) error {
				fx.SubmitDetached(ctx, p.Executor, events.Task("unawaited"))
				return pooltest.RunInSequence(method.Nest(p.Executor, events.Task("awaited")), events.Task("donor"))(ctx)
			}))
			p.SubmitTask(events.Task("unrelated"))
			latch.Release()
			p.WaitUntilIdle()
			fx.AssertEqual(events.Drain(), "awaited donor unrelated unawaited", "the order of starts")
		})
	}, pooltest.Borrowed)
}

// A task donates its permit to a future that somebody else submitted.
func TestInheritanceByAnotherSubmittersFuture(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, other := fx.NewPool(1), make(chan *pooltest.Future, 1)
		donor := fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, func(ctx context.Context) error { return pooltest.ErrorOf((<-other).Wait(ctx)) })
		other <- fx.SubmitFuture(fx.ContextFor("bob"), p.Executor, fx.CheckUser("bob"))
		fx.AssertErrorIs(fx.WaitForOutcome(donor), nil, "the outcome")
	}, pooltest.Borrowed)
}

// A donor runs one task at a time, however many of its goroutines wait.
func TestInheritanceWithConcurrentWaitsOfOneDonor(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		var running pooltest.Gauge
		donor := fx.SubmitFuture(fx.Context, p.Executor, func(ctx context.Context) error {
			fx.StartConcurrently(len(pooltest.WaitingMethods), "a goroutine's wait", func(i int) {
				fx.AssertErrorIs(pooltest.WaitingMethods[i].Submit(ctx, p.Executor, running.Task(latch.Block)), nil, pooltest.WaitingMethods[i].Name)
			})()
			return nil
		})
		latch.WaitForArrivals(1)
		latch.AssertNoArrival("one heir at a time")
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(donor), nil, "the outcome")
		fx.AssertEqual(running.Add(0), 1, "the most that ran at once")
	}, pooltest.Borrowed)
}

// Awaited work uses the free threads as well as the inherited permit.
func TestInheritanceAlongsideFreeThreads(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 8} {
			fx.SetVariant(fmt.Sprint("Queue ", queue))
			p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: queue})
			fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
				busy, latch := p.OccupyThreads(1), fx.NewLatch()
				donor := fx.SubmitFuture(fx.Context, p.Executor, func(ctx context.Context) error {
					return pooltest.ErrorOf(s.Run(ctx, p.Executor, 6, pooltest.ForEveryInput(latch.Task)))
				})
				latch.WaitForArrivals(2)
				busy.Release()
				latch.WaitForArrivals(1)
				latch.AssertNoArrival("at most Max inputs running")
				latch.Release()
				fx.AssertErrorIs(fx.WaitForOutcome(donor), nil, "the outcome")
			})
		}
	}, pooltest.Borrowed)
}

// WaitAll and WaitAny donate a permit to any of their futures.
func TestInheritanceThroughWaitAllAndWaitAny(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for name, wait := range map[string]func(context.Context, ...*pooltest.Future) error{
			"WaitAll": func(ctx context.Context, fs ...*pooltest.Future) error {
				return pooltest.ErrorOf(contextexec.WaitAll(ctx, fs...))
			},
			"WaitAny": func(ctx context.Context, fs ...*pooltest.Future) error {
				return pooltest.ErrorOf(contextexec.WaitAny(ctx, fs...))
			},
		} {
			two, one := fx.NewPool(2), fx.NewPool(1)
			for _, p := range []pooltest.Pool{two, one} {
				fx.SetVariant(fmt.Sprintf("%s, with both futures in one pool: %t", name, p == two))
				latch := fx.NewLatch()
				first := fx.SubmitFuture(fx.Context, two.Executor, latch.Task)
				latch.WaitForArrivals(1)
				fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
					return wait(ctx, first, fx.SubmitFuture(ctx, p.Executor, func(context.Context) error { latch.Release(); return nil }))
				}), nil, "a wait whose first future needs the second to run")
			}
		}
	}, pooltest.Borrowed)
}

// A task donates its permit to the work that its awaited task waits for.
func TestInheritanceByTransitivelyAwaitedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, started, leafTasks := fx.NewPool(2), fx.NewLatch(), fx.NewLatch()
		child := fx.SubmitFuture(fx.Context, p.Executor, started.Then(func(ctx context.Context) error {
			return pooltest.ErrorOf(p.Executor.Map(ctx, pooltest.SequenceSlice(4), pooltest.ForEveryInput(leafTasks.Task)))
		}))
		parent := fx.SubmitFuture(fx.Context, p.Executor, started.Then(func(ctx context.Context) error { return pooltest.ErrorOf(child.Wait(ctx)) }))
		started.WaitForArrivals(2)
		started.Release()
		leafTasks.WaitForArrivals(2)
		leafTasks.AssertNoArrival("at most Max inputs running")
		leafTasks.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(parent), nil, "the outcome")
	}, pooltest.Borrowed)
}

// A task donates no permit to another pool.
func TestNoInheritanceByTasksOfOtherPools(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		a, b := fx.NewPoolInFactory(f, factory.Config{Max: 1}), fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			busy, child := b.OccupyThreads(1), fx.NewLatch()
			waiter := fx.SubmitFuture(fx.Context, a.Executor, method.Nest(b.Executor, child.Task))
			b.WaitUntilQueued(1)
			child.AssertNoArrival("the other pool's Max to hold")
			busy.Release()
			child.Release()
			fx.AssertErrorIs(fx.WaitForOutcome(waiter), nil, "the outcome")
		})
	}, pooltest.Borrowed)
}

// Nested work completes while the pool drains.
func TestNestedWaitsDuringDrain(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		var steps []factory.Task
		for _, method := range pooltest.WaitingMethods {
			steps = append(steps, method.NestToDepth(p.Executor, 3, pooltest.SucceedingTask))
		}
		f := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(pooltest.RunInSequence(steps...)))
		p.Close()
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
	}, pooltest.Borrowed)
}

// Nested use works while a thread is free.
func TestNestedWaitsWithFreeThreads(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		fx.ForEachMethod(pooltest.AttachedMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
				return method.Submit(ctx, p.Executor, func(ctx context.Context) error { return method.Submit(ctx, p.Executor, fx.CheckUser("alice")) })
			}), nil, "three levels on three threads")
		})
	}, pooltest.Borrowed)
}

func TestInheritanceAfterWaitAnyWithUnfinishedFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plain := contextexec.New(openPool(t, "?max=8", withSlowThreadStart()))
		limited := plain.With(contextexec.WithLimit(1))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		assertNoError(t, waitForOutcome(t.Context(), submitTask(ctx, t, limited, func(ctx context.Context) error {
			unfinished := submitTask(ctx, t, plain, func(ctx context.Context) error { <-ctx.Done(); return nil })
			defer unfinished.Cancel()
			if _, err := contextexec.WaitAny(ctx, unfinished, submitTask(ctx, t, plain, pooltest.SucceedingTask)); err != nil {
				return err
			}
			_, err := limited.Call(ctx, getUser)
			return err
		})))
	})
}

func TestInheritanceFromDistantDonor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		exec := contextexec.New(openPool(t, "?max=2"))
		local := factory.NewLocal(func(context.Context) (int, error) { return 0, nil }, nil)
		var descend func(ctx context.Context, depth int) (string, error)
		descend = func(ctx context.Context, depth int) (string, error) {
			if depth > 0 {
				return exec.Call(ctx, func(ctx context.Context) (string, error) { return descend(ctx, depth-1) })
			}
			// This task cannot donate its permit, so only the task that waits for the top has a permit to give.
			return exec.With(contextexec.WithPropagators(local)).Call(ctx, func(ctx context.Context) (string, error) {
				return exec.Call(ctx, getUser)
			})

		}
		top := submitTask(ctx, t, exec, func(ctx context.Context) error {
			time.Sleep(time.Second)
			_, err := descend(ctx, 300)
			return err
		})
		synctest.Wait()
		assertNoError(t, waitForOutcome(ctx, submitTask(ctx, t, exec, func(ctx context.Context) error { return waitForOutcome(ctx, top) })))
	})
}

func TestInheritanceAfterThreadInitializationFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var threads atomic.Int32
		onlyOne := factory.PropagatorFunc(func(context.Context) factory.Apply {
			return func(ctx context.Context) (context.Context, factory.Restore, error) {
				time.Sleep(time.Millisecond)
				if threads.Add(1) > 1 {
					return nil, nil, errors.New("no more threads")
				}
				return ctx, nil, nil
			}
		})
		exec := contextexec.New(openPool(t, "?max=2", factory.WithPropagators(onlyOne), factory.WithErrorHandler(func(context.Context, error) {})))
		assertNoError(t, waitForOutcome(t.Context(), submitTask(t.Context(), t, exec, func(ctx context.Context) error {
			return waitForOutcome(ctx, submitTask(ctx, t, exec, pooltest.SucceedingTask))
		})))
	})
}

func TestInheritanceOnlyByAwaitedWork(t *testing.T) {
	for name, await := range awaitMethods {
		runSubtestOnPool(t, name, "?max=2", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			limited := exec.With(contextexec.WithLimit(1))
			var starts startLog
			submitCopies(t.Context(), t, limited, 1, newSleepingTask(5*time.Second))
			synctest.Wait()
			submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
				submitCopies(ctx, t, exec, 1, starts.newTask("detached "))
				return await(ctx, limited, pooltest.SucceedingTask)
			})
			synctest.Wait()
			go func() { assertNoError(t, exec.Run(t.Context(), starts.newTask("unrelated "))) }()

			synctest.Sleep(4 * time.Second)
			assertEqual(t, "tasks that started while the permit was idle", starts.String(), "")
			synctest.Sleep(2 * time.Second)
			assertEqual(t, "tasks that started", len(strings.Fields(starts.String())), 2)
		})
	}
}

func TestInheritanceThroughIntermediateWait(t *testing.T) {
	for name, await := range awaitMethods {
		runSubtestOnPool(t, name, "?max=4", func(t *testing.T, pool *factory.Pool) {
			startUnrelatedTraffic(t, pool)
			exec := contextexec.New(pool)
			limited := exec.With(contextexec.WithLimit(1))
			var heirs taskGauge
			assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error {
				return await(ctx, exec, func(ctx context.Context) error {
					_, err := limited.Map(ctx, make([]int, 10), pooltest.ForEveryInput(heirs.wrapTask(newSleepingTask(time.Millisecond))))
					return err
				})
			}))
			assertEqual(t, "task counts", heirs.getCounts(), taskCounts{peak: 1, finished: 10})
		})
	}
}

func TestInheritanceUtilizationOnUnbalancedTree(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		const leafCount, leafDuration = 800, 10 * time.Millisecond
		exec := contextexec.New(pool)
		var leafTasks taskGauge
		var visitTree func(ctx context.Context, size int) error
		visitTree = func(ctx context.Context, size int) error {
			if size == 1 {
				return leafTasks.wrapTask(newSleepingTask(leafDuration))(ctx)
			}
			smallSize := max(1, size/8)
			return exec.ForEach(ctx, []int{smallSize, size - smallSize}, visitTree)
		}
		start := time.Now()
		assertNoError(t, visitTree(t.Context(), leafCount))
		assertEqual(t, "task counts", leafTasks.getCounts(), taskCounts{peak: 8, finished: leafCount})
		assertInRange(t, "utilization", float64(leafCount*leafDuration/8)/float64(time.Since(start)), 0.8, 1)
	})
}

func TestInheritanceFromTaskWithThreadState(t *testing.T) {
	options := map[string]factory.Option{
		"Local":            pooltest.NewCountingLocal().Option(),
		"locked OS thread": factory.WithLockOSThread(),
	}
	for name, option := range options {
		runSubtestOnPool(t, name+" with no other thread", "?max=1", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			err := exec.Run(t.Context(), func(ctx context.Context) error { return exec.Run(ctx, pooltest.SucceedingTask) })
			assertErrorIs(t, err, factory.ErrDeadlock)
		}, option)

		runSubtestOnPool(t, name+" with a busy thread", "?max=2", func(t *testing.T, pool *factory.Pool) {
			limited := contextexec.New(pool, contextexec.WithLimit(1))
			start := time.Now()
			assertNoError(t, pool.Go(t.Context(), newSleepingTask(5*time.Second)))
			assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error { return limited.Run(ctx, pooltest.SucceedingTask) }))
			assertEqual(t, "wait for the second thread", time.Since(start), 5*time.Second)
		}, option)
	}
}

func TestInheritanceByHeirWithOwnLocal(t *testing.T) {
	local := pooltest.NewCountingLocal()
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		limited := contextexec.New(pool, contextexec.WithLimit(1))
		assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error {
			donorValue, _ := local.Get(ctx)
			return limited.Run(ctx, func(ctx context.Context) error {
				if heirValue, ok := local.Get(ctx); !ok || heirValue == donorValue {
					t.Errorf("the heir's Get = %d, %t; expected a value other than the donor's %d", heirValue, ok, donorValue)
				}
				return nil
			})
		}))
	}, local.Option())
}

func TestInheritanceAfterWaitContextEnds(t *testing.T) {
	for name, donorDuration := range map[string]time.Duration{"donor ends first": 2 * time.Second, "heir ends first": 9 * time.Second} {
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			const heirDuration = 5 * time.Second
			exec := contextexec.New(pool, contextexec.WithLimit(1))
			start := time.Now()
			submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
				future, err := exec.Submit(context.WithoutCancel(ctx), pooltest.WithZeroResult(newSleepingTask(heirDuration)))
				if err != nil {
					return err
				}
				waitContext, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				_, err = future.Wait(waitContext)
				assertErrorIs(t, err, context.DeadlineExceeded)
				assertEqual(t, "duration of Wait", time.Since(start), time.Second)
				assertEqual(t, "state of the heir", future.State(), contextexec.Running)
				assertEqual(t, "the pool's Stats.Running", pool.Stats().Running, 1)
				assertEqual(t, "the executor's Stats.Running", exec.Stats().Running, 1)
				return sleepOrCancel(ctx, donorDuration-time.Second)
			})
			assertNoError(t, exec.Run(t.Context(), pooltest.SucceedingTask))
			assertEqual(t, "time until the permit was free", time.Since(start), max(donorDuration, heirDuration))
		})
	}
}
