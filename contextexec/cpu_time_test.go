package contextexec_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/internal/cputime"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// assertLinearCPUTime is cputime.AssertLinear for a workload that runs in virtual time.
func assertLinearCPUTime(t *testing.T, runWorkload func(t *testing.T, taskCount int)) {
	cputime.AssertLinear(t, max(10_000/scaleDivisor, 1000), func(taskCount int) {
		synctest.Test(t, func(t *testing.T) { runWorkload(t, taskCount) })
	})
}

func TestCPUTimeOfTasksThatCallLimitAtScale(t *testing.T) {
	assertLinearCPUTime(t, func(t *testing.T, taskCount int) {
		pool := openTestPool(t, fmt.Sprint("?max=", taskCount))
		limited := contextexec.New(pool, contextexec.WithLimit(4))
		submitCopies(t.Context(), t, contextexec.New(pool), taskCount, func(ctx context.Context) error {
			time.Sleep(time.Millisecond)
			return limited.Run(ctx, newSleepingTask(time.Millisecond))
		})
		assertNoError(t, pool.Wait(t.Context()))
	})
}

func TestCPUTimeOfTasksBlockedOnLimitAtScale(t *testing.T) {
	assertLinearCPUTime(t, func(t *testing.T, taskCount int) {
		pool := openTestPool(t, fmt.Sprint("?queue=0&max=", taskCount+4))
		limited := contextexec.New(pool, contextexec.WithLimit(4), contextexec.WithQueueLimit(0))
		submitCopies(t.Context(), t, contextexec.New(pool), taskCount, func(ctx context.Context) error {
			time.Sleep(time.Millisecond)
			return limited.Go(ctx, newSleepingTask(time.Millisecond))
		})
		assertNoError(t, pool.Wait(t.Context()))
	})
}

func TestCPUTimeOfTasksAwaitedDuringPauseAtScale(t *testing.T) {
	assertLinearCPUTime(t, func(t *testing.T, taskCount int) {
		pool := openTestPool(t, fmt.Sprint("?max=4&queue=", 2*taskCount))
		exec := contextexec.New(pool)
		limited := exec.With(contextexec.WithLimit(2))
		submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
			time.Sleep(time.Second) // Pause begins
			futures := make([]*contextexec.Future[int], taskCount)
			for index := range futures {
				submitCopies(ctx, t, exec, 1, pooltest.SucceedingTask)
				var err error
				if futures[index], err = limited.Submit(ctx, pooltest.WithZeroResult(newSleepingTask(time.Millisecond))); err != nil {
					return err
				}
			}
			_, err := contextexec.WaitAll(ctx, futures...)
			return err
		})
		synctest.Wait()
		resume, err := pool.Pause(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		assertEqual(t, "Stats.Queued", pool.Stats().Queued, taskCount)
		resume()
		assertNoError(t, pool.Wait(t.Context()))
	})
}

// measureStatsDelay cancels a group of queued tasks of many tenants, and returns the
// most CPU time that the process used during one call of Stats.
func measureStatsDelay(t *testing.T, taskCount int) (longest time.Duration) {
	pool := openTestPool(t, fmt.Sprint("?max=1&queue=", taskCount))
	assertNoError(t, pool.Go(t.Context(), blockUntilCancelled))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	group := contextexec.NewGroup(ctx, contextexec.New(pool, pooltest.LimitPerUser(4)))
	tenants := make([]context.Context, 1000)
	for index := range tenants {
		tenants[index] = pooltest.WithUser(ctx, fmt.Sprint(index))
	}
	for index := range taskCount {
		assertNoError(t, group.Go(tenants[index%len(tenants)], pooltest.SucceedingTask))
	}
	runtime.GC()

	var isFinished atomic.Bool
	go func() {
		cancel()
		assertErrorIs(t, group.Wait(), context.Canceled)
		isFinished.Store(true)
	}()
	for !isFinished.Load() && !t.Failed() {
		start := cputime.ReadProcessTime(t)
		pool.Stats()
		longest = max(longest, cputime.ReadProcessTime(t)-start)
		time.Sleep(time.Millisecond)
	}
	return longest
}

func TestStatsDuringGroupCancellationAtScale(t *testing.T) {
	const maxDelay = 50 * time.Millisecond
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	delay := time.Duration(math.MaxInt64)
	for round := 0; round < 4 && delay > maxDelay; round++ {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			delay = min(delay, measureStatsDelay(t, 1_000_000/scaleDivisor))
		})
	}
	assertInRange(t, "CPU time during one call of Stats", delay, 0, maxDelay)
}
