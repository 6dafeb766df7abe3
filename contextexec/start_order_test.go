package contextexec_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// startMap calls exec.Map on a new goroutine, and returns when that is blocked.
func startMap(t *testing.T, exec *contextexec.ContextExecutor, inputCount int, task factory.Task) {
	go func() {
		if _, err := exec.Map(t.Context(), make([]int, inputCount), pooltest.ForEveryInput(task)); t.Context().Err() == nil {
			assertNoError(t, err)
		}
	}()
	synctest.Wait()
}

func TestStartOrderAcrossSubmitMethods(t *testing.T) {
	for name, option := range map[string]contextexec.Option{"default partition": nil, "limit": contextexec.WithLimit(1)} {
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, option)
			submitCopies(t.Context(), t, exec, 1, newSleepingTask(time.Second))
			var starts startLog
			var expected strings.Builder
			for name, await := range awaitMethods {
				submitCopies(t.Context(), t, exec, 1, starts.newTask("Go "))
				go func() { assertNoError(t, await(t.Context(), exec, starts.newTask(name+" "))) }()
				synctest.Wait()
				expected.WriteString("Go " + name + " ")
			}
			synctest.Sleep(2 * time.Second)
			assertEqual(t, "start order", starts.String(), expected.String())
		})
	}
}

func TestStartOrderOfJobAfterMaxTasks(t *testing.T) {
	runOnPool(t, "?max=3", func(t *testing.T, pool *factory.Pool) {
		// The limit serializes the tasks, so that their order is observable.
		exec := contextexec.New(pool, contextexec.WithLimit(1))
		submitCopies(t.Context(), t, exec, 1, newSleepingTask(time.Second))
		var starts startLog
		startMap(t, exec, 8, starts.newTask("a"))
		startMap(t, exec, 5, starts.newTask("b"))
		submitCopies(t.Context(), t, exec, 1, starts.newTask("c"))
		synctest.Sleep(2 * time.Second)
		assertEqual(t, "start order", starts.String(), "aaabbbcaaabbaa")
	})
}

func TestStartOrderShortTaskBesideLongNestedMap(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
			_, err := exec.Map(ctx, make([]int, 2000), pooltest.ForEveryInput(newSleepingTask(20*time.Millisecond)))
			return err
		})
		synctest.Sleep(210 * time.Millisecond)
		start := time.Now()
		assertNoError(t, exec.Run(t.Context(), pooltest.SucceedingTask))
		assertInRange(t, "queue time", time.Since(start), 0, 60*time.Millisecond)
	})
}

func TestStartOrderOfOrderedKeyWithJobsAndInnerLevels(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		ctx := t.Context()
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		innerLimit := ordered.With(contextexec.WithLimit(2))
		innerKeys := ordered.With(contextexec.WithLimitPerKey(func(context.Context) int { return 0 }, 1))
		submitCopies(ctx, t, ordered, 1, newSleepingTask(time.Second))

		var starts startLog
		group := contextexec.NewGroup(ctx, ordered)
		for range 3 {
			assertNoError(t, group.Go(ctx, starts.newTask("g")))
			submitCopies(ctx, t, innerLimit, 3, starts.newTask("l"))
			assertNoError(t, group.Go(ctx, starts.newTask("g")))
			submitCopies(ctx, t, innerKeys, 2, starts.newTask("k"))
			submitCopies(ctx, t, ordered, 1, starts.newTask("d"))
		}
		assertNoError(t, group.Wait())
		assertNoError(t, pool.Wait(ctx))
		assertEqual(t, "start order", starts.String(), strings.Repeat("glllgkkd", 3))
	})
}

func TestStartOrderOfOrderedKeyWithMapLongerThanMax(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		submitCopies(t.Context(), t, ordered, 1, newSleepingTask(time.Second))
		var starts startLog
		startMap(t, ordered, 7, starts.newTask("m"))
		submitCopies(t.Context(), t, ordered, 1, starts.newTask("g"))
		synctest.Sleep(2 * time.Second)
		assertEqual(t, "start order", starts.String(), "mmmmmmmg")
	})
}

