package contextexec_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Keys whose tasks have finished retain no memory.
func TestMemoryAfterManyKeysAtScale(t *testing.T) {
	const keyCount = largeCount / 4 // each has three partitions
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		for name, queue := range map[string]int{"passing through": 1024, "all queued at once": keyCount} {
			fx.SetVariant(name)
			p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: queue})
			number := func(ctx context.Context) int { return ctx.Value(pooltest.Key("number")).(int) }
			e, latch := p.Executor.With(contextexec.WithLimitPerKey(number, 2), contextexec.WithOrderPerKey(number)), p.OccupyThreads(2)
			if queue < keyCount {
				latch.Release()
			}
			before := measureLiveHeap()
			for n := range keyCount {
				fx.RequireNoError(e.Go(context.WithValue(fx.Context, pooltest.Key("number"), n), pooltest.SucceedingTask), "Go")
			}
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: keyCount + 2})
			fx.AssertAtMost(measureLiveHeap()-before, heapTolerance, "bytes left on the heap")
			runtime.KeepAlive(e)
		}
	})
}

// A stream of ten million inputs holds memory that follows Max plus Queue.
func TestStreamMemoryAtScale(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p, before, next := fx.NewPoolWithConfig(factory.Config{Max: 4, Queue: 256}), measureLiveHeap(), 0
		for n, err := range p.Executor.Stream(fx.Context, pooltest.Sequence(10*largeCount), pooltest.ForEveryInput(pooltest.SucceedingTask)) {
			if n != next || err != nil {
				fx.Errorf("result %d: got %d, %v", next, n, err)
				return
			}
			next++
			if next%largeCount == 0 {
				fx.Progress.Add(1)
				fx.AssertAtMost(measureLiveHeap()-before, heapTolerance, "bytes on the heap")
			}
		}
		p.AssertIdleStats(factory.Stats{Succeeded: 10 * largeCount})
	})
}

// Recursion ten thousand deep completes.
func TestRecursionDepthAtScale(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		const depth = 10_000 / min(scaleDivisor, 5)
		for name, c := range map[string]struct {
			cfg       factory.Config
			partition contextexec.Option
		}{
			"one thread and no queue": {factory.Config{Max: 1, Queue: factory.NoQueue}, nil},
			"four threads":            {factory.Config{Max: 4}, nil},
			"a limit for each key":    {factory.Config{Max: 4}, pooltest.LimitPerUser(2)},
		} {
			fx.SetVariant(name)
			p := fx.NewPoolWithConfig(c.cfg)
			e := p.Executor.With(c.partition)
			methods := []pooltest.SubmitMethod{pooltest.ViaSubmit, pooltest.ViaGroup, pooltest.ViaCall, pooltest.ViaMap, pooltest.ViaStream}
			fx.ForEachMethod(methods, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(fx.RunTask(e, method.NestToDepth(e, depth, fx.CheckUser("alice"))), nil, "the outcome")
			})
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(len(methods) * (depth + 1))})
		}
	})
}

// One group traverses fifteen thousand entries with the default queue.
func TestGroupTraversalAtScale(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		traverseTree(fx, factory.Config{Max: 2}, 15_000)
	})
}

// A task that resubmits itself keeps nothing of layers that only cancel.
func TestResubmissionMemoryAtScale(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for _, name := range []string{"WithCancel", "WithTimeout", "WithoutCancel"} {
			fx.SetVariant(name)
			before := measureLiveHeap()
			resubmitAndWait(p, fx.ContextFor("alice"), largeCount/5, deriveFuncs[name], func(ctx context.Context, left int) {
				if left == 0 {
					fx.AssertAtMost(measureLiveHeap()-before, heapTolerance, "bytes on the heap in the last resubmission")
					fx.AssertUser(ctx, "alice")
				}
			})
		}
	})
}

// The memory of a burst of a million is given back while one long task runs.
func TestMemoryAfterBurstAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: largeCount})
		p.OccupyThreads(1)
		group := contextexec.NewGroup(fx.Context, p.Executor)
		for name, try := range map[string]pooltest.SubmitFunc{
			"Pool.TryGo": p.TryGo, "TryGo": p.Executor.TryGo, "a partition": p.Executor.With(pooltest.LimitPerUser(0)).TryGo, "a group": group.TryGo,
		} {
			fx.SetVariant(name)
			latch, before := p.OccupyThreads(1), measureLiveHeap()
			for range largeCount {
				fx.RequireNoError(try(fx.Context, pooltest.SucceedingTask), "TryGo")
			}
			latch.Release()
			time.Sleep(pooltest.Tick)
			fx.AssertEqual(p.Stats().Queued, 0, "Stats.Queued")
			fx.AssertAtMost(measureLiveHeap()-before, heapTolerance, "bytes left on the heap")
		}
		fx.AssertErrorIs(group.Wait(), nil, "Wait")
	})
}

