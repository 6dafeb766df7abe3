package factory_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An executor applies in order and restores in reverse.
func TestExecutorPropagatorOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(1)
		e := p.WithPropagators(events.Propagator("a"), events.Propagator("b"))
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(fx.ContextFor("alice"), method, e, func(ctx context.Context) error {
				fx.AssertEqual(ctx.Value(pooltest.Key("a")), "alice", "a propagator's value")
				return events.Task("task")(ctx)
			})
			p.WaitUntilIdle()
			fx.AssertEqual(events.Drain(), "+a +b task -b -a", "steps")
		})
		p.RunUntilIdle(func(ctx context.Context) error {
			fx.AssertEqual(ctx.Value(pooltest.Key("a")), nil, "an earlier task's propagated value")
			return nil
		})
	})
}

// An executor captures on the submitter's goroutine during the call.
func TestExecutorCaptureOnSubmitterGoroutine(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var captures atomic.Int64
		e := fx.NewPool(1).WithPropagators(factory.PropagatorFunc(func(context.Context) factory.Apply {
			captures.Add(1)
			fx.AssertTrue(pooltest.IsCalledFrom(".(*Fixture).RunTaskVia"), "Capture on the submitter's goroutine")
			return nil
		}))
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(fx.Context, method, e, pooltest.SucceedingTask)
			fx.AssertEqual(captures.Swap(0), int64(1), "captures")
		})
	})
}

// Restores run after a panic and are given the outcome.
func TestRestoreAfterFailureOrPanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		var receivedOutcome error
		e := fx.NewPool(1).WithPropagators(events.Propagator("a"), pooltest.NewPropagator(pooltest.SucceedingTask, func(outcome error) error { receivedOutcome = outcome; return nil }))
		for _, task := range []factory.Task{pooltest.FailingTask, pooltest.PanickingTask} {
			fx.AssertErrorIs(fx.RunTask(e, task), pooltest.ErrTask, "the outcome")
			fx.AssertErrorIs(receivedOutcome, pooltest.ErrTask, "what Restore was given")
			fx.AssertEqual(events.Drain(), "+a -a", "steps")
		}
		fx.ReceiveReport(pooltest.ErrTask)
	})
}

// A future completes after the restores and joins their errors.
func TestRestoreErrorsJoinedInFuture(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		f := fx.SubmitFuture(fx.Context, p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { latch.Block(); return pooltest.ErrRestore })), pooltest.FailingTask)
		latch.WaitForArrivals(1)
		fx.AssertEqual(f.State(), contextexec.Running, "the state during a restore")
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(f), pooltest.ErrTask, "the outcome")
		fx.AssertErrorIs(fx.WaitForOutcome(f), pooltest.ErrRestore, "the outcome")
		fx.AssertErrorIs(fx.RunTask(p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore)), pooltest.SucceedingTask), pooltest.ErrRestore, "a good task's outcome")
		p.AssertIdleStats(factory.Stats{Failed: 2})
	})
}

// A failed apply restores the earlier ones and aborts the task.
func TestAbortOnApplyFailure(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPool(1)
		fx.AssertErrorIs(fx.RunTask(p.WithPropagators(events.Propagator("a"), pooltest.NewPropagator(pooltest.FailingApply, pooltest.FailingRestore), events.Propagator("b")), fx.ForbiddenTask), pooltest.ErrApply, "the outcome")
		fx.AssertEqual(events.Drain(), "+a -a", "steps around a failed Apply")
		fx.AssertErrorIs(fx.RunTask(p.WithPropagators(events.Propagator("a"), pooltest.NewPropagator(pooltest.PanickingTask, nil), events.Propagator("b")), fx.ForbiddenTask), pooltest.ErrTask, "the outcome")
		fx.AssertEqual(events.Drain(), "+a -a", "steps around an Apply that panicked")
		fx.ReceiveReport(pooltest.ErrTask)
		fx.RequireNoError(p.WithPropagators(pooltest.NewPropagator(pooltest.FailingApply, pooltest.FailingRestore)).Go(fx.Context, fx.ForbiddenTask), "Go")
		fx.AssertTrue(!errors.Is(fx.ReceiveReport(pooltest.ErrApply).Err, pooltest.ErrRestore), "no Restore of the Apply that failed")
		p.AssertIdleStats(factory.Stats{Aborted: 3})
	})
}

// A thread's failed restore is reported and the others still run.
func TestThreadRestoreFailure(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, factory.WithPropagators(events.Propagator("a"), pooltest.NewPropagator(pooltest.SucceedingTask, pooltest.FailingRestore)))
		p.ShutdownAndWait()
		fx.AssertEqual(events.Drain(), "+a -a", "steps")
		fx.AssertUser(fx.ReceiveReport(pooltest.ErrRestore).Context, "owner")
	})
}

// A resubmitted task keeps what its propagators do not replace.
func TestPropagatedValuesOfResubmittedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		newExecutorWithValue := func(k pooltest.Key, value string) *pooltest.Executor {
			return p.WithPropagators(factory.PropagatorFunc(func(context.Context) factory.Apply {
				return func(ctx context.Context) (context.Context, factory.Restore, error) {
					if ctx.Value(k) != value {
						ctx = context.WithValue(ctx, k, value)
					}
					return ctx, nil, nil
				}
			}))
		}
		rounds := []struct {
			exec     *pooltest.Executor
			expected string
		}{
			{newExecutorWithValue("role", "admin"), "admin <nil>"}, {newExecutorWithValue("role", "guest"), "guest <nil>"}, {newExecutorWithValue("role", "guest"), "guest <nil>"},
			{newExecutorWithValue("tenant", "a"), "guest a"}, {p.Executor, "guest a"}, {newExecutorWithValue("tenant", "b"), "guest b"}, {newExecutorWithValue("role", "admin"), "admin b"},
		}
		var submit func(ctx context.Context, n int) error
		submit = func(ctx context.Context, n int) error {
			if n == len(rounds) {
				return nil
			}
			return rounds[n].exec.Go(ctx, func(ctx context.Context) error {
				fx.AssertUser(ctx, "alice")
				fx.AssertEqual(fmt.Sprintf("%v %v", ctx.Value(pooltest.Key("role")), ctx.Value(pooltest.Key("tenant"))), rounds[n].expected, fmt.Sprint("role and tenant in round ", n))
				return submit(ctx, n+1)
			})
		}
		fx.RequireNoError(submit(fx.ContextFor("alice"), 0), "Go")
		p.AssertIdleStats(factory.Stats{Succeeded: uint64(len(rounds))})
	})
}
