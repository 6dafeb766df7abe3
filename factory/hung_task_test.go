package factory_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A hung task is reported once with its values, function, time and stack, and is not
// stopped.
func TestHungTaskReportContents(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		const threshold = 2 * time.Millisecond
		forEachHungTask(fx, factory.WithHungThreshold(threshold), func(p pooltest.Pool, latch *pooltest.Latch, fn *runtime.Func) {
			ctx, hung := fx.ReceiveHungReport()
			fx.AssertUser(ctx, "alice")
			fx.AssertErrorIs(ctx.Err(), nil, "the handler's context")
			file, line := fn.FileLine(fn.Entry())
			fx.AssertEqual([]any{hung.Func, hung.File, hung.Line}, []any{fn.Name(), file, line}, "Func, File and Line")
			fx.AssertTrue(hung.Duration >= threshold, fmt.Sprint("a Duration of at least the threshold, got ", hung.Duration))
			fx.AssertErrorContains(hung, fn.Name(), "the report")
			if fx.InBubble { // on the real clock the report may come before the task has got that far
				fx.AssertTrue(strings.Contains(string(hung.Stack), "factory_test.blockOnLatch"), "a stack that shows where it is blocked, got:\n"+string(hung.Stack))
			}
			fx.AssertEqual(p.Stats().Hung, 1, "Stats.Hung")
			time.Sleep(2 * threshold) // for a second report, which would fail the case
			latch.Release()
			p.AssertIdleStats(factory.Stats{Succeeded: 1})
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A negative threshold is an error that names the option.
func TestHungThresholdNegative(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := factory.New(fx.Context, factory.WithHungThreshold(-time.Second))
		fx.AssertErrorContains(pooltest.ErrorOf(f.NewPool(fx.Context, fx.Spy.WrapOpener(fx.NewOpener(1)), factory.Config{})), "WithHungThreshold", "NewPool")
	}, pooltest.Borrowed)
}

// A ShutdownError names the functions that are still running.
func TestShutdownErrorWithRunningFunctions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		forEachHungTask(fx, nil, func(p pooltest.Pool, latch *pooltest.Latch, fn *runtime.Func) {
			fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "a task that has ended")
			err := fx.StartCall("Shutdown", func() error { return p.Shutdown(pooltest.NewCancelledContext(fx.Context)) }).WaitForResult()
			fx.AssertErrorContains(err, fn.Name(), "Shutdown")
			shutdownErr, ok := errors.AsType[*factory.ShutdownError](err)
			fx.AssertTrue(ok && strings.Contains(shutdownErr.Functions, fn.Name()) && !strings.Contains(shutdownErr.Functions, "WithZeroResult"),
				fmt.Sprintf("a *ShutdownError whose Functions has only the running one, got %#v", err))
			latch.Release()
			p.ShutdownAndWait()
			fx.DrainReports(factory.ErrClosed)
		})
	}, pooltest.Borrowed)
}

// A factory's ShutdownError names its daemons and the heirs in its pools.
func TestFactoryShutdownErrorWithDaemonsAndHeirs(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		latch := fx.NewLatch()
		ctx := context.WithValue(fx.Context, pooltest.Key("latch"), latch)
		f := fx.NewFactoryOwnedBy(ctx, factory.WithErrorHandler(func(context.Context, error) {}))
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.RequireNoError(f.Go(hungTask), "starting a daemon")
		fx.SubmitFuture(ctx, p.Executor, func(ctx context.Context) error { return pooltest.ErrorOf(p.Executor.Call(ctx, hungCall)) })
		latch.WaitForArrivals(2)
		err := fx.StartCall("Shutdown", func() error { return f.Shutdown(pooltest.NewCancelledContext(fx.Context)) }).WaitForResult()
		fx.AssertErrorContains(err, "factory_test.hungTask", "Shutdown")
		fx.AssertErrorContains(err, "factory_test.hungCall", "Shutdown")
	}, pooltest.Borrowed)
}

// Tasks and inputs that each end before the threshold are not reported, however long
// they queue.
func TestHungThresholdAfterLongQueueTime(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, almostHung := fx.NewPool(1, factory.WithHungThreshold(pooltest.Tick)), pooltest.SleepingTask(pooltest.Tick-1)
		for range 5 {
			p.SubmitTask(almostHung)
		}
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			fx.StartBatch(fx.Context, s, p.Executor, 5, pooltest.ForEveryInput(almostHung)).AssertReturns(nil)
		})
		p.AssertIdleStats(factory.Stats{Succeeded: 15})
		fx.AssertEqual(len(fx.Reports), 0, "reports")
	}, pooltest.Borrowed)
}

