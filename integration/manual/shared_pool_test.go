package manual

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

const millisecond = time.Millisecond

func TestRecipeSizingUnderOverload(t *testing.T) {
	const offeredRate = 320 // twice the capacity of 8 permits at 50 ms for each request
	query := addResult(newTimedTask(50 * millisecond))
	measureCall := func(t *testing.T, exec *contextexec.ContextExecutor) loadResult {
		return sendRequests(t.Context(), offeredRate, func(ctx context.Context) error {
			_, err := exec.Call(ctx, query)
			return err
		})
	}

	runOnPool(t, "Call", "?max=8&queue=80", func(t *testing.T, pool *factory.Pool) {
		result := measureCall(t, contextexec.New(pool))
		assertFigure(t, "successes per second", result.successRate, 0, 4)
		assertFigure(t, "slowest failure", result.maxFailureLatency, time.Second, time.Second)
	})
	runOnPool(t, "Call with queue timeout", "?max=8&queue=80", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithQueueTimeout(500*time.Millisecond))
		result := measureCall(t, exec)
		assertFigure(t, "successes per second", result.successRate, 158, 162)
		assertFigure(t, "slowest success", result.maxSuccessLatency, 540*millisecond, 570*millisecond)
		assertFigure(t, "slowest failure", result.maxFailureLatency, 500*millisecond, 520*millisecond)
	})
	runOnPool(t, "TryCall", "?max=8&queue=80", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		result := sendRequests(t.Context(), offeredRate, func(ctx context.Context) error {
			_, err := exec.TryCall(ctx, query)
			return err
		})
		assertFigure(t, "successes per second", result.successRate, 158, 162)
		assertFigure(t, "slowest success", result.maxSuccessLatency, 540*millisecond, 570*millisecond)
		assertFigure(t, "slowest failure", result.maxFailureLatency, 0, 0)
	})
}

func TestRecipeFreePermitsBesideLongTasks(t *testing.T) {
	measureQueryLatency := func(t *testing.T, exec *contextexec.ContextExecutor) time.Duration {
		for _, tenant := range makeTenantNames("exporter", 2) {
			submitCopies(t, exec, tenant, 20, newTimedTask(2*time.Second))
		}
		synctest.Wait()
		startTime := time.Now()
		requireNoError(t, exec.Run(withTenant(t.Context(), "reader"), newTimedTask(5*millisecond)))
		return time.Since(startTime)
	}

	runOnPool(t, "limit 4", "?max=8", func(t *testing.T, pool *factory.Pool) {
		latency := measureQueryLatency(t, contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 4)))
		assertFigure(t, "query latency", latency, 2005*millisecond, 2005*millisecond)
	})
	runOnPool(t, "limit 3", "?max=8", func(t *testing.T, pool *factory.Pool) {
		latency := measureQueryLatency(t, contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 3)))
		assertFigure(t, "query latency", latency, 5*millisecond, 5*millisecond)
	})
}

// submitBacklog gives each tenant more tasks of 50 ms than 8 permits can finish in 3 s.
// The counter is of those that have finished.
func submitBacklog(t *testing.T, exec *contextexec.ContextExecutor, tenants ...string) *atomic.Int64 {
	finishedCount := new(atomic.Int64)
	for _, tenant := range tenants {
		submitCopies(t, exec, tenant, 500, func(context.Context) error {
			time.Sleep(50 * millisecond)
			finishedCount.Add(1)
			return nil
		})
	}
	return finishedCount
}

func TestRecipeTiers(t *testing.T) {
	const spec = "?max=8&queue=20000"
	freeTenants := makeTenantNames("free", 20)
	assertRates := func(t *testing.T, paidCount, freeCount *atomic.Int64, expectedPaid, expectedFree int64) {
		synctest.Sleep(2 * time.Second) // the first tenant to submit took every permit, and repays that
		paidCount.Store(0)
		freeCount.Store(0)
		synctest.Sleep(time.Second)
		assertFigure(t, "paid tasks per second", paidCount.Load(), expectedPaid-1, expectedPaid+1)
		assertFigure(t, "free tasks per second", freeCount.Load(), expectedFree-1, expectedFree+1)
	}
	newTiers := func(pool *factory.Pool) (_, _ *contextexec.ContextExecutor) {
		paid := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 0), contextexec.WithWeight(3))
		free := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 0))
		return paid, free
	}

	runOnPool(t, "equal tenants", spec, func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 0))
		assertRates(t, submitBacklog(t, tenants, "acme"), submitBacklog(t, tenants, freeTenants...), 8, 152)
	})
	runOnPool(t, "weighted tier", spec, func(t *testing.T, pool *factory.Pool) {
		paid, free := newTiers(pool)
		assertRates(t, submitBacklog(t, paid, "acme"), submitBacklog(t, free, freeTenants...), 120, 40)
	})
	runOnPool(t, "weighted tier is idle", spec, func(t *testing.T, pool *factory.Pool) {
		paid, free := newTiers(pool)
		assertRates(t, submitBacklog(t, paid), submitBacklog(t, free, freeTenants...), 0, 160)
	})
	runOnPool(t, "weighted key", spec, func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 0))
		err := tenants.SetKeyWeight("acme", 20)
		requireNoError(t, err)
		assertRates(t, submitBacklog(t, tenants, "acme"), submitBacklog(t, tenants, freeTenants...), 80, 80)
	})
}

