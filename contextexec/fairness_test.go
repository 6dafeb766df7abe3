package contextexec_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// While three tenants overload the pool, a fourth is accepted and starts within one
// task's time for each busy partition.
func TestNewTenantLatencyUnderOverload(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, limit := range []int{0, 4} {
			fx.SetVariant(fmt.Sprint("a limit of ", limit))
			p := fx.NewPoolWithConfig(factory.Config{Max: 8, Queue: 64})
			e := p.Executor.With(pooltest.LimitPerUser(limit))
			overloadCtx, stop := pooltest.WithCancel(fx.Context)
			wait := fx.StartConcurrently(3, "an overloading tenant", func(i int) {
				ctx := context.WithValue(overloadCtx, pooltest.UserKey, fmt.Sprint("overloader", i))
				for ctx.Err() == nil && e.Go(ctx, pooltest.SleepingTask(pooltest.WorkUnit)) == nil {
				}
			})
			for range 20 {
				synctest.Sleep(pooltest.WorkUnit + pooltest.WorkUnit/3)
				fx.AssertTrue(p.Stats().Queued >= 64, "a full queue")
				start, started := time.Now(), make(chan struct{})
				fx.RequireNoError(e.TryGo(fx.ContextFor("fourth"), func(context.Context) error { close(started); return nil }), "the fourth tenant's TryGo")
				fx.Receive(started, "its task to start")
				fx.AssertElapsedAtMost(start, 3*pooltest.WorkUnit, "its start")
			}
			stop()
			wait()
		}
	})
}

// Partitions are scheduled round-robin for threads, and the default partition is one of
// them.
func TestRoundRobinAmongPartitions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(1)
		users, limited, ordered := p.Executor.With(pooltest.LimitPerUser(0)), p.Executor.With(contextexec.WithLimit(5)), p.Executor.With(pooltest.OrderPerUser())
		latch := p.OccupyThreads(1)
		for name, e := range map[string]*pooltest.Executor{"a": users, "c": limited, "d": ordered, "e": p.Executor} {
			for range 6 {
				fx.SubmitDetached(fx.ContextFor(name), e, events.Task(name))
			}
		}
		latch.Release()
		p.WaitUntilIdle()
		assertRoundRobin(fx, strings.Fields(events.Drain()), "a c d e", 6)
	}, pooltest.Borrowed)
}

// Round-robin applies at each level, so more keys inside a partition do not increase
// its share.
func TestRoundRobinPerLevel(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var users, endpoints pooltest.EventLog
		p := fx.NewPool(1)
		e, latch := p.Executor.With(pooltest.LimitPerUser(0), pooltest.LimitPerEndpoint(0)), p.OccupyThreads(1)
		for _, name := range []string{"x", "x", "y", "y", "z", "z"} {
			fx.SubmitDetached(pooltest.WithEndpoint(fx.ContextFor("a"), name), e, pooltest.RunInSequence(users.Task("a"), endpoints.Task(name)))
		}
		for range 6 {
			fx.SubmitDetached(fx.ContextFor("b"), e, users.Task("b"))
		}
		latch.Release()
		p.WaitUntilIdle()
		assertRoundRobin(fx, strings.Fields(users.Drain()), "a b", 6)
		assertRoundRobin(fx, strings.Fields(endpoints.Drain()), "x y z", 2)
	}, pooltest.Borrowed)
}

// The inputs of Map and Stream are scheduled round-robin with other partitions.
func TestRoundRobinWithMapAndStreamInputs(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			var events pooltest.EventLog
			p := fx.NewPool(1)
			e, latch := p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil)).With(pooltest.LimitPerUser(0)), p.OccupyThreads(1) // a propagator rules out batches
			c := fx.StartBatch(fx.ContextFor("a"), s, e, 5, pooltest.ForEveryInput(events.Task("a")))
			p.WaitUntilQueued(1)
			fx.SubmitDetached(fx.ContextFor("b"), e, events.Task("b"))
			latch.Release()
			c.AssertReturns(nil)
			p.WaitUntilIdle()
			fx.AssertAtMost(slices.Index(strings.Fields(events.Drain()), "b"), 1, "inputs that started before another partition's task")
		})
	}, pooltest.Borrowed)
}

