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

// assertQueueTimeout checks the error and the time of a refusal or abort that was due at dueTime.
func assertQueueTimeout(t *testing.T, err error, dueTime time.Time) {
	t.Helper()
	assertErrorIs(t, err, factory.ErrQueueTimeout, factory.ErrFull)
	assertInRange(t, "delay of the queue timeout", time.Since(dueTime), 0, 20*time.Millisecond)
}

func TestQueueTimeoutThroughputUnderOverload(t *testing.T) {
	const capacityPerSecond = 160 // 8 permits, and 50 ms for each request
	testCases := []struct {
		spec       string
		loadFactor int
		isNested   bool
	}{
		{"?max=8", 2, false},
		{"?max=8&queue=16", 2, true},
		{"?max=8&queue=0", 4, false},
		{"?max=8", 10, true},
	}
	for _, testCase := range testCases {
		runSubtestOnPool(t, fmt.Sprint(testCase), testCase.spec, func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, contextexec.WithQueueTimeout(500*time.Millisecond))
			request := newSleepingTask(50 * time.Millisecond)
			if testCase.isNested {
				request = func(ctx context.Context) error {
					time.Sleep(20 * time.Millisecond)
					return exec.Run(ctx, newSleepingTask(30*time.Millisecond))
				}
			}
			var successCount atomic.Int64
			sendRequests := func(seconds int) {
				rate := capacityPerSecond * testCase.loadFactor
				for range seconds * rate {
					go func() {
						ctx, cancel := context.WithTimeout(t.Context(), time.Second)
						defer cancel()
						if _, err := exec.Call(ctx, pooltest.WithZeroResult(request)); err == nil {
							successCount.Add(1)
						}
					}()
					time.Sleep(time.Second / time.Duration(rate))
				}
			}
			sendRequests(2) // the backlog reaches its steady state
			successCount.Store(0)
			sendRequests(2)
			assertInRange(t, "successes per second", successCount.Load()/2, capacityPerSecond*95/100, capacityPerSecond+8)
		})
	}
}

func TestQueueTimeoutOfAwaitedWork(t *testing.T) {
	for name, await := range awaitMethods {
		for state, spec := range map[string]string{"queued": "?max=1", "blocked": "?max=1&queue=0"} {
			runSubtestOnPool(t, name+" "+state, spec, func(t *testing.T, pool *factory.Pool) {
				exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
				assertNoError(t, pool.Go(t.Context(), newSleepingTask(5*time.Second)))
				var tasks taskGauge
				dueTime := time.Now().Add(time.Second)
				assertQueueTimeout(t, await(t.Context(), exec, tasks.wrapTask(pooltest.SucceedingTask)), dueTime)
				assertNoError(t, pool.Wait(t.Context()))
				assertEqual(t, "tasks that ran", tasks.getCounts().finished, 0)
			})
		}
	}
}

func TestQueueTimeoutOfGoAfterBlocking(t *testing.T) {
	var reports errorLog
	runOnPool(t, "?max=1&queue=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
		assertNoError(t, pool.Go(t.Context(), newSleepingTask(600*time.Millisecond)))
		assertNoError(t, pool.Go(t.Context(), blockUntilCancelled))
		assertNoError(t, exec.Go(t.Context(), pooltest.SucceedingTask)) // blocks for 600 ms

		synctest.Sleep(399 * time.Millisecond)
		assertEqual(t, "reports before the timeout", len(reports.takeErrors()), 0)
		synctest.Sleep(21 * time.Millisecond)
		assertErrorIs(t, reports.takeOnlyError(t), factory.ErrQueueTimeout)
		stats := pool.Stats()
		assertEqual(t, "Stats.Aborted", stats.Aborted, 1)
		assertEqual(t, "Stats.Queued", stats.Queued, 0)
	}, factory.WithErrorHandler(reports.handleError))
}

func TestQueueTimeoutOfGoBlockedOnQueueLimit(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithLimit(1), contextexec.WithQueueLimit(0), contextexec.WithQueueTimeout(time.Second))
		submitCopies(t.Context(), t, exec, 1, blockUntilCancelled)
		if err := exec.TryGo(t.Context(), pooltest.SucceedingTask); errors.Is(err, factory.ErrQueueTimeout) {
			t.Errorf("TryGo returned %v, expected only ErrFull", err)
		}
		dueTime := time.Now().Add(time.Second)
		assertQueueTimeout(t, exec.Go(t.Context(), pooltest.SucceedingTask), dueTime)
		assertEqual(t, "Stats.Rejected", pool.Stats().Rejected, 2)
	})
}

