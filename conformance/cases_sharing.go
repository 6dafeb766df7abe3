package conformance

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var nestedCases = []testCase{
	{"a Map of Maps completes when the outer one takes every thread", func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(8), fx.NewLatch()
		c := fx.StartCall("Map", func() error {
			rows, err := p.Executor.Map(fx.Context, pooltest.SequenceSlice(8), func(ctx context.Context, _ int) ([]int, error) {
				latch.Block()
				return p.Executor.Map(ctx, pooltest.SequenceSlice(5), pooltest.ForEveryInput(pooltest.SucceedingTask))
			})

			fx.AssertEqual(rows, slices.Repeat([][]int{pooltest.SequenceSlice(5)}, 8), "the results")
			return err
		})
		latch.WaitForArrivals(8)
		latch.Release()
		c.AssertReturns(nil)
		p.AssertIdleStats(factory.Stats{Succeeded: 8 + 8*5})
	}},
	{"a waiting task donates its permit, so recursion completes on one thread", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(fx.RunTask(p.Executor, method.NestToDepth(p.Executor, 30, fx.CheckUser("alice"))), nil, "the outcome")
		})
		p.AssertIdleStats(factory.Stats{Succeeded: uint64(31 * len(pooltest.WaitingMethods))})
	}},
}

var partitionCases = []testCase{
	{"each key has the limit to itself, and a limit of 0 delays no task", func(fx *pooltest.Fixture) {
		p := fx.NewPool(5)
		e := p.Executor.With(pooltest.LimitPerUser(2))
		alice, bob := fx.OccupyExecutor(fx.ContextFor("alice"), e, 2), fx.OccupyExecutor(fx.ContextFor("bob"), e, 2)
		fx.SubmitDetached(fx.ContextFor("alice"), e, bob.Task)
		bob.AssertNoArrival("no third task of one key to start")
		alice.Release()
		bob.Release()
		fx.OccupyExecutor(fx.ContextFor("alice"), p.Executor.With(pooltest.LimitPerUser(0)), 5)
	}},
	{"under load every level's limit and every key's order hold", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 4, Queue: 3})
		e := p.Executor.With(contextexec.WithLimit(3), pooltest.LimitPerUser(2), contextexec.WithOrderPerKey(pooltest.GetEndpoint))
		var all pooltest.Gauge
		var users [2]pooltest.Gauge
		fx.StartConcurrently(6, "a submitter", func(i int) {
			user, next := &users[i%2], 0
			ctx := pooltest.WithEndpoint(fx.ContextFor(fmt.Sprint("user", i%2)), fmt.Sprint(i))
			for n := range 50 {
				fx.SubmitDetached(ctx, e, all.Task(func() {
					fx.AssertAtMost(user.Add(1), 2, "one key's tasks at once")
					fx.AssertEqual(n, next, "the next task of an ordered key")
					next++
					runtime.Gosched()
					user.Add(-1)
				}))
			}
		})()
		p.AssertIdleStats(factory.Stats{Succeeded: 300})
		fx.AssertAtMost(all.Add(0), 3, "the partition's tasks at once")
	}},
	{"an ordered key's tasks run one at a time in the order accepted, beside other keys'", func(fx *pooltest.Fixture) {
		var events, expected pooltest.EventLog
		var running pooltest.Gauge
		p := fx.NewPool(4)
		e, alice := p.Executor.With(pooltest.OrderPerUser()), fx.ContextFor("alice")
		latch := fx.OccupyExecutor(alice, e, 1)
		var calls []*pooltest.AsyncCall
		for i, method := range pooltest.PooledMethods {
			calls = append(calls, fx.StartSubmit(alice, method, e, running.Task(func() { events.Add(method.Name) })))
			p.WaitUntilQueued(i + 1)
			expected.Add(method.Name)
		}
		fx.AssertErrorIs(fx.WaitForOutcome(fx.SubmitFuture(fx.ContextFor("bob"), e, pooltest.SucceedingTask)), nil, "another key's task")
		latch.Release()
		for _, c := range calls {
			c.AssertReturns(nil)
		}
		p.WaitUntilIdle()
		fx.AssertEqual(events.Drain(), expected.Drain(), "the order of starts")
		fx.AssertEqual(running.Add(0), 1, "the most that ran at once")
	}},
}
