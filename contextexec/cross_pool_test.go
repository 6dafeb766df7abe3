package contextexec_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A task of the first pool stops awaiting a ForEach on that pool, which a task of the second pool
// has called. Only the input that has started by then may run concurrently with it.
func TestCrossPoolInheritanceAfterWaitEnds(t *testing.T) {
	// Each is a task of other that starts forEach, and returns after a second, before forEach does.
	for name, abandon := range map[string]func(context.Context, *contextexec.ContextExecutor, factory.Task) error{
		"an intermediate wait times out": func(ctx context.Context, other *contextexec.ContextExecutor, forEach factory.Task) error {
			future, err := other.Submit(context.WithoutCancel(ctx), pooltest.WithZeroResult(func(ctx context.Context) error {
				time.Sleep(time.Millisecond) // so that the wait for it begins first
				return forEach(ctx)
			}))
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if err == nil {
				_, _ = future.Wait(ctx) // it times out
			}
			return err
		},
		"a goroutine outlives its task": func(ctx context.Context, _ *contextexec.ContextExecutor, forEach factory.Task) error {
			go func() { _ = forEach(context.WithoutCancel(ctx)) }() // forEach checks its own error
			time.Sleep(time.Second)
			return nil
		},
	} {
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			exec, other := contextexec.New(pool), contextexec.New(openTestPool(t, "?max=2"))
			var inputs taskGauge
			var forEachCall sync.WaitGroup
			forEachCall.Add(1)
			forEach := func(ctx context.Context) error {
				defer forEachCall.Done()
				input := inputs.wrapTask(newSleepingTask(2 * time.Second))
				assertNoError(t, exec.ForEach(ctx, make([]int, 3), func(ctx context.Context, _ int) error { return input(ctx) }))
				return nil
			}
			assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
				err := other.Run(ctx, func(ctx context.Context) error { return abandon(ctx, other, forEach) })
				time.Sleep(time.Minute)
				assertEqual(t, "inputs that ran on the permit of the task", inputs.getCounts().finished, 1)
				return err
			}))
			forEachCall.Wait()
		})
	}
}

// The wait in the middle of the chain ends, and the waits on both sides of it continue.
func TestCrossPoolInheritanceAfterIntermediateWaitEnds(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec, other := contextexec.New(pool), contextexec.New(openTestPool(t, "?max=2"))
		var inputs taskGauge
		input := inputs.wrapTask(newSleepingTask(2 * time.Second))
		future, err := other.Submit(t.Context(), pooltest.WithZeroResult(func(ctx context.Context) error {
			time.Sleep(time.Millisecond) // so that the wait for it begins first
			return exec.ForEach(ctx, make([]int, 3), func(ctx context.Context, _ int) error { return input(ctx) })
		}))
		assertNoError(t, err)
		assertNoError(t, newCallChain("Call", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_, err := future.Wait(ctx)
			assertErrorIs(t, err, context.DeadlineExceeded)
			time.Sleep(time.Minute)
			assertEqual(t, "inputs that ran on the permit of the outer task", inputs.getCounts().finished, 1)
			return nil
		}, exec, other)(t.Context()))
		_, err = future.Wait(t.Context())
		assertNoError(t, err)
	})
}

// A task is blocked in Group.Go on another pool, and the group's running task calls its pool.
func TestCrossPoolGroupBlockedForCapacity(t *testing.T) {
	for name, delays := range map[string]struct{ call, submission time.Duration }{
		"the call begins first":       {submission: time.Second},
		"the submission begins first": {call: time.Second},
	} {
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			other := contextexec.New(openTestPool(t, "?max=2"), contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			assertNoError(t, exec.Run(ctx, func(ctx context.Context) error {
				group := contextexec.NewGroup(ctx, other)
				for range 3 {
					_ = group.Go(ctx, func(ctx context.Context) error { // Wait returns the error
						time.Sleep(delays.call)
						return exec.Run(ctx, pooltest.SucceedingTask)
					})
					time.Sleep(delays.submission)
				}
				return group.Wait()
			}))
		})
	}
}

