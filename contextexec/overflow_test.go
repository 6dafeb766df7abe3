package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// overflowLimit is how many tasks one task may submit to its full pool without blocking.
const overflowLimit = 1024

func TestOverflowBurstBesideResubmittingTasks(t *testing.T) {
	runOnPool(t, "?max=4&queue=64", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		var pollers, burst taskGauge
		var poll factory.Task
		poll = pollers.wrapTask(func(ctx context.Context) error {
			if err := sleepOrCancel(ctx, 10*time.Millisecond); err != nil {
				return err
			}
			return exec.Go(ctx, poll)
		})
		submitCopies(t.Context(), t, exec, 4, poll)
		synctest.Sleep(15 * time.Millisecond)
		submitCopies(t.Context(), t, exec, 64, burst.wrapTask(newSleepingTask(10*time.Millisecond)))

		synctest.Sleep(2 * time.Second)
		assertEqual(t, "finished tasks of the burst", burst.getCounts().finished, 64)
		assertEqual(t, "peak of started pollers", pollers.getCounts().peak, 4)
	})
}

func TestOverflowGraphTraversalAtScale(t *testing.T) {
	const permitCount = 8
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		nodeCount := max(100_000/scaleDivisor, 8000)
		isVisited := make([]atomic.Bool, nodeCount)
		group := contextexec.NewGroup(t.Context(), contextexec.New(pool))
		var visits taskGauge
		var submitNode func(ctx context.Context, node int) error
		submitNode = func(ctx context.Context, node int) error {
			if isVisited[node].Swap(true) {
				return nil
			}
			return group.Go(ctx, visits.wrapTask(func(ctx context.Context) error {
				if count := visits.getCounts().current; count > 100*permitCount {
					return fmt.Errorf("%d tasks hold a goroutine", count)
				}
				time.Sleep(time.Millisecond)
				for edge := range 7 {
					if err := submitNode(ctx, (7*node+edge)%nodeCount); err != nil {
						return err
					}
				}
				return nil
			}))
		}
		assertNoError(t, submitNode(t.Context(), 0))
		assertNoError(t, group.Wait())
		assertEqual(t, "task counts", visits.getCounts(), taskCounts{peak: permitCount, finished: nodeCount})
	})
}

func TestOverflowWithMutexHeldBySubmitter(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		mutex := make(chan struct{}, 1) // a wait for a sync.Mutex would stop virtual time
		withMutex := func(task factory.Task) factory.Task {
			return func(ctx context.Context) error {
				select {
				case mutex <- struct{}{}:
					defer func() { <-mutex }()
					return task(ctx)
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		}
		var children taskGauge
		assertNoError(t, exec.Run(t.Context(), withMutex(func(ctx context.Context) error {
			submitCopies(ctx, t, exec, 2000, withMutex(children.wrapTask(pooltest.SucceedingTask)))
			return nil
		})))
		assertNoError(t, pool.Wait(t.Context()))
		assertEqual(t, "finished tasks", children.getCounts().finished, 2000)
	})
}

func TestOverflowLimitThenBlocking(t *testing.T) {
	for _, method := range []string{"Pool.Go", "Go", "Submit", "Group.Go"} {
		runSubtestOnPool(t, method, "?max=2&queue=0", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			submitCopies(t.Context(), t, exec, 1, newSleepingTask(10*time.Second))
			group := contextexec.NewGroup(t.Context(), exec)
			submit := map[string]func(context.Context, factory.Task) error{
				"Pool.Go":  pool.Go,
				"Go":       exec.Go,
				"Group.Go": group.Go,
				"Submit": func(ctx context.Context, task factory.Task) error {
					_, err := exec.Submit(ctx, pooltest.WithZeroResult(task))
					return err
				},
			}[method]

			var children, submissions taskGauge
			submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
				for range overflowLimit + 1 {
					submissions.enter()
					assertNoError(t, submit(ctx, children.wrapTask(pooltest.SucceedingTask)))
					submissions.exit()
				}
				return sleepOrCancel(ctx, time.Second) // its futures end with ctx
			})
			synctest.Sleep(5 * time.Second)
			assertEqual(t, "accepted submissions", submissions.getCounts().finished, overflowLimit)
			assertEqual(t, "Stats.Blocked", pool.Stats().Blocked, 1)
			assertEqual(t, "tasks that ran on the full pool", children.getCounts().finished, 0)

			synctest.Sleep(10 * time.Second)
			assertNoError(t, group.Wait())
			assertEqual(t, "finished tasks", children.getCounts().finished, overflowLimit+1)
		})
	}
}

