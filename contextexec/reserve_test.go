package contextexec_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Any account may fill Queue, and the reserve is another Queue for those with little waiting.
func TestReserveSizePerAccount(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, c := range []struct {
			max, queue int
			expected   []int // how many tasks each user in turn has accepted
		}{
			{2, 5, []int{5, 2, 1, 1, 1, 0}},
			{1, 3, []int{3, 1, 1, 1, 0}},
			{4, 2, []int{2, 1, 1, 0}},
			{2, factory.NoQueue, []int{0, 0}},
		} {
			fx.SetVariant(fmt.Sprintf("Max %d, Queue %d", c.max, c.queue))
			p := fx.NewPoolWithConfig(factory.Config{Max: c.max, Queue: c.queue})
			e, latch := p.Executor.With(pooltest.LimitPerUser(0)), p.OccupyThreads(c.max)
			var got []int
			for i := range c.expected {
				got = append(got, fx.SubmitUntilFull(fx.ContextFor(fmt.Sprint("user", i)), e.TryGo))
			}
			fx.AssertEqual(got, c.expected, "tasks accepted from each user")
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(c.max + 2*max(c.queue, 0)), Rejected: uint64(len(got))})
		}
	}, pooltest.Borrowed)
}

// The reserve is counted for the outermost key, or else the innermost limit, the group
// or the default partition.
func TestReserveAccountSelection(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		const share = 2
		p := fx.NewPoolWithConfig(factory.Config{Max: share, Queue: 5})
		addLimit := func(e *pooltest.Executor) *pooltest.Executor { return e.With(contextexec.WithLimit(9)) }
		newGroupSubmitFunc := func(e *pooltest.Executor) pooltest.SubmitFunc { return contextexec.NewGroup(fx.Context, e).TryGo }
		users, limited := p.Executor.With(pooltest.LimitPerUser(0)), addLimit(p.Executor)
		endpoints, usersInLimit, ordered := users.With(pooltest.LimitPerEndpoint(0)), limited.With(pooltest.LimitPerUser(0)), p.Executor.With(pooltest.OrderPerUser())
		alice, bob, oneGroup := fx.ContextFor("alice"), fx.ContextFor("bob"), newGroupSubmitFunc(p.Executor)
		for name, c := range map[string]struct {
			overloader, late pooltest.SubmitFunc // alice fills the queue through overloader
			ctx              context.Context
			expected         int
		}{
			"another key":                           {users.TryGo, users.TryGo, bob, share},
			"another ordered key":                   {ordered.TryGo, ordered.TryGo, bob, share},
			"another key inside a limit":            {usersInLimit.TryGo, usersInLimit.TryGo, bob, share},
			"another key inside the same key":       {endpoints.TryGo, endpoints.TryGo, pooltest.WithEndpoint(alice, "new"), 0},
			"a limit inside the same key":           {users.TryGo, addLimit(users).TryGo, alice, 0},
			"a group inside the same key":           {users.TryGo, newGroupSubmitFunc(users), alice, 0},
			"another limit":                         {limited.TryGo, addLimit(p.Executor).TryGo, alice, share},
			"another limit inside the same limit":   {addLimit(limited).TryGo, addLimit(limited).TryGo, alice, share},
			"another user of the same limit":        {limited.TryGo, limited.TryGo, bob, 0},
			"a group inside the same limit":         {limited.TryGo, newGroupSubmitFunc(limited), alice, 0},
			"another group":                         {newGroupSubmitFunc(p.Executor), newGroupSubmitFunc(p.Executor), alice, share},
			"another user of the same group":        {oneGroup, oneGroup, bob, 0},
			"a group beside the default partition":  {p.TryGo, newGroupSubmitFunc(p.Executor), alice, share},
			"a key beside the default partition":    {p.TryGo, users.TryGo, alice, share},
			"the default partition beside a group":  {newGroupSubmitFunc(p.Executor), p.TryGo, alice, share},
			"the default partition beside a key":    {users.TryGo, p.Executor.TryGo, alice, share},
			"another user of the default partition": {p.TryGo, p.Executor.TryGo, bob, 0},
		} {
			fx.SetVariant(name)
			latch := p.OccupyThreads(share)
			fx.AssertEqual([]int{fx.SubmitUntilFull(alice, c.overloader), fx.SubmitUntilFull(c.ctx, c.late)}, []int{5, c.expected}, "tasks accepted from the overloading tenant, and then from the new one")
			latch.Release()
			p.WaitUntilIdle()
		}
	}, pooltest.Borrowed)
}