// The task of the first pool awaits the tasks that are ahead of its call in the ordered key.
func TestCrossPoolCallBehindOrderedTasks(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		ordered := contextexec.New(openTestPool(t, "?max=2"), contextexec.WithOrderPerKey(func(context.Context) int { return 0 }))
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			submitCopies(ctx, t, ordered, 3, newCallChain("Call", pooltest.SucceedingTask, exec))
			time.Sleep(time.Second)
			return ordered.Run(ctx, pooltest.SucceedingTask)
		}))
	})
}

// newCallChain returns a task that runs leaf through one nested wait on each executor.
func newCallChain(method string, leaf factory.Task, executors ...*contextexec.ContextExecutor) factory.Task {
	if len(executors) == 0 {
		return leaf
	}
	return func(ctx context.Context) error {
		return awaitMethods[method](ctx, executors[0], newCallChain(method, leaf, executors[1:]...))
	}
}

func TestCrossPoolCallBackIntoFirstPool(t *testing.T) {
	for method := range awaitMethods {
		for _, path := range []string{"ABA", "ABCA", "ABABA"} {
			runSubtestOnPool(t, method+" "+path, "?max=2&queue=4", func(t *testing.T, pool *factory.Pool) {
				executors := map[rune]*contextexec.ContextExecutor{
					'A': contextexec.New(pool),
					'B': contextexec.New(openTestPool(t, "?max=1")),
					'C': contextexec.New(openTestPool(t, "?max=3")),
				}
				var chain []*contextexec.ContextExecutor
				for _, name := range path {
					chain = append(chain, executors[name])
				}
				var leafGauge taskGauge
				request := newCallChain(method, leafGauge.wrapTask(newSleepingTask(10*time.Millisecond)), chain...)
				var clients sync.WaitGroup
				for range 20 {
					clients.Go(func() { assertNoError(t, request(t.Context())) })
				}
				clients.Wait()
				assertEqual(t, "finished requests", leafGauge.getCounts().finished, 20)
				assertInRange(t, "peak of running tasks", leafGauge.getCounts().peak, 1, 2)
			})
		}
	}
}

func TestCrossPoolInheritanceOfLimit(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		startUnrelatedTraffic(t, pool)
		limited := contextexec.New(pool, contextexec.WithLimit(1))
		other := contextexec.New(openTestPool(t, "?max=4"))
		var leafGauge taskGauge
		assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error {
			return other.ForEach(ctx, make([]int, 12), func(ctx context.Context, _ int) error {
				return limited.Run(ctx, leafGauge.wrapTask(newSleepingTask(10*time.Millisecond)))
			})
		}))
		assertEqual(t, "task counts", leafGauge.getCounts(), taskCounts{peak: 1, finished: 12})
	})
}

func TestCrossPoolTaskThatIsNotAwaited(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		other := contextexec.New(openTestPool(t, "?max=2"))
		var starts startLog
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			submitCopies(ctx, t, other, 1, func(ctx context.Context) error { return exec.Run(ctx, starts.newTask("detached")) })
			err := other.Run(ctx, newSleepingTask(5*time.Second))
			assertEqual(t, "tasks that inherited the permit", starts.String(), "")
			return err
		}))
		synctest.Sleep(time.Second)
		assertEqual(t, "tasks that started", starts.String(), "detached")
	})
}

func TestCrossPoolDeadlockOnOrderedKey(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		startUnrelatedTraffic(t, pool)
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		other := contextexec.New(openTestPool(t, "?max=2"))
		start := time.Now()
		assertErrorIs(t, newCallChain("Call", pooltest.SucceedingTask, ordered, other, ordered)(t.Context()), factory.ErrDeadlock)
		assertInRange(t, "delay of ErrDeadlock", time.Since(start), 0, time.Second)
	})
}

