package contextexec_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// At most n tasks of a limited partition run at once, however they are submitted.
func TestLimitWithEverySubmitMethod(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(2, func(limit contextexec.Option) {
			p, next := fx.NewPool(4), fx.NewLatch()
			e, alice := p.Executor.With(limit), fx.ContextFor("alice")
			first := fx.OccupyExecutor(alice, e, 2)
			var running pooltest.Gauge
			var calls []*pooltest.AsyncCall
			for _, method := range pooltest.PooledMethods {
				calls = append(calls, fx.StartSubmit(alice, method, e, running.Task(next.Block)))
			}
			p.WaitUntilQueued(len(pooltest.PooledMethods))
			next.AssertNoArrival("no third task to start")
			first.Release()
			next.WaitForArrivals(2)
			next.AssertNoArrival("no third task to start")
			next.Release()
			for _, c := range calls {
				c.AssertReturns(nil)
			}
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(2 + len(pooltest.PooledMethods))})
			fx.AssertEqual(running.Add(0), 2, "the most that ran at once")
		})
	}, pooltest.Borrowed)
}

// A limit covers the inputs of Map and Stream.
func TestLimitOnMapAndStreamInputs(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		e := fx.NewPool(4).Executor.With(contextexec.WithLimit(2))
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			latch := fx.NewLatch()
			c := fx.StartBatch(fx.Context, s, e, 20, pooltest.ForEveryInput(latch.Task))
			latch.WaitForArrivals(2)
			latch.AssertNoArrival("no third input to start")
			latch.Release()
			c.AssertReturns(nil)
		})
	}, pooltest.Borrowed)
}

// A limit covers the partitions inside it, and theirs hold too.
func TestLimitWithNestedPartitions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(6), fx.NewLatch()
		outer := p.Executor.With(contextexec.WithLimit(3))
		inner, ordered := outer.With(contextexec.WithLimit(1)), outer.With(pooltest.OrderPerUser())
		first := fx.OccupyExecutor(fx.Context, inner, 1)
		fx.SubmitDetached(fx.Context, inner, latch.Task)
		latch.AssertNoArrival("the inner limit to hold while the outer has a permit")
		fx.OccupyExecutor(fx.Context, outer, 1)
		second := fx.OccupyExecutor(fx.ContextFor("alice"), ordered, 1)
		fx.SubmitDetached(fx.ContextFor("bob"), ordered, latch.Task)
		latch.AssertNoArrival("the outer limit to hold for a new key inside it")
		second.Release()
		fx.AssertUser(latch.WaitForArrivals(1), "bob")
		first.Release()
		fx.AssertUser(latch.WaitForArrivals(1), "")
	}, pooltest.Borrowed)
}

// A level inside a key is separate for each key.
func TestLimitInsideEachKey(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for name, inner := range map[string]contextexec.Option{"a limit": contextexec.WithLimit(1), "a key": pooltest.LimitPerEndpoint(1)} {
			fx.SetVariant(name)
			e := fx.NewPool(3).Executor.With(pooltest.LimitPerUser(0), inner)
			fx.OccupyExecutor(fx.ContextFor("alice"), e, 1)
			latch := fx.OccupyExecutor(fx.ContextFor("bob"), e, 1)
			fx.SubmitDetached(fx.ContextFor("alice"), e, latch.Task)
			latch.AssertNoArrival("the inner limit to hold within a key")
		}
	}, pooltest.Borrowed)
}

// A task that a limit delays takes no thread.
func TestLimitBacklogThreadUsage(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			p := fx.NewPool(3)
			e := p.Executor.With(partition)
			fx.OccupyExecutor(fx.Context, e, 1)
			for range 10 {
				fx.SubmitDetached(fx.Context, e, pooltest.SucceedingTask)
			}
			fx.WaitForQuiescence()
			s := p.Stats()
			fx.AssertEqual([]int{s.Threads, s.Running, s.Queued}, []int{1, 1, 10}, "Threads, Running and Queued")
			p.OccupyThreads(2)
		})
	}, pooltest.Borrowed)
}

