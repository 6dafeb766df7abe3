package contextexec_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A group's failure frees its queued tasks' queue slots before Wait is called.
func TestGroupQueueSlotsAfterFailureBeforeWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		group := contextexec.NewGroup(fx.Context, p.Executor)
		fx.RequireNoError(group.Go(fx.Context, latch.Then(pooltest.FailingTask)), "Group.Go")
		p.SubmitTask(fx.NewLatch().Task)
		fx.RequireNoError(group.Go(fx.Context, fx.ForbiddenTask), "Group.Go")
		latch.Release()
		fx.WaitForQuiescence()
		fx.AssertEqual(p.Stats().Aborted, uint64(1), "tasks aborted")
		fx.AssertErrorIs(group.Wait(), pooltest.ErrTask, "Wait")
	})
}

// A panic cancels the group before the handler receives it.
func TestGroupCancellationBeforePanicReport(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		handler := fx.NewLatch()
		p := fx.NewPool(2, factory.WithErrorHandler(func(context.Context, error) { handler.Block() }))
		group, latch := contextexec.NewGroup(fx.Context, p.Executor), fx.NewLatch()
		fx.RequireNoError(group.Go(fx.Context, latch.Task), "Group.Go")
		sibling := latch.WaitForArrivals(1)
		fx.RequireNoError(group.Go(fx.Context, pooltest.PanickingTask), "Group.Go")
		handler.WaitForArrivals(1)
		fx.AssertErrorIs(context.Cause(sibling), pooltest.ErrTask, "the other task's cause while the handler runs")
		handler.Release()
		latch.Release()
		fx.AssertErrorIs(group.Wait(), pooltest.ErrTask, "Wait")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// The first failure cancels that group only.
func TestGroupFailureBesideOtherWork(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, failure := range []factory.Task{pooltest.FailingTask, pooltest.PanickingTask} {
			p, failing, sibling, unrelated := fx.NewPool(3), fx.NewLatch(), fx.NewLatch(), fx.NewLatch()
			group, other := contextexec.NewGroup(fx.Context, p.Executor), contextexec.NewGroup(fx.Context, p.Executor)
			fx.RequireNoError(errors.Join(other.Go(fx.Context, unrelated.Then(context.Cause)), group.Go(fx.Context, sibling.Then(pooltest.FailingApply)),
				group.Go(fx.Context, failing.Then(failure)), group.Go(fx.Context, fx.ForbiddenTask), other.Go(fx.Context, pooltest.SucceedingTask)), "Group.Go")
			ctx := sibling.WaitForArrivals(1)
			failing.Release()
			fx.Receive(ctx.Done(), "a running task of the failed group to be cancelled")
			fx.AssertErrorIs(context.Cause(ctx), pooltest.ErrTask, "its cause")
			fx.AssertErrorIs(group.Go(fx.Context, fx.ForbiddenTask), pooltest.ErrTask, "Go on a failed group")
			c := fx.StartCall("Wait with a task still running", group.Wait).AssertBlocked()
			sibling.Release()
			c.AssertReturns(pooltest.ErrTask)
			fx.AssertTrue(!errors.Is(c.Err, pooltest.ErrApply), "only the first error from Wait")
			unrelated.Release()
			fx.StartCall("the other group's Wait", other.Wait).AssertReturns(nil)
			p.AssertIdleStats(factory.Stats{Succeeded: 2, Failed: 2, Aborted: 1, Rejected: 1})
		}
		fx.ReceiveReport(pooltest.ErrTask)
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// A cancelled group skips its queued tasks, and Wait returns the cause.
func TestGroupCancellationWithQueuedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		latch := p.OccupyThreads(1)
		ctx, cancel := pooltest.WithCancel(fx.Context)
		group := contextexec.NewGroup(ctx, p.Executor)
		for range 40 {
			fx.RequireNoError(group.Go(fx.Context, fx.ForbiddenTask), "Group.Go")
		}
		cancel()
		fx.WaitUntil("the skipped tasks' queue slots to be freed", func() bool { return p.Stats().Queued == 0 })
		fx.StartCall("Wait behind another user's task", group.Wait).AssertReturns(pooltest.ErrCause)
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 1, Aborted: 40})
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// A group's end wakes a Go that waits for capacity.
func TestGroupCancellationWithBlockedGo(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		p.OccupyThreads(1)
		ctx, cancel := pooltest.WithCancel(fx.Context)
		group := contextexec.NewGroup(ctx, p.Executor)
		c := fx.StartCall("Group.Go on a full pool", func() error { return group.Go(fx.Context, fx.ForbiddenTask) }).AssertBlocked()
		cancel()
		c.AssertReturns(pooltest.ErrCause)
		fx.StartCall("Wait", group.Wait).AssertReturns(pooltest.ErrCause)
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// ErrFull from TryGo does not fail a group but ErrClosed does.
func TestGroupAfterErrFullAndErrClosed(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue}), fx.NewLatch()
		group := contextexec.NewGroup(fx.Context, p.Executor)
		fx.RequireNoError(group.TryGo(fx.Context, latch.Then(context.Cause)), "TryGo")
		fx.AssertErrorIs(group.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo on a full pool")
		latch.Release()
		fx.StartCall("Wait", group.Wait).AssertReturns(nil)
		fx.AssertTrue(group.Go(fx.Context, fx.ForbiddenTask) != nil, "an error from Go after Wait")
		p.ShutdownAndWait()
		fx.ForEachMethod(pooltest.AttachedMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(method.Submit(fx.Context, p.Executor, fx.ForbiddenTask), factory.ErrClosed, "on a closed pool")
		})
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Wait covers tasks that tasks add, each under its own submitter.
func TestGroupWaitWithNestedTasks(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		group := contextexec.NewGroup(fx.ContextFor("alice"), p.Executor)
		var ran atomic.Int64
		var newSplittingTask func(depth int) factory.Task
		newSplittingTask = func(depth int) factory.Task {
			return func(ctx context.Context) error {
				fx.AssertUser(ctx, "bob")
				ran.Add(1)
				if depth == 0 {
					return nil
				}
				return errors.Join(group.Go(ctx, newSplittingTask(depth-1)), group.Go(ctx, newSplittingTask(depth-1)))
			}
		}
		fx.RequireNoError(group.Go(fx.ContextFor("bob"), newSplittingTask(5)), "Group.Go")
		fx.StartCall("Wait", group.Wait).AssertReturns(nil)
		fx.AssertEqual(ran.Load(), int64(63), "tasks run")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// A group's Context has its values and ends with its first failure, its parent or Wait.
func TestGroupContextValuesAndCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for _, expected := range []error{pooltest.ErrTask, pooltest.ErrCause, nil} {
			parent, cancelCaller := pooltest.WithCancel(fx.ContextFor("alice"))
			group := contextexec.NewGroup(parent, p.Executor)
			ctx := group.Context()
			fx.AssertUser(ctx, "alice")
			fx.RequireNoError(group.Go(fx.Context, pooltest.SucceedingTask), "Group.Go")
			p.WaitUntilIdle()
			fx.AssertErrorIs(ctx.Err(), nil, "the context after a task has succeeded")
			if errors.Is(expected, pooltest.ErrTask) {
				fx.RequireNoError(group.Go(ctx, pooltest.FailingTask), "Group.Go")
			} else if expected != nil {
				cancelCaller()
			}
			if expected != nil {
				fx.Receive(ctx.Done(), "the context to end before Wait is called")
				fx.AssertErrorIs(context.Cause(ctx), expected, "its cause")
			}
			_ = fx.StartCall("Wait", group.Wait).WaitForResult()
			fx.AssertErrorIs(ctx.Err(), context.Canceled, "the context after Wait")
		}
		fx.AssertErrorContains(context.Cause(contextexec.NewGroup(fx.Context, nil).Context()), "nil executor", "the cause for a group that could not be made")
	}, pooltest.Borrowed, pooltest.Partitioned)
}
