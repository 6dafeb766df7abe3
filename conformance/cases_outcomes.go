package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var outcomeCases = []testCase{
	{"a failure that nobody waits for goes to the handler with the task's values", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		p.SubmitTask(pooltest.FailingTask)
		fx.AssertUser(fx.ReceiveReport(pooltest.ErrTask).Context, "owner")
		fx.ForEachMethod(pooltest.DetachedMethods, func(method pooltest.SubmitMethod) {
			fx.RequireNoError(method.Submit(pooltest.NewCancelledContext(fx.ContextFor("alice")), p.Executor, pooltest.FailingTask), "submitting")
			ctx := fx.ReceiveReport(pooltest.ErrTask).Context
			fx.AssertUser(ctx, "alice")
			fx.AssertTrue(ctx.Err() == nil && context.Cause(ctx) == nil, "the handler's context to be uncancelled")
		})
		p.AssertIdleStats(factory.Stats{Failed: 1 + uint64(len(pooltest.DetachedMethods))})
	}},
	{"a failure that has a waiter goes only to the waiter", func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.ForEachMethod(slices.Concat(pooltest.AttachedMethods, pooltest.InlineMethods), func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(method.Submit(fx.Context, p.Executor, pooltest.FailingTask), pooltest.ErrTask, "the outcome")
		})
		fx.AssertErrorIs(f.Run(pooltest.FailingTask), pooltest.ErrTask, "Run")
		p.AssertIdleStats(factory.Stats{Failed: uint64(len(pooltest.AttachedMethods))})
	}},
	{"a panic always goes to the handler with its value and stack", func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		assertPanicError := func(err error) {
			panicErr, ok := errors.AsType[*factory.PanicError](err)
			fx.AssertTrue(ok && panicErr.Value == any(pooltest.ErrTask) && strings.Contains(string(panicErr.Stack), "pooltest.PanickingTask"),
				fmt.Sprintf("a *PanicError with the panic's value and stack, got %v", err))
		}
		fx.ForEachMethod(slices.Concat(pooltest.AttachedMethods, pooltest.InlineMethods), func(method pooltest.SubmitMethod) {
			assertPanicError(method.Submit(fx.Context, p.Executor, pooltest.PanickingTask))
			assertPanicError(fx.ReceiveReport(pooltest.ErrTask).Err)
		})
		assertPanicError(f.Run(pooltest.PanickingTask))
		fx.RequireNoError(errors.Join(p.Go(fx.Context, pooltest.PanickingTask), p.Executor.Go(fx.Context, pooltest.PanickingTask), f.Go(pooltest.PanickingTask)), "submitting")
		for range 4 {
			assertPanicError(fx.ReceiveReport(pooltest.ErrTask).Err)
		}
	}},
	{"panics cost no capacity and no other task", func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		for range 10 {
			p.SubmitTask(pooltest.PanickingTask)
			p.SubmitTask(pooltest.SucceedingTask)
		}
		p.OccupyThreads(3).Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 13, Failed: 10})
		fx.AssertEqual(len(fx.Reports), 10, "panics reported")
		fx.DrainReports(pooltest.ErrTask)
	}},
}
