package contextexec_test

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestSettersWithLimitBelowRunningCount(t *testing.T) {
	perKey := pooltest.LimitPerUser(4)
	testCases := map[string]struct {
		option   contextexec.Option
		setLimit func(*contextexec.ContextExecutor, int) error
	}{
		"SetLimit":                  {contextexec.WithLimit(4), (*contextexec.ContextExecutor).SetLimit},
		"SetLimit on a keyed level": {perKey, (*contextexec.ContextExecutor).SetLimit},
		"SetKeyLimit":               {perKey, func(exec *contextexec.ContextExecutor, limit int) error { return exec.SetKeyLimit("a", limit) }},
	}
	for name, testCase := range testCases {
		runSubtestOnPool(t, name, "?max=8", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, testCase.option)
			ctx := pooltest.WithUser(t.Context(), "a")
			var tasks taskGauge
			for seconds := range 4 {
				submitCopies(ctx, t, exec, 1, tasks.wrapTask(newSleepingTask(time.Duration(seconds+1)*time.Second)))
			}
			submitCopies(ctx, t, exec, 100, tasks.wrapTask(newSleepingTask(time.Second)))
			synctest.Wait()

			assertNoError(t, testCase.setLimit(exec, 1))
			var runningCounts []int
			for range 7 {
				runningCounts = append(runningCounts, tasks.getCounts().current)
				synctest.Sleep(time.Second)
			}
			assertEqual(t, "running tasks in each second", fmt.Sprint(runningCounts), "[4 3 2 1 1 1 1]")

			assertNoError(t, testCase.setLimit(exec, 6))
			synctest.Wait()
			assertEqual(t, "running tasks after the limit was raised", tasks.getCounts().current, 6)
		})
	}
}

// measureConcurrency returns how many of ten tasks of tenant run at once.
func measureConcurrency(t *testing.T, exec *contextexec.ContextExecutor, tenant string) int {
	var tasks taskGauge
	submitCopies(pooltest.WithUser(t.Context(), tenant), t, exec, 10, tasks.wrapTask(newSleepingTask(time.Second)))
	synctest.Sleep(15 * time.Second)
	return tasks.getCounts().peak
}

func TestSetKeyLimitOverrideLifetime(t *testing.T) {
	runOnPool(t, "?max=16", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(4))
		assertNoError(t, tenants.SetKeyLimit("a", 2))
		assertEqual(t, "concurrency with the override", measureConcurrency(t, tenants, "a"), 2)
		assertEqual(t, "concurrency after the key was idle", measureConcurrency(t, tenants, "a"), 2)
		assertEqual(t, "concurrency of another key", measureConcurrency(t, tenants, "b"), 4)

		assertNoError(t, tenants.SetLimit(6))
		assertEqual(t, "concurrency with the override and a new default", measureConcurrency(t, tenants, "a"), 2)
		assertEqual(t, "concurrency with the new default", measureConcurrency(t, tenants, "b"), 6)

		assertNoError(t, tenants.SetKeyLimit("a", 0))
		assertEqual(t, "concurrency after the override was removed", measureConcurrency(t, tenants, "a"), 6)
	})
}

func TestSetKeyLimitInsideEachOuterKey(t *testing.T) {
	runOnPool(t, "?max=16", func(t *testing.T, pool *factory.Pool) {
		type endpoint struct{ host string }
		endpoints := contextexec.New(pool,
			pooltest.LimitPerUser(5),
			contextexec.WithLimitPerKey(func(context.Context) endpoint { return endpoint{"mail"} }, 1))
		for _, tenant := range []string{"a", "b"} {
			submitCopies(pooltest.WithUser(t.Context(), tenant), t, endpoints, 10, blockUntilCancelled)
		}
		assertNoError(t, endpoints.SetKeyLimit(endpoint{"mail"}, 3))
		synctest.Wait()
		assertEqual(t, "Stats.Running", endpoints.Stats().Running, 6)
	})
}

func TestSetLimitOnInnermostLevel(t *testing.T) {
	runOnPool(t, "?max=16", func(t *testing.T, pool *factory.Pool) {
		outer := contextexec.New(pool, contextexec.WithLimit(6))
		inner := outer.With(contextexec.WithLimit(4))
		assertNoError(t, inner.With(contextexec.WithTimeout(time.Hour)).SetLimit(2))
		assertEqual(t, "concurrency of the inner level", measureConcurrency(t, inner, ""), 2)
		assertEqual(t, "concurrency of the outer level", measureConcurrency(t, outer, ""), 6)

		assertNoError(t, inner.SetLimit(9))
		assertEqual(t, "concurrency under the outer limit", measureConcurrency(t, inner, ""), 6)
	})
}

func TestSetLimitWithBlockedSubmitter(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithLimit(1), contextexec.WithQueueLimit(0))
		submitCopies(t.Context(), t, exec, 1, blockUntilCancelled)
		start := time.Now()
		time.AfterFunc(time.Second, func() { assertNoError(t, exec.SetLimit(2)) })
		assertNoError(t, exec.Go(t.Context(), pooltest.SucceedingTask))
		assertEqual(t, "blocked time", time.Since(start), time.Second)
	})
}