func TestRecipeOptionOrder(t *testing.T) {
	runOnPool(t, "ten tenants", "?max=64", func(t *testing.T, pool *factory.Pool) {
		limitOutside := contextexec.New(pool, contextexec.WithLimit(4), contextexec.WithLimitPerKey(getTenant, 2))
		limitInside := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 2), contextexec.WithLimit(4))
		for _, tenant := range makeTenantNames("tenant", 10) {
			submitCopies(t, limitOutside, tenant, 5, newTimedTask(time.Second))
			submitCopies(t, limitInside, tenant, 5, newTimedTask(time.Second))
		}
		synctest.Wait()
		assertFigure(t, "running with the limit outside", limitOutside.Stats().Running, 4, 4)
		assertFigure(t, "running with the limit inside", limitInside.Stats().Running, 20, 20)
	})
}

func TestLimitInsideKeyOfParentExecutor(t *testing.T) {
	runOnPool(t, "two tenants", "?max=16", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 4)) // 4 tasks for each tenant,
		exports := tenants.With(contextexec.WithLimit(1))                           // of which 1 may be an export
		for _, tenant := range makeTenantNames("tenant", 2) {
			submitCopies(t, exports, tenant, 5, newTimedTask(time.Second))
			submitCopies(t, tenants, tenant, 5, newTimedTask(time.Second))
		}
		synctest.Wait()
		assertFigure(t, "running exports", exports.Stats().Running, 2, 2)
		assertFigure(t, "running tasks", tenants.Stats().Running, 8, 8)
	})
}

func TestRecipeSlowDownstream(t *testing.T) {
	newSearch := func(exec *contextexec.ContextExecutor) factory.Task {
		return func(ctx context.Context) error {
			_, err := exec.TryCall(ctx, addResult(newTimedTask(2*time.Second)))
			return err
		}
	}
	newDownstream := func(pool *factory.Pool) *contextexec.ContextExecutor {
		downstream := contextexec.New(pool,
			contextexec.WithName("search"), contextexec.WithLimit(2), contextexec.WithQueueLimit(1))
		return downstream
	}
	// assertSlowestQuery sends 80 queries a second to exec, beside 20 calls a second of search.
	assertSlowestQuery := func(t *testing.T, exec *contextexec.ContextExecutor, search factory.Task, low, high time.Duration) {
		var searches sync.WaitGroup
		defer searches.Wait()
		searches.Go(func() { sendRequests(t.Context(), 20, search) })
		result := sendRequests(t.Context(), 80, func(ctx context.Context) error {
			return exec.Run(ctx, newTimedTask(50*millisecond))
		})
		assertFigure(t, "queries per second", result.successRate, 80, 80)
		assertFigure(t, "slowest query", result.maxSuccessLatency, low, high)
	}

	runOnPool(t, "one executor", "?max=8", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		assertSlowestQuery(t, exec, newSearch(exec), 800*millisecond, 900*millisecond)
	})
	runOnPool(t, "limited executor", "?max=8", func(t *testing.T, pool *factory.Pool) {
		assertSlowestQuery(t, contextexec.New(pool), newSearch(newDownstream(pool)), 50*millisecond, 50*millisecond)
	})
	runOnPool(t, "limited executor called from a task", "?max=8", func(t *testing.T, pool *factory.Pool) {
		exec, search := contextexec.New(pool), newSearch(newDownstream(pool))
		searchInTask := func(ctx context.Context) error { return exec.Run(ctx, search) }
		assertSlowestQuery(t, exec, searchInTask, 50*millisecond, 50*millisecond)
	})
}

func TestRecipeDrainOrder(t *testing.T) {
	countAuditWrites := func(t *testing.T, pool *factory.Pool, exports, audit *contextexec.ContextExecutor) int64 {
		var writeCount atomic.Int64
		submitCopies(t, exports, "acme", 100, newTimedTask(10*time.Second))
		submitCopies(t, audit, "acme", 500, func(context.Context) error {
			time.Sleep(10 * millisecond)
			writeCount.Add(1)
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if err := pool.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v, expected DeadlineExceeded", err)
		}
		return writeCount.Load()
	}

	runOnPool(t, "one executor", "?max=8", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		assertFigure(t, "audit writes", countAuditWrites(t, pool, exec, exec), 0, 0)
	})
	runOnPool(t, "separate executors", "?max=8", func(t *testing.T, pool *factory.Pool) {
		exports := contextexec.New(pool, contextexec.WithName("exports"), contextexec.WithLimit(6))
		audit := contextexec.New(pool, contextexec.WithName("audit"), contextexec.WithWeight(10))
		assertFigure(t, "audit writes", countAuditWrites(t, pool, exports, audit), 500, 500)
	})
}