// assertRoundRobin checks that starts consists of so many rounds, and that each
// partition has one start in each round.
func assertRoundRobin(fx *pooltest.Fixture, starts []string, partitions string, rounds int) {
	names := strings.Fields(partitions)
	fx.AssertEqual(len(starts), rounds*len(names), "starts")
	for round := range slices.Chunk(starts, len(names)) {
		if !slices.Equal(slices.Sorted(slices.Values(round)), names) {
			fx.Errorf("got the starts %v, expected one of each of %v in every round", starts, names)
			return
		}
	}
}

func TestFairnessShortQueriesBesideLongExports(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(4))
		// The durations average 2 s and vary: if all eight exports ended together, no
		// permit would be free for 2 s under any order.
		random := rand.New(rand.NewPCG(7, 11))
		for index := range 320 {
			duration := time.Second + time.Duration(random.Int64N(int64(2*time.Second)))
			submitCopies(pooltest.WithUser(t.Context(), strconv.Itoa(index%2)), t, tenants, 1, newSleepingTask(duration))
		}

		const queryCount = 1240
		var successCount atomic.Int64
		var clients sync.WaitGroup
		for range queryCount {
			time.Sleep(50 * time.Millisecond)
			clients.Go(func() {
				ctx, cancel := context.WithTimeout(pooltest.WithUser(t.Context(), "queries"), time.Second)
				defer cancel()
				if tenants.Run(ctx, newSleepingTask(5*time.Millisecond)) == nil {
					successCount.Add(1)
				}
			})
		}
		clients.Wait()
		assertInRange(t, "successful queries", successCount.Load(), queryCount*95/100+1, queryCount)
	})
}

func TestFairnessRunTimeWithUnequalTaskDurations(t *testing.T) {
	for _, spec := range []string{"?max=1", "?max=3", "?max=8"} {
		runSubtestOnPool(t, spec, spec, func(t *testing.T, pool *factory.Pool) {
			tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
			shares := measureRunTimeShares(t, pool, 20*time.Second,
				tenantLoad{tenants, "short", 10 * time.Millisecond},
				tenantLoad{tenants, "long", time.Second})
			assertShare(t, "the short tasks", shares[0], 0.5)
			assertShare(t, "the long tasks", shares[1], 0.5)
		})
	}
}

// countStartsPerTenant has each tenant call Go in a loop, and returns how many of its
// tasks started in the 30 s after the first second.
func countStartsPerTenant(t *testing.T, pool *factory.Pool, tenantCount int) []int {
	tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
	counts := make([]int, tenantCount)
	var mutex sync.Mutex
	// Otherwise the first tenant could take every permit, and would repay that for a minute.
	resume, err := pool.Pause(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for index := range tenantCount {
		task := func(ctx context.Context) error {
			mutex.Lock()
			counts[index]++
			mutex.Unlock()
			return sleepOrCancel(ctx, 80*time.Millisecond)
		}
		go func() {
			ctx := pooltest.WithUser(t.Context(), strconv.Itoa(index))
			for tenants.Go(ctx, task) == nil {
			}
		}()
	}
	synctest.Wait()
	resume()
	synctest.Sleep(time.Second)
	mutex.Lock()
	clear(counts)
	mutex.Unlock()
	synctest.Sleep(30 * time.Second)
	mutex.Lock()
	defer mutex.Unlock()
	return slices.Clone(counts)
}

func TestFairnessAmongThousandSubmittingTenants(t *testing.T) {
	runOnPool(t, "?max=16", func(t *testing.T, pool *factory.Pool) {
		// The mean is 6. A tenant that filled the queue first is ready in every round,
		// while others may be blocked, so it can start up to twice as many.
		counts := countStartsPerTenant(t, pool, 1000)
		assertInRange(t, "lowest start count", slices.Min(counts), 3, 6)
		assertInRange(t, "highest start count", slices.Max(counts), 6, 13)
	})
}

func TestFairnessWithUnequalStartedCounts(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
		first, second := pooltest.WithUser(t.Context(), "a"), pooltest.WithUser(t.Context(), "b")
		submitCopies(first, t, tenants, 3, blockUntilCancelled)
		submitCopies(first, t, tenants, 1, newSleepingTask(time.Second))
		synctest.Wait()

		var starts startLog
		submitCopies(first, t, tenants, 3, starts.newTask("a"))
		submitCopies(second, t, tenants, 5, starts.newTask("b"))
		synctest.Sleep(2 * time.Second)
		assertEqual(t, "start order", starts.String(), "bbbbbaaa")
	})
}