func TestSetKeyWeightOnQueuedWork(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
		task := newSleepingTask(time.Second)
		var tasksOfA taskGauge
		submitCopies(pooltest.WithUser(t.Context(), "a"), t, tenants, 300, tasksOfA.wrapTask(task))
		submitCopies(pooltest.WithUser(t.Context(), "b"), t, tenants, 300, task)
		synctest.Sleep(5500 * time.Millisecond)

		for _, step := range []struct {
			weight        int
			expectedShare float64
		}{{3, 0.75}, {0, 0.5}} {
			assertNoError(t, tenants.SetKeyWeight("a", step.weight))
			synctest.Sleep(time.Second) // the running tasks end
			initialCount := tasksOfA.getCounts().finished
			synctest.Sleep(20 * time.Second)
			share := float64(tasksOfA.getCounts().finished-initialCount) / (20 * 8)
			assertShare(t, fmt.Sprint("the key with weight ", step.weight), share, step.expectedShare)
		}
	})
}

func TestSettersWithInvalidArguments(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		plain := contextexec.New(pool)
		keyed := plain.With(pooltest.LimitPerUser(2))
		limited := keyed.With(contextexec.WithLimit(2))
		ordered := plain.With(pooltest.OrderPerUser())
		anyKeyed := plain.With(contextexec.WithLimitPerKey(func(context.Context) any { return 0 }, 2))
		testCases := map[string]struct {
			err     error
			pattern string
		}{
			"SetLimit without a level":        {plain.SetLimit(1), "level|partition|limit"},
			"SetLimit on ordered keys":        {ordered.SetLimit(2), "order"},
			"SetLimit with a negative n":      {limited.SetLimit(-1), "-1|negative"},
			"SetKeyLimit with an int key":     {keyed.SetKeyLimit(7, 1), `\bint\b|type`},
			"SetKeyLimit with a nil key":      {keyed.SetKeyLimit(nil, 1), "nil|type"},
			"SetKeyLimit with a slice key":    {anyKeyed.SetKeyLimit([]int{1}, 1), "compar|hash|type"},
			"SetKeyLimit without a level":     {plain.SetKeyLimit("a", 1), "level|partition|keys"},
			"SetKeyLimit without keys":        {limited.SetKeyLimit("a", 1), "key"},
			"SetKeyLimit on ordered keys":     {ordered.SetKeyLimit("a", 2), "order"},
			"SetKeyLimit with a negative n":   {keyed.SetKeyLimit("a", -1), "-1|negative"},
			"SetKeyWeight with an int key":    {keyed.SetKeyWeight(7, 1), `\bint\b|type`},
			"SetKeyWeight without keys":       {limited.SetKeyWeight("a", 1), "key"},
			"SetKeyWeight with a negative n":  {keyed.SetKeyWeight("a", -1), "-1|negative"},
			"SetLimit on an invalid executor": {contextexec.New(nil, contextexec.WithLimit(1)).SetLimit(2), "pool"},
		}
		for name, testCase := range testCases {
			if testCase.err == nil || !regexp.MustCompile("(?i)"+testCase.pattern).MatchString(testCase.err.Error()) {
				t.Errorf("%s returned %v, expected an error that matches %q", name, testCase.err, testCase.pattern)
			}
		}
		assertEqual(t, "concurrency after the errors", measureConcurrency(t, keyed, "a"), 2)
	})
}

// Short inputs make each thread take many in one batch, and the later inputs are long.
func TestSetLimitDuringMapBatches(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		limited := contextexec.New(pool, contextexec.WithLimit(2))
		const shortCount = 100
		var longTasks taskGauge
		longTask := longTasks.wrapTask(newSleepingTask(time.Second))
		var mapping sync.WaitGroup
		defer mapping.Wait()
		mapping.Go(func() {
			assertNoError(t, limited.ForEach(t.Context(), pooltest.SequenceSlice(2*shortCount), func(ctx context.Context, input int) error {
				if input < shortCount {
					return sleepOrCancel(ctx, time.Nanosecond)
				}
				return longTask(ctx)
			}))
		})
		synctest.Sleep(time.Second / 2)
		assertEqual(t, "running inputs before SetLimit", longTasks.getCounts().current, 2)
		assertNoError(t, limited.SetLimit(1))
		synctest.Sleep(time.Second)
		assertEqual(t, "running inputs after SetLimit", longTasks.getCounts().current, 1)
	})
}

func TestStreamReadAheadAfterLimitIsRaised(t *testing.T) {
	testCases := map[string]struct {
		spec  string
		limit int
		raise func(*factory.Pool, *contextexec.ContextExecutor) error
	}{
		"SetLimit": {"?max=8", 1, func(_ *factory.Pool, exec *contextexec.ContextExecutor) error { return exec.SetLimit(4) }},
		"Resize":   {"?max=1&queue=0", 8, func(pool *factory.Pool, _ *contextexec.ContextExecutor) error { return pool.Resize(4) }},
	}
	for name, testCase := range testCases {
		runSubtestOnPool(t, name, testCase.spec, func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, contextexec.WithLimit(testCase.limit), contextexec.WithQueueLimit(0))
			var tasks taskGauge
			var streaming sync.WaitGroup
			defer streaming.Wait()
			streaming.Go(func() {
				task := tasks.wrapTask(newSleepingTask(time.Second))
				assertNoError(t, pooltest.ErrorOf(pooltest.CollectResults(exec.Stream(t.Context(), pooltest.Sequence(10), pooltest.ForEveryInput(task)))))
			})
			synctest.Wait()
			assertNoError(t, testCase.raise(pool, exec))
			synctest.Wait()
			assertEqual(t, "running inputs", tasks.getCounts().current, 4)
		})
	}
}
