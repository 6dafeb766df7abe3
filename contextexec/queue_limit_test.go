package contextexec_test

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestQueueLimitCapacity(t *testing.T) {
	queueLimit, perKey := contextexec.WithQueueLimit(3), pooltest.LimitPerUser(4)
	// Each case has the number of tasks that two successive tenants can submit.
	testCases := map[string]struct {
		options        []contextexec.Option
		expectedCounts [2]int
	}{
		"each key":            {[]contextexec.Option{perKey, queueLimit}, [2]int{7, 7}},
		"keys without limit":  {[]contextexec.Option{pooltest.LimitPerUser(0), queueLimit}, [2]int{11, 11}},
		"ordered keys":        {[]contextexec.Option{pooltest.OrderPerUser(), queueLimit}, [2]int{4, 4}},
		"limit":               {[]contextexec.Option{contextexec.WithLimit(2), queueLimit}, [2]int{5, 0}},
		"no level":            {[]contextexec.Option{queueLimit}, [2]int{11, 0}},
		"only the last level": {[]contextexec.Option{contextexec.WithLimit(1), perKey, queueLimit}, [2]int{7, 7}},
		"outer level":         {[]contextexec.Option{contextexec.WithLimit(6), queueLimit, perKey}, [2]int{9, 0}},
		"before any level":    {[]contextexec.Option{queueLimit, perKey}, [2]int{11, 0}},
	}
	for name, testCase := range testCases {
		runSubtestOnPool(t, name, "?max=8", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, testCase.options...)
			for index, expected := range testCase.expectedCounts {
				count := submitUntilFull(pooltest.WithUser(t.Context(), strconv.Itoa(index)), t, exec)
				assertEqual(t, fmt.Sprint("accepted tasks of tenant ", index), count, expected)
			}
			assertNoError(t, pool.TryGo(t.Context(), pooltest.SucceedingTask))
		})
	}
}

func TestParentLevelAfterWithQueueLimit(t *testing.T) {
	runOnPool(t, "?max=8&queue=100", func(t *testing.T, pool *factory.Pool) {
		parent := contextexec.New(pool, contextexec.WithLimit(2))
		child := parent.With(contextexec.WithQueueLimit(3))
		assertEqual(t, "accepted tasks of the child", submitUntilFull(t.Context(), t, child), 8+3)
		assertEqual(t, "accepted tasks of the parent", submitUntilFull(t.Context(), t, parent), 2+100-11)
	})
}

func TestQueueLimitZeroWithProducerOfGroup(t *testing.T) {
	for _, spec := range []string{"?max=16", "?max=1"} {
		for _, isProducerTask := range []bool{false, true} {
			runSubtestOnPool(t, fmt.Sprint(spec, " producer is a task: ", isProducerTask), spec, func(t *testing.T, pool *factory.Pool) {
				limited := contextexec.New(pool, contextexec.WithLimit(5), contextexec.WithQueueLimit(0))
				var tasks taskGauge
				maxUnfinishedCount := 0
				produceTasks := func(ctx context.Context) error {
					group := contextexec.NewGroup(ctx, limited)
					for index := range 200 {
						assertNoError(t, group.Go(ctx, tasks.wrapTask(newSleepingTask(time.Duration(1+index%7)*time.Millisecond))))
						maxUnfinishedCount = max(maxUnfinishedCount, index+1-tasks.getCounts().finished)
					}
					return group.Wait()
				}
				start := time.Now()
				if isProducerTask {
					assertNoError(t, contextexec.New(pool).Run(t.Context(), produceTasks))
				} else {
					assertNoError(t, produceTasks(t.Context()))
				}
				assertEqual(t, "peak of unfinished tasks", maxUnfinishedCount, 5)
				assertEqual(t, "task counts", tasks.getCounts(), taskCounts{peak: min(5, pool.Stats().Max), finished: 200})
				assertInRange(t, "duration", time.Since(start), 0, 800*time.Millisecond)
			})
		}
	}
}

func TestQueueLimitBlockedSubmitterBesideOtherKey(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(1), contextexec.WithQueueLimit(1))
		blocked := pooltest.WithUser(t.Context(), "blocked")
		submitCopies(blocked, t, tenants, 2, newSleepingTask(10*time.Second))
		start := time.Now()
		var client sync.WaitGroup
		client.Go(func() {
			assertNoError(t, tenants.Go(blocked, pooltest.SucceedingTask))
			assertEqual(t, "blocked time", time.Since(start), 10*time.Second)
		})
		synctest.Wait()
		assertEqual(t, "Stats.Blocked", pool.Stats().Blocked, 1)
		submitCopies(pooltest.WithUser(t.Context(), "other"), t, tenants, 5, newSleepingTask(time.Second))
		assertEqual(t, "blocked time of the other key", time.Since(start), 3*time.Second)
		client.Wait()
	})
}

func TestQueueLimitInheritanceFromBlockedTask(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		limited := exec.With(contextexec.WithLimit(1), contextexec.WithQueueLimit(1))
		var starts startLog
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
			submitCopies(ctx, t, exec, 1, starts.newTask("unrelated"))
			submitCopies(ctx, t, limited, 1, starts.newTask("1"))
			submitCopies(ctx, t, limited, 1, starts.newTask("2"))
			assertErrorIs(t, limited.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
			submitCopies(ctx, t, limited, 1, starts.newTask("3"))
			assertEqual(t, "tasks that inherited the permit", starts.String(), "1")
			return nil
		}))
		assertNoError(t, pool.Wait(t.Context()))
	})
}