func TestFairnessTieBreakByReadyOrder(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
		assertNoError(t, pool.Go(t.Context(), newSleepingTask(time.Second)))
		synctest.Wait()
		var starts startLog
		for tenant := range strings.SplitSeq("dbeagcf", "") {
			submitCopies(pooltest.WithUser(t.Context(), tenant), t, tenants, 1, starts.newTask(tenant))
		}
		assertNoError(t, pool.Wait(t.Context()))
		assertEqual(t, "start order", starts.String(), "dbeagcf")
	})
}

func TestFairnessAfterIdleTime(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		busy := contextexec.New(pool, contextexec.WithLimit(1))
		idle := contextexec.New(pool, contextexec.WithLimit(1))
		task := newSleepingTask(100 * time.Millisecond)
		assertNoError(t, idle.Run(t.Context(), task))
		submitCopies(t.Context(), t, busy, 500, task)
		synctest.Sleep(30 * time.Second)

		shares := measureRunTimeShares(t, pool, 10*time.Second, tenantLoad{idle, "", 100 * time.Millisecond})
		assertShare(t, "the partition that was idle", shares[0], 0.5)
	})
}

func TestFairnessBackloggedKeyBesideIntermittentKeys(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
		// Each of these keys becomes idle after every task.
		for index := range 9 {
			go func() {
				ctx := pooltest.WithUser(t.Context(), strconv.Itoa(index))
				for tenants.Run(ctx, newSleepingTask(20*time.Millisecond)) == nil {
				}
			}()
		}
		shares := measureRunTimeShares(t, pool, 10*time.Second, tenantLoad{tenants, "backlogged", 20 * time.Millisecond})
		assertInRange(t, "share of the backlogged key among ten", shares[0], 0.06, 0.2)
	})
}

func TestFairnessBetweenKeyedLevelAndDirectTasks(t *testing.T) {
	parents := map[string]contextexec.Option{"in the pool": nil, "in a partition": contextexec.WithLimit(6)}
	for name, option := range parents {
		runSubtestOnPool(t, name, "?max=6", func(t *testing.T, pool *factory.Pool) {
			parent := contextexec.New(pool, option)
			keyed := parent.With(pooltest.LimitPerUser(0))
			loads := []tenantLoad{
				{parent, "", 20 * time.Millisecond},
				{parent.With(contextexec.WithLimit(6)), "", 300 * time.Millisecond},
			}
			for index := range 10 {
				loads = append(loads, tenantLoad{keyed, strconv.Itoa(index), 50 * time.Millisecond})
			}
			shares := measureRunTimeShares(t, pool, 10*time.Second, loads...)
			assertShare(t, "the direct tasks", shares[0], 1.0/3)
			assertShare(t, "the limited partition", shares[1], 1.0/3)
			for _, share := range shares[2:] {
				assertInRange(t, "share of one key", share, 0.8/30, 1.2/30)
			}
		})
	}
}

func TestFairnessAmongOrderedKeys(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		var loads []tenantLoad
		for index := range 5 {
			loads = append(loads, tenantLoad{ordered, strconv.Itoa(index), 50 * time.Millisecond})
		}
		for _, share := range measureRunTimeShares(t, pool, 10*time.Second, loads...) {
			assertShare(t, "one ordered key", share, 0.2)
		}
	})
}