// Every submit method may use the reserve.
func TestReserveWithEverySubmitMethod(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 20})
		e, latch := p.Executor.With(pooltest.LimitPerUser(0)), p.OccupyThreads(1)
		fx.AssertEqual(fx.SubmitUntilFull(fx.ContextFor("overloader"), e.TryGo), 20, "tasks accepted from the overloading tenant")
		var calls []*pooltest.AsyncCall
		fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) {
			calls = append(calls, fx.StartSubmit(fx.ContextFor(method.Name), method, e, pooltest.SucceedingTask))
			p.WaitUntilQueued(20 + len(calls))
		})
		latch.Release()
		for _, c := range calls {
			c.AssertReturns(nil)
		}
	}, pooltest.Borrowed)
}

// A task that a limit delays needs capacity, and one that can run at once needs none.
func TestQueueSlotNeededOnlyBehindLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachSerialOption(func(partition contextexec.Option) {
			for _, queue := range []int{factory.NoQueue, 3} {
				p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: queue})
				e := p.Executor.With(partition)
				latch := fx.OccupyExecutor(fx.Context, e, 1)
				fx.AssertEqual(fx.SubmitUntilFull(fx.Context, e.TryGo), max(queue, 0), "tasks accepted behind the limit")
				for range 2 {
					fx.RequireNoError(p.TryGo(fx.Context, latch.Task), "TryGo with a thread free")
				}
				latch.WaitForArrivals(2)
			}
		})
	}, pooltest.Borrowed)
}

// A submitter that waits for capacity blocks none that has capacity.
func TestReserveBesideBlockedSubmitter(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 2})
		e, latch := p.Executor.With(pooltest.LimitPerUser(0)), p.OccupyThreads(1)
		fx.AssertEqual(fx.SubmitUntilFull(fx.ContextFor("overloader"), e.TryGo), 2, "tasks accepted from the overloading tenant")
		overloader := fx.StartSubmit(fx.ContextFor("overloader"), pooltest.ViaGo, e, pooltest.SucceedingTask)
		p.WaitUntilBlocked(1)
		alice := fx.SubmitFuture(fx.ContextFor("alice"), e, fx.ForbiddenTask)
		fx.AssertErrorIs(e.TryGo(fx.ContextFor("bob"), pooltest.SucceedingTask), nil, "TryGo for the last queue slot in the reserve")
		carol := fx.StartSubmit(fx.ContextFor("carol"), pooltest.ViaGo, e, pooltest.SucceedingTask)
		p.WaitUntilBlocked(2)
		alice.Cancel()
		carol.AssertReturns(nil)
		overloader.AssertBlocked()
		latch.Release()
		overloader.AssertReturns(nil)
	}, pooltest.Borrowed)
}

// A submitter gets into the reserve as soon as enough of its waiting tasks have started.
func TestReserveAdmissionAfterQueuedTasksStart(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for name, partition := range map[string]contextexec.Option{"the default partition": nil, "a limit": contextexec.WithLimit(5)} {
			fx.SetVariant(name)
			p, started := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 3}), fx.NewLatch()
			e, others, latch := p.Executor.With(partition), p.Executor.With(pooltest.LimitPerUser(0)), p.OccupyThreads(1)
			fx.SubmitDetached(fx.Context, e, started.Task)
			for _, name := range []string{"alice", "bob", "carol"} {
				fx.SubmitDetached(fx.ContextFor(name), others, pooltest.SucceedingTask)
			}
			c := fx.StartSubmit(fx.Context, pooltest.ViaGo, e, pooltest.SucceedingTask)
			p.WaitUntilBlocked(1)
			latch.Release()
			started.WaitForArrivals(1)
			c.AssertReturns(nil)
		}
	}, pooltest.Borrowed)
}

// A submitter that waits for its limit blocks no other key.
func TestOtherKeysBesideBlockedSubmitter(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: factory.NoQueue})
		e := p.Executor.With(pooltest.LimitPerUser(1))
		held, other := fx.OccupyExecutor(fx.ContextFor("alice"), e, 1), p.OccupyThreads(1)
		alice := fx.StartSubmit(fx.ContextFor("alice"), pooltest.ViaGo, e, pooltest.SucceedingTask)
		p.WaitUntilBlocked(1)
		bob := fx.StartSubmit(fx.ContextFor("bob"), pooltest.ViaCall, e, pooltest.SucceedingTask)
		p.WaitUntilBlocked(2)
		other.Release()
		bob.AssertReturns(nil)
		fx.AssertErrorIs(e.TryGo(fx.ContextFor("carol"), pooltest.SucceedingTask), nil, "TryGo with a thread free")
		alice.AssertBlocked()
		held.Release()
		alice.AssertReturns(nil)
	}, pooltest.Borrowed)
}