// Within a partition tasks start in the order accepted, a group's too.
func TestStartOrderWithinPartition(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(3, func(limit contextexec.Option) {
			var events, expected pooltest.EventLog
			p := fx.NewPool(30) // the group has no more tasks than Max, so it does not move to the back
			p.OccupyThreads(29)
			e, latch := p.Executor.With(limit), p.OccupyThreads(1)
			group := contextexec.NewGroup(fx.Context, e)
			submit := func(ctx context.Context, task factory.Task) error {
				return pooltest.ErrorOf(e.Submit(ctx, pooltest.WithZeroResult(task)))
			}
			for i := range 60 {
				add := []func(context.Context, factory.Task) error{group.Go, group.TryGo, group.Go, e.Go, e.TryGo, submit}[i%6]
				fx.RequireNoError(add(fx.Context, events.Task(fmt.Sprint(i))), "submitting")
				expected.Add(fmt.Sprint(i))
			}
			latch.Release()
			fx.WaitUntil("the tasks to finish", func() bool { return p.Stats().Succeeded == 61 })
			fx.AssertErrorIs(group.Wait(), nil, "Wait")
			fx.AssertEqual(events.Drain(), expected.Drain(), "the order of starts")
		})
	}, pooltest.Borrowed)
}

// In the default partition later work overtakes only what a group has beyond Max
// waiting tasks.
func TestStartOrderOfGroupBeyondMax(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		assertLaterTasksStartAfterMax(fx, func(p pooltest.Pool, fn func(context.Context, int) (int, error)) *pooltest.AsyncCall {
			group := contextexec.NewGroup(fx.Context, p.Executor)
			for n := range 6 {
				fx.RequireNoError(group.Go(fx.Context, func(ctx context.Context) error { return pooltest.ErrorOf(fn(ctx, n)) }), "Group.Go")
			}
			return fx.StartCall("Wait", group.Wait)
		})
	}, pooltest.Borrowed)
}

// In the default partition later work overtakes only what Map and Stream have beyond
// Max waiting inputs.
func TestStartOrderOfMapAndStreamBeyondMax(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			assertLaterTasksStartAfterMax(fx, func(p pooltest.Pool, fn func(context.Context, int) (int, error)) *pooltest.AsyncCall {
				c := fx.StartBatch(fx.Context, s, p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil)), 6, fn) // a propagator rules out batches
				p.WaitUntilQueued(3)
				fx.WaitForQuiescence()
				return c
			})
		})
	}, pooltest.Borrowed)
}

// Small groups in the default partition are not scheduled round-robin.
func TestStartOrderOfSmallGroups(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(3)
		p.OccupyThreads(2)
		latch := p.OccupyThreads(1)
		var waits []*pooltest.AsyncCall
		for _, name := range []string{"a", "b"} {
			group := contextexec.NewGroup(fx.Context, p.Executor)
			for range 3 {
				fx.RequireNoError(group.Go(fx.Context, events.Task(name)), "Group.Go")
			}
			waits = append(waits, fx.StartCall("Wait", group.Wait))
		}
		latch.Release()
		for _, c := range waits {
			c.AssertReturns(nil)
		}
		fx.AssertEqual(events.Drain(), "a a a b b b", "the order of starts")
	}, pooltest.Borrowed)
}

// assertLaterTasksStartAfterMax has submit queue fn for six inputs between other users'
// tasks, on a pool with a Max of 2. One thread then runs them all, which shows their
// order.
func assertLaterTasksStartAfterMax(fx *pooltest.Fixture, submit func(p pooltest.Pool, fn func(context.Context, int) (int, error)) *pooltest.AsyncCall) {
	var events pooltest.EventLog
	p := fx.NewPool(2)
	p.OccupyThreads(1)
	latch := p.OccupyThreads(1)
	p.SubmitTask(events.Task("earlier"))
	c := submit(p, func(ctx context.Context, n int) (int, error) { return n, events.Task(fmt.Sprint(n))(ctx) })
	p.SubmitTask(events.Task("later"))
	fx.SubmitDetached(fx.Context, p.Executor, events.Task("last"))
	latch.Release()
	c.AssertReturns(nil)
	fx.AssertEqual(events.Drain(), "earlier 0 1 later last 2 3 4 5", "the order of starts")
}
