package contextexec_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Call returns its task's result and outcome, after the restores.
func TestCallResultAfterRestores(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		e := p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, func(error) error { latch.Block(); return nil }))
		c := fx.StartCall("Call", func() error {
			name, err := e.Call(fx.ContextFor("alice"), func(ctx context.Context) (string, error) { return pooltest.GetUser(ctx), pooltest.ErrTask })
			fx.AssertEqual(name, "alice", "the result")
			return err
		})
		latch.WaitForArrivals(1)
		c.AssertBlocked()
		latch.Release()
		c.AssertReturns(pooltest.ErrTask)
	}, pooltest.Borrowed)
}

// When its caller is cancelled, Call cancels its running task and returns only after it.
func TestCallCancellationWhileRunning(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for name, nested := range map[string]bool{"from outside": false, "from a task": true} {
			fx.SetVariant(name)
			latch, cancelFuncs := fx.NewLatch(), make(chan func(), 1)
			caller := func(ctx context.Context) error {
				ctx, cancelCaller := pooltest.WithCancel(ctx)
				cancelFuncs <- cancelCaller
				return pooltest.ViaCall.Submit(ctx, p.Executor, latch.Then(pooltest.FailingTask))
			}
			if nested {
				caller = pooltest.ViaSubmit.Nest(p.Executor, caller)
			}
			c := fx.StartCall("Call", func() error { return caller(fx.Context) })
			running := latch.WaitForArrivals(1)
			(<-cancelFuncs)()
			fx.Receive(running.Done(), "the task to be cancelled")
			fx.AssertErrorIs(context.Cause(running), pooltest.ErrCause, "its cause")
			c.AssertBlocked()
			latch.Release()
			c.AssertReturns(pooltest.ErrTask)
		}
	}, pooltest.Borrowed)
}

// A Call that returns before its task has started has made sure that it never will.
func TestCallCancellationBeforeStart(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithLocal(factory.Config{Max: 1})
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			fx.AssertErrorIs(pooltest.ViaCall.Submit(context.WithoutCancel(ctx), p.Executor, fx.ForbiddenTask), factory.ErrDeadlock, "a deadlocked Call")
			callerContext, cancelCaller := pooltest.WithCancel(fx.Context)
			c := fx.StartSubmit(callerContext, pooltest.ViaCall, p.Executor, fx.ForbiddenTask)
			p.WaitUntilQueued(1)
			cancelCaller()
			c.AssertReturns(pooltest.ErrCause)
			fx.AssertEqual(p.Stats().Queued, 0, "Stats.Queued")
			return nil
		}), nil, "the outcome")
	}, pooltest.Borrowed)
}

// Call racing its caller's end never returns while its task runs.
func TestCallRacingCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		for i := range 200 {
			var returned atomic.Bool
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			go cancelCaller()
			_ = pooltest.ViaCall.Submit(ctx, p.Executor, func(context.Context) error {
				for range i % 4 {
					runtime.Gosched()
				}
				fx.AssertTrue(!returned.Load(), "Call to return only after its task")
				return nil
			})
			returned.Store(true)
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// Call outlasts a forced shutdown until its task has ended.
func TestCallDuringForcedShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(1), fx.NewLatch()
		c := fx.StartSubmit(fx.Context, pooltest.ViaCall, p.Executor, latch.Then(context.Cause))
		latch.WaitForArrivals(1)
		fx.ForceShutdown(p.Shutdown, 0, 1)
		c.AssertBlocked()
		latch.Release()
		c.AssertReturns(factory.ErrClosed)
	}, pooltest.Borrowed)
}

func TestCallQueuedDurationAfterBlocking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type callKey struct{}
		var queued atomic.Int64
		exec := contextexec.New(openPool(t, "?max=1&queue=1", factory.WithListener(func(ctx context.Context, e factory.Event) {
			if e.Kind == factory.Started && ctx.Value(callKey{}) != nil {
				queued.Store(int64(e.Queued))
			}
		})), contextexec.WithLimit(1))
		for range 2 {
			assertNoError(t, exec.Go(t.Context(), func(context.Context) error { time.Sleep(time.Minute); return nil }))
			synctest.Wait()
		}
		_, err := exec.Call(context.WithValue(t.Context(), callKey{}, true), getUser)
		assertNoError(t, err)
		if got := time.Duration(queued.Load()); got != time.Minute {
			t.Errorf("the call was queued for %v, expected the minute that the task ahead of it ran", got)
		}
	})
}

func TestTryCallOnQueueAndFullPool(t *testing.T) {
	runOnPool(t, "?max=1&queue=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		returnTenant := func(ctx context.Context) (string, error) { return pooltest.GetUser(ctx), nil }
		submitCopies(t.Context(), t, exec, 1, newSleepingTask(time.Second))
		tenant, err := exec.TryCall(pooltest.WithUser(t.Context(), "a"), returnTenant)
		assertNoError(t, err)
		assertEqual(t, "result", tenant, "a")

		submitCopies(t.Context(), t, exec, 2, blockUntilCancelled)
		start := time.Now()
		_, err = exec.TryCall(t.Context(), returnTenant)
		assertErrorIs(t, err, factory.ErrFull)
		assertEqual(t, "blocked time", time.Since(start), 0)
	})
}

func TestCallMethodsWithCancelledRunningTask(t *testing.T) {
	for name, call := range callMethods {
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			start := time.Now()
			err := call(newExpiringContext(t), contextexec.New(pool), func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				return pooltest.ErrTask
			})
			assertErrorIs(t, err, pooltest.ErrTask)
			assertEqual(t, "duration", time.Since(start), 2*time.Second)
		})
	}
}

func TestCallMethodsWithNilFunction(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		_, tryCallError := exec.TryCall[int](t.Context(), nil)
		for name, err := range map[string]error{
			"TryCall": tryCallError,
			"Run":     exec.Run(t.Context(), nil),
			"ForEach": exec.ForEach(t.Context(), []int{0}, nil),
		} {
			if err == nil {
				t.Errorf("%s returned nil, expected an error", name)
			}
		}
		assertEqual(t, "Stats.Accepted", pool.Stats().Accepted, 0)
	})
}

// callMethods has the methods that raise http.ErrAbortHandler in their caller.
var callMethods = map[string]func(context.Context, *contextexec.ContextExecutor, factory.Task) error{
	"Call": awaitMethods["Call"],
	"Run":  awaitMethods["Run"],
	"TryCall": func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		_, err := exec.TryCall(ctx, pooltest.WithZeroResult(task))
		return err
	},
}
