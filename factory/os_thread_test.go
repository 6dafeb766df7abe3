package factory_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A restore runs on the goroutine of its apply.
func TestRestoreOnGoroutineOfApply(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		fx.SkipWithoutOSThreadIDs()
		lockThread := factory.PropagatorFunc(func(context.Context) factory.Apply {
			return func(ctx context.Context) (context.Context, factory.Restore, error) {
				runtime.LockOSThread()
				id := pooltest.OSThreadID()
				return ctx, func(error) error {
					defer runtime.UnlockOSThread()
					fx.AssertTrue(pooltest.IsLockedToThread() && pooltest.OSThreadID() == id, "Restore on the goroutine of its Apply")
					return nil
				}, nil
			}
		})
		e := fx.NewPool(1, factory.WithPropagators(lockThread)).WithPropagators(lockThread)
		fx.AssertErrorIs(fx.RunTask(e, pooltest.SucceedingTask), nil, "the outcome")
		fx.AssertErrorIs(fx.RunTask(e, pooltest.PanickingTask), pooltest.ErrTask, "the outcome")
		fx.ReceiveReport(pooltest.ErrTask)
	})
}

// A locking factory's propagators run on a locked OS thread that is not the main one.
func TestLockedPropagatorsOffMainThread(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		fx.SkipWithoutOSThreadIDs()
		assertLocked := func(context.Context) error {
			fx.AssertTrue(pooltest.IsLockedToThread(), "a propagator on a locked OS thread")
			fx.AssertTrue(pooltest.OSThreadID() != os.Getpid(), "a propagator off the process's main thread")
			return nil
		}
		checking := pooltest.NewPropagator(assertLocked, func(error) error { return assertLocked(fx.Context) })
		for range 10 { // which OS thread runs a goroutine is nondeterministic
			f := fx.NewFactory(factory.WithLockOSThread(), factory.WithPropagators(checking))
			e := fx.NewPoolInFactory(f, factory.Config{Min: 2, Max: 2}).WithPropagators(checking)
			fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) { fx.RunTaskVia(fx.Context, method, e, assertLocked) })
			fx.AssertErrorIs(errors.Join(f.Run(assertLocked), f.Go(assertLocked)), nil, "Run and Go")
			fx.AssertTrue(!pooltest.IsLockedToThread(), "the caller to remain unlocked")
		}
	}, pooltest.Borrowed)
}

// On a locking factory a failed restore ends its OS thread and never the caller's.
func TestOSThreadsAfterLockedRestoreFailure(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		fx.SkipWithoutOSThreadIDs()
		p, applied := fx.NewPool(2, factory.WithLockOSThread()), make(chan int, 1)
		e := p.WithPropagators(pooltest.NewPropagator(func(context.Context) error { applied <- pooltest.OSThreadID(); return nil }, pooltest.FailingRestore))
		checkOSThread := func(ctx context.Context) error {
			caller := pooltest.OSThreadID()
			fx.ForEachMethod(append([]pooltest.SubmitMethod{pooltest.ViaCall}, pooltest.InlineMethods...), func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(method.Submit(ctx, e, pooltest.SucceedingTask), pooltest.ErrRestore, "the outcome")
				invalidThreadID := fx.Receive(applied, "the propagator to be applied")
				fx.AssertTrue(invalidThreadID != caller, "the propagator off its caller's OS thread")
				fx.WaitUntil("the propagator's OS thread to end", func() bool { return pooltest.HasOSThreadExited(invalidThreadID) })
				fx.AssertTrue(pooltest.OSThreadID() == caller && pooltest.IsLockedToThread(), "the caller to keep its OS thread")
			})
			return nil
		}
		fx.StartCall("a caller on an OS thread of its own", func() error {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			return checkOSThread(fx.Context)
		}).AssertReturns(nil)
		fx.AssertErrorIs(fx.RunTask(p.Executor, checkOSThread), nil, "a caller that is the pool's task")
	}, pooltest.Borrowed)
}