// A future whose submitter is cancelled is aborted within 50 ms in or after a queue of
// a million, which is not scanned repeatedly.
func TestCancelledFutureRemovalAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: largeCount + 1})
		var contextCalls atomic.Int64
		liveCtx, latch := &hookedContext{fx.Context, func(string) { contextCalls.Add(1) }}, p.OccupyThreads(1)
		assertAborted := func(cancelCaller func()) {
			before := p.Stats().Aborted
			cancelCaller()
			time.Sleep(50 * time.Millisecond)
			fx.AssertEqual(p.Stats().Aborted, before+1, "tasks aborted")
		}
		submitCancellable := func() (cancelCaller func()) {
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask)
			return cancelCaller
		}
		var cancelMiddle func()
		for n := range largeCount {
			if n == largeCount/2 {
				cancelMiddle = submitCancellable()
			}
			fx.RequireNoError(pooltest.ErrorOf(p.Executor.TrySubmit(liveCtx, pooltest.WithZeroResult(pooltest.SucceedingTask))), "TrySubmit")
		}
		time.Sleep(pooltest.Tick)
		contextCalls.Store(0)
		fx.RunVariant("in the queue", func() { assertAborted(cancelMiddle) })
		fx.RunVariant("at its end", func() { assertAborted(submitCancellable()) })
		time.Sleep(10 * pooltest.Tick)
		fx.AssertAtMost(int(contextCalls.Load()), largeCount/10, "method calls on the other futures' context in ten seconds")
		latch.Release()
		p.WaitUntilIdle()
		p.OccupyThreads(1)
		fx.RunVariant("after it", func() { assertAborted(submitCancellable()) })
	})
}

// Three thousand hung tasks cost about ten times what three hundred do.
func TestHungTaskReportCostAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		allocated := func(tasks int) int {
			var reported atomic.Int64
			p := fx.NewPool(tasks, factory.WithHungThreshold(pooltest.Tick), factory.WithErrorHandler(func(context.Context, error) { reported.Add(1) }))
			var before, after runtime.MemStats
			for n := range tasks { // spread out, so that they do not all pass the threshold together
				p.SubmitTask(pooltest.SleepingTask(3 * pooltest.Tick))
				if n%(tasks/100) == 0 {
					time.Sleep(pooltest.Tick / 200)
				}
			}
			runtime.ReadMemStats(&before)
			time.Sleep(2 * pooltest.Tick)
			runtime.ReadMemStats(&after)
			fx.AssertEqual([]int{int(reported.Load()), p.Stats().Hung}, []int{tasks, tasks}, "reports and Stats.Hung")
			p.ShutdownAndWait()
			return int(after.TotalAlloc - before.TotalAlloc)
		}
		smallRunBytes := allocated(300)
		fx.AssertAtMost(allocated(3000), 20*smallRunBytes, "bytes allocated for the reports")
	})
}

// Recursive Maps over many trees keep pools of many sizes busy.
func TestRecursiveMapUtilizationAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, size := range []int{1, 3, 8, 16, 32} {
			if size > 8 && scaleDivisor > 1 {
				continue
			}
			for _, queue := range []int{factory.NoQueue, size, 0} {
				for _, t := range []pooltest.TaskTree{
					{Children: 2, Levels: 11}, {Children: 4, Levels: 5, InnerWork: true}, {Children: 12, Levels: 3},
					{Children: 40, Levels: 2, InnerWork: true}, {Children: 2, Levels: 15, Unbalanced: true},
				} {
					fx.AssertTreeUtilization(factory.Config{Max: size, Queue: queue}, 0, t)
				}
			}
		}
	})
}

// Large recursive fan-outs keep the threads busy.
func TestFanOutUtilizationAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 32, 1024} {
			assertFanOutUtilization(fx, factory.Config{Max: 16, Queue: queue}, 5000)
		}
	})
}

// Large recursions under a limit and large bursts keep the threads busy.
func TestLimitAndBurstUtilizationAtScale(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, cfg := range []factory.Config{{Max: 16, Queue: factory.NoQueue}, {Max: 16, Queue: 32}, {Max: 16}} {
			fx.AssertTreeUtilization(cfg, 8, pooltest.TaskTree{Children: 2, Levels: 10})
			fx.AssertTreeUtilization(cfg, 3, pooltest.TaskTree{Children: 8, Levels: 3, InnerWork: true})
			assertBurstUtilization(fx, cfg, 1200/min(scaleDivisor, 4))
		}
	})
}

const largeCount = 1_000_000 / scaleDivisor

// heapTolerance is the growth of the heap that counts as none. One pointer kept for each
// task or key would be more.
const heapTolerance = 300<<10 + largeCount/2

// measureLiveHeap returns the bytes that are reachable.
func measureLiveHeap() int {
	runtime.GC()
	runtime.GC() // which empties the standard library's pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}