func TestQueueTimeoutsOfDifferentLengthsInOnePartition(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		ordered := contextexec.New(pool, pooltest.OrderPerUser(), contextexec.WithQueueTimeout(3*time.Second))
		submitCopies(t.Context(), t, ordered, 1, newSleepingTask(10*time.Second))
		var clients sync.WaitGroup
		startClient := func(exec *contextexec.ContextExecutor, timeout time.Duration) {
			dueTime := time.Now().Add(timeout)
			clients.Go(func() { assertQueueTimeout(t, exec.Run(t.Context(), pooltest.SucceedingTask), dueTime) })
			synctest.Sleep(7 * time.Millisecond)
		}
		clients.Go(func() {
			assertNoError(t, ordered.With(contextexec.WithQueueTimeout(0)).Run(t.Context(), pooltest.SucceedingTask))
		})
		synctest.Wait()
		startClient(ordered.With(contextexec.WithLimit(1)), 3*time.Second)
		startClient(ordered.With(contextexec.WithQueueTimeout(time.Second)), time.Second)
		startClient(ordered.With(contextexec.WithQueueTimeout(2*time.Second)), 2*time.Second)
		clients.Wait()
	})
}

func TestQueueTimeoutOfEachTaskOfGroup(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		group := contextexec.NewGroup(t.Context(), contextexec.New(pool, contextexec.WithQueueTimeout(time.Second)))
		assertNoError(t, group.Go(t.Context(), newSleepingTask(10*time.Second)))
		synctest.Sleep(2 * time.Second)
		dueTime := time.Now().Add(time.Second)
		assertNoError(t, group.Go(t.Context(), pooltest.SucceedingTask))
		assertQueueTimeout(t, group.Wait(), dueTime)
	})
}

func TestQueueTimeoutOfMapAfterFirstInput(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithLimit(1), contextexec.WithQueueTimeout(time.Second))
		submitCopies(t.Context(), t, exec, 1, newSleepingTask(999*time.Millisecond))
		results, err := exec.Map(t.Context(), make([]int, 5), pooltest.ForEveryInput(newSleepingTask(3*time.Second)))
		assertNoError(t, err)
		assertEqual(t, "results", len(results), 5)
	})
}

func TestQueueTimeoutOfStreamAfterFirstInput(t *testing.T) {
	inputs := func(yield func(int) bool) {
		time.Sleep(5 * time.Second)
		pooltest.Sequence(4)(yield)
	}
	runSubtestOnPool(t, "first input starts in time", "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
		assertNoError(t, pool.Go(t.Context(), newSleepingTask(5900*time.Millisecond)))
		resultCount := 0
		for _, err := range exec.Stream(t.Context(), inputs, pooltest.ForEveryInput(newSleepingTask(3*time.Second))) {
			assertNoError(t, err)
			resultCount++
		}
		assertEqual(t, "results", resultCount, 4)
	})
	runSubtestOnPool(t, "first input starts late", "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
		assertNoError(t, pool.Go(t.Context(), newSleepingTask(10*time.Second)))
		dueTime := time.Now().Add(6 * time.Second)
		for _, err := range exec.Stream(t.Context(), inputs, pooltest.ForEveryInput(pooltest.SucceedingTask)) {
			assertQueueTimeout(t, err, dueTime)
			return
		}
		t.Error("Stream yielded nothing, expected ErrQueueTimeout")
	})
}

func TestQueueTimeoutExemptionOfTimerRuns(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		assertNoError(t, pool.Go(t.Context(), newSleepingTask(10*time.Second)))
		var runs taskGauge
		_, err := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second)).After(t.Context(), time.Second, runs.wrapTask(pooltest.SucceedingTask))
		assertNoError(t, err)
		synctest.Sleep(11 * time.Second)
		assertEqual(t, "timer runs", runs.getCounts().finished, 1)
	})
}

func TestQueueTimeoutExemptionOfNestedWork(t *testing.T) {
	for name, await := range awaitMethods {
		runSubtestOnPool(t, name, "?max=4", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
			limited := exec.With(contextexec.WithLimit(1))
			submitCopies(t.Context(), t, limited, 1, newSleepingTask(10*time.Second))
			var tasks taskGauge
			assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error {
				submitCopies(ctx, t, limited, 1, tasks.wrapTask(pooltest.SucceedingTask))
				return await(ctx, limited, tasks.wrapTask(pooltest.SucceedingTask))
			}))
			assertNoError(t, pool.Wait(t.Context()))
			assertEqual(t, "finished tasks", tasks.getCounts().finished, 2)
		})
	}
}

func TestQueueTimeoutOfWorkFromAnotherPool(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithQueueTimeout(time.Second))
		submitCopies(t.Context(), t, exec, 1, newSleepingTask(10*time.Second))
		dueTime := time.Now().Add(time.Second)
		err := contextexec.New(openTestPool(t, "?max=1")).Run(t.Context(), func(ctx context.Context) error { return exec.Run(ctx, pooltest.SucceedingTask) })
		assertQueueTimeout(t, err, dueTime)
	})
}