// No thread idles while a task may run.
func TestThreadUtilizationUnderLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(4)
		e, next := p.Executor.With(contextexec.WithLimit(4), pooltest.LimitPerUser(1)), fx.NewLatch()
		first := fx.OccupyExecutor(fx.ContextFor("alice"), e, 1)
		for range 5 {
			fx.SubmitDetached(fx.ContextFor("alice"), e, next.Task)
		}
		plain := p.OccupyThreads(3)
		for _, name := range []string{"bob", "carol", "dave"} {
			fx.SubmitDetached(fx.ContextFor(name), e, next.Task)
		}
		plain.Release()
		next.WaitForArrivals(3)
		first.Release()
		fx.AssertUser(next.WaitForArrivals(1), "alice")
	}, pooltest.Borrowed)
}

// With keeps an executor's settings and partitions and does not modify it.
func TestSettingsAndPartitionsAfterWith(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(3)
		base := contextexec.New(p.Pool, contextexec.WithLimit(1), contextexec.WithTimeout(time.Hour),
			contextexec.WithOnlyValues(pooltest.UserKey), contextexec.WithPropagators(events.Propagator("a")))
		b, c := base.With(contextexec.WithPropagators(events.Propagator("b"))), base.With(nil, contextexec.WithPropagators(events.Propagator("c")))
		for e, expected := range map[*pooltest.Executor]string{base: "+a -a", b: "+a +b -b -a", c: "+a +c -c -a", base.With(): "+a -a"} {
			fx.RunTaskVia(pooltest.WithEndpoint(fx.ContextFor("alice"), "unlisted"), pooltest.ViaCall, e, func(ctx context.Context) error {
				_, timed := ctx.Deadline()
				fx.AssertEqual([]any{pooltest.GetUser(ctx), pooltest.GetEndpoint(ctx), timed}, []any{"alice", "", true}, "a listed value, an unlisted one and the timeout")
				return nil
			})
			fx.AssertEqual(events.Drain(), expected, "steps")
		}
		latch := fx.OccupyExecutor(fx.Context, b, 1)
		fx.SubmitDetached(fx.Context, c, latch.Task)
		latch.AssertNoArrival("two views of one executor to share its limit")
		fx.OccupyExecutor(fx.Context, contextexec.New(p.Pool, contextexec.WithLimit(1)), 1)
	}, pooltest.Borrowed)
}

// A bad limit or a nil key function is an error that names the option.
func TestLimitOptionsWithInvalidArguments(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for substring, options := range map[string][]contextexec.Option{
			"WithLimit":       {contextexec.WithLimit(0), contextexec.WithLimit(-1)},
			"WithLimitPerKey": {pooltest.LimitPerUser(-1), contextexec.WithLimitPerKey[int](nil, 1)},
			"WithOrderPerKey": {contextexec.WithOrderPerKey[int](nil)},
		} {
			for _, option := range options {
				for _, e := range []*pooltest.Executor{contextexec.New(p.Pool, option), p.Executor.With(option).With(pooltest.LimitPerUser(1))} {
					fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
						fx.AssertErrorContains(method.Submit(fx.Context, e, fx.ForbiddenTask), substring, "submitting")
					})
					fx.AssertEqual(e.Stats(), contextexec.Stats{}, "Stats")
				}
			}
		}
		fx.AssertErrorContains((*pooltest.Executor)(nil).With(pooltest.LimitPerUser(1)).Go(fx.Context, fx.ForbiddenTask), "nil executor", "With on a nil executor")
		fx.AssertErrorContains(contextexec.New(nil, pooltest.LimitPerUser(1)).With(pooltest.OrderPerUser()).Go(fx.Context, fx.ForbiddenTask), "nil pool", "partitions on a nil pool")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "a task of the executor that With was called on")
	}, pooltest.Borrowed)
}

func TestKeyThroughputWithManyBlockedKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exec := contextexec.New(openPool(t, "?max=400&queue=0"), contextexec.WithLimitPerKey(getTenant, 1))
		release := make(chan struct{})
		for i := range 300 {
			ctx := newUserContext(fmt.Sprint(i))
			assertNoError(t, exec.Go(ctx, blockUntilClosed(release)))
			go func() { assertNoError(t, exec.Go(ctx, pooltest.SucceedingTask)) }()
		}
		synctest.Wait()
		start := time.Now()
		for range 101 {
			assertNoError(t, exec.Go(newUserContext("ann"), func(context.Context) error { time.Sleep(time.Millisecond); return nil }))
		}
		if took := time.Since(start); took != 100*time.Millisecond {
			t.Errorf("100 tasks of a millisecond took %v", took)
		}
		close(release)
		time.Sleep(time.Minute)
	})
}