func TestQueueLimitOverflowFromInsidePartition(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		limited := contextexec.New(pool, contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
		var children taskGauge
		assertNoError(t, limited.Run(t.Context(), func(ctx context.Context) error {
			assertErrorIs(t, limited.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
			assertNoError(t, limited.Run(ctx, pooltest.SucceedingTask))
			submitCopies(ctx, t, limited, overflowLimit, children.wrapTask(pooltest.SucceedingTask))
			assertEqual(t, "tasks that ran during the overflow", children.getCounts().finished, 0)
			submitCopies(ctx, t, limited, 10, children.wrapTask(pooltest.SucceedingTask))
			assertEqual(t, "tasks that ran for ten more submissions", children.getCounts().finished, 10)
			return nil
		}))
		assertNoError(t, pool.Wait(t.Context()))
		assertEqual(t, "finished tasks", children.getCounts().finished, overflowLimit+10)
	})
}

func TestQueueLimitWithLongMap(t *testing.T) {
	runOnPool(t, "?max=16", func(t *testing.T, pool *factory.Pool) {
		limited := contextexec.New(pool, contextexec.WithLimit(3), contextexec.WithQueueLimit(0))
		var tasks taskGauge
		_, err := limited.Map(t.Context(), make([]int, 30), pooltest.ForEveryInput(tasks.wrapTask(newSleepingTask(time.Second))))
		assertNoError(t, err)
		assertEqual(t, "task counts", tasks.getCounts(), taskCounts{peak: 3, finished: 30})
	})
}

func TestStreamReadAheadUnderQueueLimit(t *testing.T) {
	for _, queueLimit := range []int{0, 3} {
		runSubtestOnPool(t, fmt.Sprint("queue limit ", queueLimit), "?max=64", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, contextexec.WithLimit(4), contextexec.WithQueueLimit(queueLimit))
			var readCount atomic.Int64
			inputs := func(yield func(int) bool) {
				for input := 0; ; input++ {
					readCount.Add(1)
					if !yield(input) {
						return
					}
				}
			}
			var tasks taskGauge
			consumedCount := 0
			for _, err := range exec.Stream(t.Context(), inputs, pooltest.ForEveryInput(tasks.wrapTask(newSleepingTask(time.Millisecond)))) {
				assertNoError(t, err)
				consumedCount++
				synctest.Sleep(time.Second)
				bound := 4 + queueLimit
				assertInRange(t, "results ahead of the consumer", tasks.getCounts().finished-consumedCount, bound-1, bound)
				// One more input may be blocked in its yield.
				assertInRange(t, "inputs ahead of the consumer", int(readCount.Load())-consumedCount, bound-1, bound+1)
				if consumedCount == 10 || t.Failed() {
					break
				}
			}
			assertEqual(t, "peak of running tasks", tasks.getCounts().peak, 4)
		})
	}
}

// Each stream has its next input ready whenever a permit is freed.
func TestQueueLimitZeroWithSubmitterBesideEndlessStreams(t *testing.T) {
	for name, limit := range map[string]contextexec.Option{"limit": contextexec.WithLimit(1), "ordered key": pooltest.OrderPerUser()} {
		runSubtestOnPool(t, name, "?max=4", func(t *testing.T, pool *factory.Pool) {
			limited := contextexec.New(pool, limit, contextexec.WithQueueLimit(0))
			ctx, cancel := context.WithTimeout(pooltest.WithUser(t.Context(), "a"), time.Minute)
			var streams sync.WaitGroup
			defer streams.Wait()
			defer cancel()
			var tasks taskGauge
			task := tasks.wrapTask(newSleepingTask(time.Second))
			for range 2 {
				streams.Go(func() {
					_, _ = pooltest.CollectResults(limited.Stream(ctx, pooltest.Sequence(math.MaxInt), pooltest.ForEveryInput(task)))
				})
			}
			synctest.Sleep(5 * time.Second)
			start := time.Now()
			assertNoError(t, limited.Run(ctx, task))
			assertInRange(t, "duration of Run", time.Since(start), time.Second, 4*time.Second)
			assertEqual(t, "peak of running tasks", tasks.getCounts().peak, 1)
		})
	}
}

// A task can both block on a job and await it from two goroutines, as in any Stream.
func TestQueueLimitWithWaitForBlockedJobOfSameTask(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		limited := exec.With(contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
		submitCopies(t.Context(), t, limited, 1, newSleepingTask(time.Second))
		parent := submitTask(t.Context(), t, exec, func(ctx context.Context) error {
			group := contextexec.NewGroup(ctx, limited)
			go func() { assertNoError(t, group.Go(ctx, pooltest.SucceedingTask)) }()
			time.Sleep(time.Millisecond)
			return group.Wait()
		})
		synctest.Sleep(time.Second / 2)
		assertEqual(t, "Stats of the full partition", limited.Stats(), contextexec.Stats{Running: 1})
		assertNoError(t, waitForOutcome(t.Context(), parent))
	})
}