// Each hung task is reported with its own values and stack, also in an heir.
func TestHungTaskReportsOfDonorAndHeir(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(2, factory.WithHungThreshold(pooltest.Tick)), fx.NewLatch()
		fx.SubmitDetached(fx.ContextFor("alice"), p.Executor, latch.Task)
		fx.SubmitDetached(context.WithValue(fx.ContextFor("donor"), pooltest.Key("latch"), latch), p.Executor, func(ctx context.Context) error {
			return pooltest.ErrorOf(p.Executor.Call(pooltest.WithUser(ctx, "bob"), hungCall))
		})
		time.Sleep(3 * pooltest.Tick)
		hasBlockedFrame := make(map[string]bool)
		for len(fx.Reports) > 0 {
			ctx, hung := fx.ReceiveHungReport()
			hasBlockedFrame[pooltest.GetUser(ctx)] = strings.Contains(string(hung.Stack), "factory_test.blockOnLatch")
		}
		fx.AssertEqual(hasBlockedFrame, map[string]bool{"alice": false, "donor": false, "bob": true}, "who was reported, and whose stack is in blockOnLatch")
	}, pooltest.Borrowed)
}

// Without a threshold no task is reported.
func TestHungThresholdUnset(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, option := range []factory.Option{nil, factory.WithHungThreshold(0)} {
			p := fx.NewPool(1, option)
			p.OccupyThreads(1)
			time.Sleep(time.Minute)
			fx.AssertEqual([]int{len(fx.Reports), p.Stats().Hung}, []int{0, 0}, "reports and Stats.Hung")
		}
	}, pooltest.Borrowed)
}

// hungTask, hungCall and hungInput are the functions that the pool should name.
// Each is on one line, and blocks on the latch in its context.
func hungTask(ctx context.Context) error { return blockOnLatch(ctx) }

func hungCall(ctx context.Context) (int, error) { return 0, blockOnLatch(ctx) }

func hungInput(ctx context.Context, _ int) (int, error) { return 0, blockOnLatch(ctx) }

func blockOnLatch(ctx context.Context) error {
	return ctx.Value(pooltest.Key("latch")).(*pooltest.Latch).Then(context.Cause)(ctx)
}

// A hungScenario is a submit call that passes fn to the pool unwrapped.
type hungScenario struct {
	name   string
	fn     any
	submit func(ctx context.Context, p pooltest.Pool) error
}

var hungScenarios = []hungScenario{
	{"Pool.Go", hungTask, func(ctx context.Context, p pooltest.Pool) error { return p.Go(ctx, hungTask) }},
	{"Go", hungTask, func(ctx context.Context, p pooltest.Pool) error { return p.Executor.Go(ctx, hungTask) }},
	{"Go in a partition", hungTask, func(ctx context.Context, p pooltest.Pool) error {
		return p.Executor.With(pooltest.OrderPerUser()).Go(ctx, hungTask)
	}},
	{"After", hungTask, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ErrorOf(p.Executor.After(ctx, 0, hungTask))
	}},
	{"Group.Go", hungTask, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ViaGroup.Submit(ctx, p.Executor, hungTask)
	}},
	{"Submit", hungCall, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ErrorOf(p.Executor.Submit(ctx, hungCall))
	}},
	{"Call", hungCall, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ErrorOf(p.Executor.Call(ctx, hungCall))
	}},
	{"Map", hungInput, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ErrorOf(p.Executor.Map(ctx, []int{0}, hungInput))
	}},
	{"Stream", hungInput, func(ctx context.Context, p pooltest.Pool) error {
		return pooltest.ErrorOf(pooltest.CollectResults(p.Executor.Stream(ctx, pooltest.Sequence(1), hungInput)))
	}},
}

// forEachHungTask calls f with a new pool whose only task is alice's, and is blocked
// at the latch. Alice also owns the pool.
func forEachHungTask(fx *pooltest.Fixture, option factory.Option, f func(p pooltest.Pool, latch *pooltest.Latch, fn *runtime.Func)) {
	for _, s := range hungScenarios {
		fx.RunVariant(s.name, func() {
			latch := fx.NewLatch()
			ctx := context.WithValue(fx.ContextFor("alice"), pooltest.Key("latch"), latch)
			p := fx.NewPoolInFactory(fx.NewFactoryOwnedBy(ctx, option), factory.Config{Max: 2})
			c := fx.StartCall("the call", func() error { return s.submit(ctx, p) })
			latch.WaitForArrivals(1)
			f(p, latch, runtime.FuncForPC(reflect.ValueOf(s.fn).Pointer()))
			latch.Release()
			_ = c.WaitForResult()
		})
	}
}
