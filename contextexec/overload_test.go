package contextexec_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// A loadGenerator keeps the queue of exec's pool full of one-second tasks until ctx ends.
type loadGenerator func(ctx context.Context, exec *contextexec.ContextExecutor)

func sleepOneSecond(context.Context) error { time.Sleep(time.Second); return nil }

func overloadByGo(ctx context.Context, exec *contextexec.ContextExecutor) {
	for ctx.Err() == nil {
		_ = exec.Go(ctx, sleepOneSecond)
	}
}

func overloadByTryGo(ctx context.Context, exec *contextexec.ContextExecutor) {
	for ctx.Err() == nil {
		if exec.TryGo(ctx, sleepOneSecond) != nil {
			time.Sleep(7 * time.Millisecond)
		}
	}
}

func overloadByTask(ctx context.Context, exec *contextexec.ContextExecutor) {
	_, _ = exec.Call(ctx, func(ctx context.Context) (int, error) { overloadByGo(ctx, exec); return 0, nil })
}

// runUnderEachOverload runs test once for each load generator.
func runUnderEachOverload(t *testing.T, test func(*testing.T, loadGenerator)) {
	for name, generateLoad := range map[string]loadGenerator{"Go": overloadByGo, "TryGo": overloadByTryGo, "a task": overloadByTask} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, generateLoad) }) })
	}
}

func TestResubmittedTasksUnderOverload(t *testing.T) {
	runUnderEachOverload(t, func(t *testing.T, generateLoad loadGenerator) {
		const threads = 8
		exec := contextexec.New(openPool(t, "?max=8&queue=32"))
		overloadCtx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		var mu sync.Mutex
		var unfinished, peak int
		addToCount := func(n int) {
			mu.Lock()
			defer mu.Unlock()
			unfinished += n
			peak = max(peak, unfinished)
		}
		var pollAndResubmit factory.Task
		pollAndResubmit = func(ctx context.Context) error {
			addToCount(1)
			defer addToCount(-1)
			time.Sleep(300 * time.Millisecond)
			if overloadCtx.Err() != nil {
				return nil
			}
			return exec.Go(ctx, pollAndResubmit)
		}
		for range 2 {
			assertNoError(t, exec.Go(t.Context(), pollAndResubmit))
		}
		generateLoad(overloadCtx, exec)
		mu.Lock()
		defer mu.Unlock()
		if peak > threads {
			t.Errorf("%d runs of two polling tasks were unfinished at once", peak)
		}
	})
}

func TestNestedGoAsynchronyUnderOverload(t *testing.T) {
	runUnderEachOverload(t, func(t *testing.T, generateLoad loadGenerator) {
		exec := contextexec.New(openPool(t, "?max=4&queue=32"))
		var timeouts atomic.Int32
		var submitters sync.WaitGroup
		for range 2 {
			submitters.Add(1)
			assertNoError(t, exec.Go(t.Context(), func(ctx context.Context) error {
				defer submitters.Done()
				for range 100 {
					time.Sleep(300 * time.Millisecond)
					results := make(chan int)
					assertNoError(t, exec.Go(ctx, func(context.Context) error {
						defer close(results)
						select {
						case results <- 1:
						case <-time.After(time.Minute):
							timeouts.Add(1)
						}
						return nil
					}))
					<-results
				}
				return nil
			}))
		}
		overloadCtx, cancel := context.WithCancel(t.Context())
		go func() { submitters.Wait(); cancel() }()
		generateLoad(overloadCtx, exec)
		if n := timeouts.Load(); n > 0 {
			t.Errorf("%d tasks ran in their submitter's permit, though most permits' holders were running", n)
		}
	})
}