// The producer is awaited by the only task of the other pool, which the second task of its own
// pool waits for. So only the producer's permit can drain the queue.
func TestCrossPoolProducerBeyondAllowance(t *testing.T) {
	const taskCount = 2000
	for _, delay := range []time.Duration{time.Millisecond, 10 * time.Second} {
		runSubtestOnPool(t, fmt.Sprint("second request after ", delay), "?max=2&queue=4", func(t *testing.T, pool *factory.Pool) {
			exec, other := contextexec.New(pool), contextexec.New(openTestPool(t, "?max=1"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var produced taskGauge
			produceTasks := func(ctx context.Context) error {
				time.Sleep(time.Second)
				group := contextexec.NewGroup(ctx, exec)
				for range taskCount {
					_ = group.Go(ctx, produced.wrapTask(pooltest.SucceedingTask)) // Wait returns the error
				}
				return group.Wait()
			}
			var requests sync.WaitGroup
			requests.Go(func() { assertNoError(t, newCallChain("Call", produceTasks, other, exec)(ctx)) })
			assertNoError(t, exec.Run(ctx, func(ctx context.Context) error {
				time.Sleep(delay)
				return other.Run(ctx, pooltest.SucceedingTask)
			}))
			requests.Wait()
			assertEqual(t, "finished tasks", produced.getCounts().finished, taskCount)
		})
	}
}

// A task that is blocked at a queue limit awaits the tasks of that partition, on any pool.
func TestCrossPoolSubmitterBlockedAtQueueLimit(t *testing.T) {
	for _, isNested := range []bool{false, true} {
		for _, delays := range [][2]time.Duration{{0, time.Second}, {time.Second, 0}} {
			submitDelay, callDelay := delays[0], delays[1]
			name := fmt.Sprintf("isNested=%t, submitDelay=%v", isNested, submitDelay)
			runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
				exec, other := contextexec.New(pool), contextexec.New(openTestPool(t, "?max=4"))
				limited := other.With(contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
				var calls taskGauge
				callFirstPool := func(ctx context.Context) error {
					time.Sleep(callDelay)
					return exec.Run(ctx, calls.wrapTask(pooltest.SucceedingTask))
				}
				produceTasks := func(ctx context.Context) (err error) {
					for i := 0; i < 3 && err == nil; i++ {
						time.Sleep(submitDelay)
						err = limited.Go(ctx, callFirstPool)
					}
					return err
				}
				executors := []*contextexec.ContextExecutor{exec}
				if isNested {
					executors = append(executors, other)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				assertNoError(t, newCallChain("Call", produceTasks, executors...)(ctx))
				synctest.Sleep(time.Minute)
				assertEqual(t, "finished calls", calls.getCounts().finished, 3)
			})
		}
	}
}

// An older submitter takes the outer slot that the end of the key's task frees.
func TestCrossPoolSubmitterBlockedAtNestedQueueLimits(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		limited := contextexec.New(openTestPool(t, "?max=4"),
			contextexec.WithLimit(1), contextexec.WithQueueLimit(0), pooltest.LimitPerUser(1), contextexec.WithQueueLimit(0))
		ctx, cancel := context.WithTimeout(pooltest.WithUser(t.Context(), "a"), time.Minute)
		defer cancel()
		submitCopies(ctx, t, limited, 1, newSleepingTask(time.Second))
		var olderSubmitter sync.WaitGroup
		defer olderSubmitter.Wait()
		olderSubmitter.Go(func() {
			assertNoError(t, limited.Run(pooltest.WithUser(ctx, "b"), func(ctx context.Context) error {
				return exec.Run(ctx, pooltest.SucceedingTask)
			}))
		})
		synctest.Wait()
		assertNoError(t, exec.Run(ctx, func(ctx context.Context) error { return limited.Go(ctx, pooltest.SucceedingTask) }))
	})
}