func TestOverflowLimitOverTaskLifetime(t *testing.T) {
	runOnPool(t, "?max=2&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 1, newSleepingTask(time.Second))
		var refused taskGauge
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			submitCopies(ctx, t, exec, overflowLimit, pooltest.SucceedingTask)
			time.Sleep(2 * time.Second) // the queue empties
			submitCopies(ctx, t, exec, 1, newSleepingTask(10*time.Second))

			ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
			defer cancel()
			assertErrorIs(t, exec.Go(ctx, refused.wrapTask(pooltest.SucceedingTask)), context.DeadlineExceeded)
			return nil
		}))
		assertNoError(t, pool.Wait(t.Context()))
		assertEqual(t, "runs of the refused task", refused.getCounts().finished, 0)
	})
}

func TestOverflowQueueSlotAndReserveUsage(t *testing.T) {
	runOnPool(t, "?max=1&queue=4", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
			submitCopies(ctx, t, exec, 100, newSleepingTask(time.Second))
			return sleepOrCancel(ctx, time.Second)
		})
		synctest.Wait()
		for range 4 {
			assertNoError(t, contextexec.New(pool, contextexec.WithLimit(1)).TryGo(t.Context(), pooltest.SucceedingTask))
		}

		// The tasks that had a queue slot or used the reserve end, and the others remain.
		synctest.Sleep(10500 * time.Millisecond)
		assertInRange(t, "accepted tasks", submitUntilFull(t.Context(), t, exec), 4, 5)
	})
}

func TestOverflowWithTryMethods(t *testing.T) {
	runOnPool(t, "?max=1&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			assertErrorIs(t, pool.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
			assertErrorIs(t, exec.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
			_, err := exec.TrySubmit(ctx, pooltest.WithZeroResult(pooltest.SucceedingTask))
			assertErrorIs(t, err, factory.ErrFull)
			group := contextexec.NewGroup(ctx, exec)
			assertErrorIs(t, group.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
			return group.Wait()
		}))
	})
}

func TestOverflowProducerBackpressure(t *testing.T) {
	testCases := map[string]struct {
		spec       string
		option     contextexec.Option
		hasTraffic bool
	}{
		"one permit":           {spec: "?max=1&queue=16"},
		"no queue":             {spec: "?max=1&queue=0"},
		"spare permit":         {spec: "?max=2&queue=16"},
		"limit beside traffic": {spec: "?max=4&queue=16", option: contextexec.WithLimit(1), hasTraffic: true},
	}
	for name, testCase := range testCases {
		runSubtestOnPool(t, name, testCase.spec, func(t *testing.T, pool *factory.Pool) {
			if testCase.hasTraffic {
				startUnrelatedTraffic(t, pool)
			}
			const taskCount = 1500
			exec := contextexec.New(pool, testCase.option)
			var queued taskGauge
			var outOfOrderCount atomic.Int64
			start := time.Now()
			assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
				for index := range taskCount {
					queued.enter()
					if err := exec.Go(ctx, func(ctx context.Context) error {
						// Two permits can reorder two tasks that start together.
						if distance := index - queued.getCounts().finished; distance > 1 {
							outOfOrderCount.Add(1)
						}
						queued.exit()
						return sleepOrCancel(ctx, time.Millisecond)
					}); err != nil {
						return err
					}
				}
				return nil
			}))
			// Only the first blocked submission may wait for the deadlock search.
			assertInRange(t, "duration of the producer", time.Since(start), 0, time.Second+taskCount*time.Millisecond)

			synctest.Sleep(2 * time.Second)
			stats := pool.Stats()
			assertEqual(t, "started tasks", queued.getCounts().finished, taskCount)
			assertInRange(t, "peak of queued tasks", queued.getCounts().peak, overflowLimit, overflowLimit+stats.Max+stats.Queue+1)
			assertEqual(t, "tasks that started out of order", outOfOrderCount.Load(), 0)
		})
	}
}

func TestOverflowFanOutBesideOutsideSubmitter(t *testing.T) {
	runOnPool(t, "?max=4&queue=16", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		var newTask func(depth int) factory.Task
		newTask = func(depth int) factory.Task {
			return func(ctx context.Context) error {
				if err := sleepOrCancel(ctx, 10*time.Millisecond); err != nil || depth == 0 {
					return err
				}
				return errors.Join(exec.Go(ctx, newTask(depth-1)), exec.Go(ctx, newTask(depth-1)))
			}
		}
		submitCopies(t.Context(), t, exec, 1, newTask(12)) // 20 s of work
		synctest.Sleep(500 * time.Millisecond)

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		assertNoError(t, exec.Go(ctx, pooltest.SucceedingTask))
	})
}
