package contextexec_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Under an ordered key the inputs of Map and Stream run one at a time in order.
func TestOrderedKeyWithMapAndStreamInputs(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		e := fx.NewPool(4).Executor.With(pooltest.OrderPerUser())
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			// A slow input among fast ones makes the pool requeue the remainder of a batch.
			count, pause := checkInputOrder(fx), pooltest.SleepingTask(2*time.Millisecond)
			fx.StartBatch(fx.Context, s, e, 1500, func(ctx context.Context, n int) (int, error) {
				if n%300 == 299 {
					_ = pause(ctx)
				}
				return count(ctx, n)
			}).AssertReturns(nil)
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// An ordered key keeps its order across the partitions inside it.
func TestOrderedKeyAcrossNestedPartitions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(3)
		ordered := p.Executor.With(pooltest.OrderPerUser())
		inner, latch := ordered.With(pooltest.LimitPerEndpoint(0)), fx.OccupyExecutor(fx.Context, ordered, 1)
		for i, e := range []*pooltest.Executor{inner, inner, inner, ordered, inner, ordered, inner} {
			fx.SubmitDetached(pooltest.WithEndpoint(fx.Context, fmt.Sprint(i/3)), e, events.Task(fmt.Sprint(i)))
		}
		latch.Release()
		p.WaitUntilIdle()
		fx.AssertEqual(events.Drain(), "0 1 2 3 4 5 6", "the order of starts")
	}, pooltest.Borrowed)
}

// An ordered key's next task waits for the restores and the error handler.
func TestOrderedKeyDuringRestoresAndHandler(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		restoring, handling, next := fx.NewLatch(), fx.NewLatch(), fx.NewLatch()
		p := fx.NewPool(3, factory.WithErrorHandler(func(context.Context, error) { handling.Block() }))
		e := p.Executor.With(pooltest.OrderPerUser())
		fx.SubmitDetached(fx.Context, e.With(contextexec.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { restoring.Block(); return nil }))), pooltest.FailingTask)
		fx.SubmitDetached(fx.Context, e, next.Task)
		for _, step := range []*pooltest.Latch{restoring, handling} {
			step.WaitForArrivals(1)
			next.AssertNoArrival("the next task to wait")
			step.Release()
		}
		next.WaitForArrivals(1)
	}, pooltest.Borrowed)
}

// A task that fails, panics or is cancelled does not stop its key.
func TestOrderedKeyAfterFailurePanicOrCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p, latch := fx.NewPool(2), fx.NewLatch()
		e := p.Executor.With(pooltest.OrderPerUser())
		running := fx.SubmitFuture(fx.Context, e, latch.Then(context.Cause))
		latch.WaitForArrivals(1)
		callerContext, cancelCaller := pooltest.WithCancel(fx.Context)
		cancelled := fx.SubmitFuture(fx.Context, e, fx.ForbiddenTask)
		fx.SubmitFuture(callerContext, e, fx.ForbiddenTask)
		fx.SubmitFuture(fx.Context, e, pooltest.RunInSequence(events.Task("fails"), pooltest.FailingTask))
		fx.SubmitFuture(fx.Context, e, pooltest.RunInSequence(events.Task("panics"), pooltest.PanickingTask))
		fx.SubmitFuture(fx.Context, e.With(contextexec.WithPropagators(pooltest.NewPropagator(pooltest.FailingApply, nil))), fx.ForbiddenTask)
		fx.SubmitFuture(fx.Context, e.With(contextexec.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore))), events.Task("invalidates"))
		fx.SubmitFuture(fx.Context, e, events.Task("last"))
		cancelled.Cancel()
		cancelCaller()
		running.Cancel()
		fx.WaitForQuiescence()
		fx.AssertEqual(events.Drain(), "", "starts while the cancelled task is still running")
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Failed: 4, Aborted: 3})
		fx.AssertEqual(events.Drain(), "fails panics invalidates last", "the order of starts")
		fx.ReceiveReport(pooltest.ErrTask)
	}, pooltest.Borrowed)
}

// checkInputOrder returns a function for Map or Stream that checks that the inputs come
// one by one in order. It has no lock, so the race detector sees an overlap.
func checkInputOrder(fx *pooltest.Fixture) func(context.Context, int) (int, error) {
	next := 0
	return func(_ context.Context, n int) (int, error) {
		fx.AssertEqual(n, next, "the next input")
		next++
		return n, nil
	}
}

func TestOrderedKeyWithStreamAndEarlierTask(t *testing.T) {
	exec := contextexec.New(openPool(t, "?max=2"), contextexec.WithOrderPerKey(getTenant))
	ctx := newUserContext("ann")
	var ran atomic.Int64
	yieldInputs := func(yield func(int64) bool) {
		for i := int64(1); i <= 20_000; i++ {
			assertNoError(t, exec.Go(ctx, func(context.Context) error { ran.Store(i); return nil }))
			if !yield(i) {
				return
			}
		}
	}
	for reordered, err := range exec.Stream(ctx, yieldInputs, func(_ context.Context, i int64) (bool, error) { return ran.Load() < i, nil }) {
		assertNoError(t, err)
		if reordered {
			t.Fatal("an input ran before a task that was accepted before it was read")
		}
	}
}
