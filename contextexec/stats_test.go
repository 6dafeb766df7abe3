package contextexec_test

import (
	"context"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestStatsRunningBeforeThreadsStart(t *testing.T) {
	slowLocal := factory.NewLocal(func(ctx context.Context) (int, error) { return 0, sleepOrCancel(ctx, time.Second) }, nil)
	for name, option := range map[string]factory.Option{"no initialization": nil, "slow initialization": factory.WithPropagators(slowLocal)} {
		runSubtestOnPool(t, name, "?max=5&queue=0", func(t *testing.T, pool *factory.Pool) {
			for range 5 {
				assertNoError(t, pool.Go(t.Context(), blockUntilCancelled))
			}
			getStats := pool.Stats()
			assertEqual(t, "Stats.Running", getStats.Running, 5)
			assertEqual(t, "Stats.Queued", getStats.Queued, 0)
		}, option)
	}
}

// An executor's Stats counts the tasks in its partitions and in those inside them.
func TestExecutorStatsOfNestedPartitions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(5)
		users := p.Executor.With(pooltest.LimitPerUser(2))
		ordered, separate := users.With(contextexec.WithOrderPerKey(pooltest.GetEndpoint)), p.Executor.With(contextexec.WithLimit(1))
		latches := []*pooltest.Latch{fx.OccupyExecutor(fx.ContextFor("alice"), users, 2), fx.OccupyExecutor(fx.ContextFor("bob"), ordered, 1), fx.OccupyExecutor(fx.Context, separate, 1), p.OccupyThreads(1)}
		fx.SubmitDetached(fx.ContextFor("alice"), users, pooltest.SucceedingTask)
		fx.SubmitDetached(fx.ContextFor("alice"), ordered, pooltest.SucceedingTask)
		fx.SubmitDetached(fx.ContextFor("bob"), ordered, pooltest.SucceedingTask)
		p.SubmitTask(pooltest.SucceedingTask)
		getStats := func() []contextexec.Stats {
			return []contextexec.Stats{users.Stats(), ordered.Stats(), separate.Stats()}
		}
		fx.AssertEqual(getStats(), []contextexec.Stats{{Running: 3, Queued: 3}, {Running: 1, Queued: 2}, {Running: 1}}, "the three executors' Stats")
		s := p.Stats()
		fx.AssertEqual([]int{s.Running, s.Queued}, []int{5, 4}, "the pool's Running and Queued")
		for _, latch := range latches {
			latch.Release()
		}
		p.WaitUntilIdle()
		fx.AssertEqual(getStats(), make([]contextexec.Stats, 3), "their Stats when idle")
	}, pooltest.Borrowed)
}