// While three tenants keep the queue full, a fourth is accepted and waits for one task
// of each.
func TestReserveForNewTenantUnderOverload(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 30})
		e, latch := p.Executor.With(pooltest.LimitPerUser(0)), p.OccupyThreads(1)
		overloaders := []context.Context{fx.ContextFor("a"), fx.ContextFor("b"), fx.ContextFor("c")}
		for i := range 30 {
			fx.SubmitDetached(overloaders[i%3], e, events.Task("overloader"))
		}
		wait := fx.StartConcurrently(3, "an overloading tenant's Go", func(i int) { fx.SubmitDetached(overloaders[i], e, events.Task("overloader")) })
		p.WaitUntilBlocked(3)
		fx.RequireNoError(e.TryGo(fx.ContextFor("fourth"), events.Task("fourth")), "the fourth tenant's TryGo")
		latch.Release()
		wait()
		p.AssertIdleStats(factory.Stats{Succeeded: 35})
		fx.AssertAtMost(slices.Index(strings.Fields(events.Drain()), "fourth"), 3, "tasks that started before the fourth tenant's")
	}, pooltest.Borrowed)
}

func TestReserveForFourthTenant(t *testing.T) {
	for _, spec := range []string{"?max=512", "?max=32&queue=64"} {
		runSubtestOnPool(t, spec, spec, func(t *testing.T, pool *factory.Pool) {
			tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
			for _, tenant := range []string{"a", "b", "c"} {
				submitUntilFull(pooltest.WithUser(t.Context(), tenant), t, tenants)
			}
			assertNoError(t, tenants.TryGo(pooltest.WithUser(t.Context(), "d"), pooltest.SucceedingTask))
		})
	}
}

func TestReserveCapacityPerAccount(t *testing.T) {
	// Each list has the number of tasks that each successive account can submit.
	expectedCounts := map[string][]int{
		"?max=4&queue=8": {12, 4, 1, 1, 1, 1, 0},
		"?max=2&queue=8": {10, 2, 2, 1, 1, 1, 1, 0},
		"?max=8&queue=4": {12, 2, 1, 1, 0},
		"?max=4&queue=0": {4, 0},
	}
	for spec, expected := range expectedCounts {
		for _, account := range []string{"key", "limit"} {
			runSubtestOnPool(t, account+spec, spec, func(t *testing.T, pool *factory.Pool) {
				exec := contextexec.New(pool, pooltest.LimitPerUser(0))
				var counts []int
				for index := range expected {
					if account == "limit" {
						exec = contextexec.New(pool, contextexec.WithLimit(100))
					}
					counts = append(counts, submitUntilFull(pooltest.WithUser(t.Context(), strconv.Itoa(index)), t, exec))
				}
				assertEqual(t, "accepted counts", fmt.Sprint(counts), fmt.Sprint(expected))
			})
		}
	}
}

func TestReserveSecondHalfForGroupAndDefaultPartition(t *testing.T) {
	runOnPool(t, "?max=4&queue=8", func(t *testing.T, pool *factory.Pool) {
		ctx := t.Context()
		tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
		submitUntilFull(pooltest.WithUser(ctx, "a"), t, tenants)
		submitUntilFull(pooltest.WithUser(ctx, "b"), t, tenants)

		assertNoError(t, pool.TryGo(ctx, pooltest.SucceedingTask))
		assertErrorIs(t, pool.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
		group := contextexec.NewGroup(ctx, contextexec.New(pool))
		assertNoError(t, group.TryGo(ctx, pooltest.SucceedingTask))
		assertErrorIs(t, group.TryGo(ctx, pooltest.SucceedingTask), factory.ErrFull)
	})
}

func TestBlockedSubmittersBeyondQueueAndReserve(t *testing.T) {
	for _, spec := range []string{"?max=8&queue=16", "?max=8&queue=0"} {
		runSubtestOnPool(t, spec, spec, func(t *testing.T, pool *factory.Pool) {
			counts := countStartsPerTenant(t, pool, 300) // the mean is 10
			assertInRange(t, "lowest start count", slices.Min(counts), 2, 10)
		})
	}
}

func TestBlockedSubmitterWithBacklogBesideNewAccounts(t *testing.T) {
	runOnPool(t, "?max=2&queue=8", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(1))
		// The account's tasks stay queued behind its limit, so it may not use the reserve.
		backlogged := pooltest.WithUser(t.Context(), "backlogged")
		submitCopies(backlogged, t, tenants, 4, blockUntilCancelled)
		for index := range 40 {
			go func() {
				ctx := pooltest.WithUser(t.Context(), strconv.Itoa(index))
				for tenants.Run(ctx, newSleepingTask(10*time.Millisecond)) == nil {
				}
			}()
		}
		synctest.Sleep(time.Second)

		ctx, cancel := context.WithTimeout(backlogged, 10*time.Second)
		defer cancel()
		assertNoError(t, tenants.Go(ctx, pooltest.SucceedingTask))
	})
}
