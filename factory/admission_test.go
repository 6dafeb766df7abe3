package factory_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Exactly Max plus Queue tasks can be unfinished.
func TestCapacityOfMaxPlusQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 1, 5, 300} {
			fx.SetVariant(fmt.Sprint("Queue ", queue))
			p, latch, capacity := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: queue}), fx.NewLatch(), 2+max(queue, 0)
			for range capacity {
				fx.RequireNoError(p.TryGo(fx.Context, func(context.Context) error { <-latch.Released.Done(); return nil }), "TryGo with free capacity")
			}
			fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "Pool.TryGo")
			fx.AssertErrorIs(p.Executor.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "ContextExecutor.TryGo")
			fx.AssertErrorIs(pooltest.ErrorOf(p.Executor.TrySubmit(fx.Context, pooltest.WithZeroResult(fx.ForbiddenTask))), factory.ErrFull, "TrySubmit")
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: uint64(capacity), Rejected: 3})
		}
	}, pooltest.Borrowed)
}

// Blocked submitters are accepted as capacity becomes free.
func TestBlockedSubmittersWhenCapacityFrees(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		latch := p.OccupyThreads(1)
		var calls []*pooltest.AsyncCall
		for _, submit := range []func(context.Context, factory.Task) error{p.Go, p.Executor.Go, p.Go} {
			calls = append(calls, fx.StartCall("Go on a full pool", func() error { return submit(fx.Context, pooltest.SucceedingTask) }).AssertBlocked())
		}
		latch.Release()
		for _, c := range calls {
			c.AssertReturns(nil)
		}
		p.AssertIdleStats(factory.Stats{Succeeded: 4})
	}, pooltest.Borrowed)
}

// A freed queue slot is reassigned while its thread stays busy.
func TestBlockedSubmitterWhenQueueSlotFrees(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		first, second := p.OccupyThreads(1), fx.NewLatch()
		p.SubmitTask(second.Task)
		c := fx.StartCall("Go on a full pool", func() error { return p.Go(fx.Context, pooltest.SucceedingTask) }).AssertBlocked()
		first.Release()
		c.AssertReturns(nil)
	}, pooltest.Borrowed)
}

// A blocked submit returns its context's error.
func TestBlockedSubmitterWithCancelledContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		latch := p.OccupyThreads(1)
		blocking := append([]pooltest.SubmitMethod{p.ViaPoolGo()}, pooltest.BlockingMethods...)
		fx.ForEachMethod(blocking, func(method pooltest.SubmitMethod) {
			ctx, cancel := context.WithCancel(fx.Context)
			c := fx.StartCall("a submit to a full pool", func() error { return method.Submit(ctx, p.Executor, fx.ForbiddenTask) }).AssertBlocked()
			cancel()
			c.AssertReturns(context.Canceled)
		})
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Rejected: uint64(len(blocking))})
	}, pooltest.Borrowed)
}

// A submit cancelled as capacity becomes free has one result.
func TestSubmitCancellationRacingFreeCapacity(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		for range 30 {
			latch := p.OccupyThreads(1)
			ctx, cancel := pooltest.WithCancel(fx.Context)
			var ran atomic.Bool
			c := fx.StartCall("Go", func() error { return p.Go(ctx, func(context.Context) error { ran.Store(true); return nil }) })
			runtime.Gosched()
			latch.Release()
			cancel()
			accepted := c.WaitForResult() == nil
			p.WaitUntilIdle()
			fx.AssertEqual(ran.Load(), accepted, "whether the task ran, against whether Go returned nil")
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A queue slot is free as soon as its future is done.
func TestCapacityAfterFutureCompletes(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		for range 100 {
			var started, release atomic.Bool
			f := fx.SubmitFuture(fx.Context, p.Executor, func(context.Context) error {
				started.Store(true)
				spinUntil(release.Load)
				return nil
			})
			// Waking these keeps the thread busy just after the future is done.
			wait := fx.StartConcurrently(3, "a wait", func(int) { <-f.Done() })
			spinUntil(started.Load)
			release.Store(true)
			if !spinUntil(func() bool { return f.State() == contextexec.Done }) {
				wait()
			}
			fx.AssertErrorIs(p.TryGo(fx.Context, pooltest.SucceedingTask), nil, "TryGo straight after the last future was done")
			wait()
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// Tasks are dequeued in the order accepted.
func TestQueueOrderOfAcceptedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, next := fx.NewPool(1), 0
		latch := p.OccupyThreads(1)
		for i := range 300 {
			submit := []func(context.Context, factory.Task) error{p.Go, p.Executor.Go, p.TryGo}[i%3]
			fx.RequireNoError(submit(fx.Context, func(context.Context) error {
				fx.AssertEqual(i, next, "the next task's number")
				next++
				return nil
			}), "submitting")
		}
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 301})
	}, pooltest.Borrowed)
}

// Wait returns when idle and does not close the pool.
func TestPoolStateAfterWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		p.WaitUntilIdle()
		for round := range uint64(2) {
			latch := p.OccupyThreads(2)
			p.SubmitTask(pooltest.SucceedingTask)
			fx.AssertErrorIs(p.Wait(pooltest.NewCancelledContext(fx.Context)), context.Canceled, "Wait with an ended context")
			c := fx.StartCall("Wait", func() error { return p.Wait(fx.Context) }).AssertBlocked()
			latch.Release()
			c.AssertReturns(nil)
			fx.AssertEqual(p.Stats().Succeeded, 3*(round+1), "tasks finished when Wait returned")
		}
	}, pooltest.Borrowed)
}

// spinUntil sees a change sooner than a goroutine that has to be woken. It reports
// false if none comes in a short while.
func spinUntil(reached func() bool) bool {
	for i := range 2000 {
		if reached() {
			return true
		}
		if i%200 == 0 {
			runtime.Gosched()
		}
	}
	return false
}
