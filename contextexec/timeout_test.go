package contextexec_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Each input of Map and Stream has the whole timeout.
func TestTimeoutOfEachInput(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		e := fx.NewPool(2).Executor.With(contextexec.WithTimeout(pooltest.Tick))
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			fx.StartBatch(fx.Context, s, e, 6, pooltest.ForEveryInput(func(ctx context.Context) error {
				fx.AssertDuration(pooltest.Tick, "an input's timeout", func() { <-ctx.Done() })
				return nil
			})).AssertReturns(nil)
		})
	})
}

// An heir has a timeout of its own.
func TestTimeoutOfHeir(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		timed := p.Executor.With(contextexec.WithTimeout(pooltest.Tick))
		fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
				fx.AssertDuration(pooltest.Tick, "the wait", func() {
					fx.AssertErrorIs(method.Submit(ctx, timed, pooltest.WaitForCancellation), context.DeadlineExceeded, "the wait")
				})
				return ctx.Err()
			}), nil, "the donor's outcome")
		})
	})
}

func TestGoexitErrorWithTimeout(t *testing.T) {
	exec := contextexec.New(openPool(t, "?max=1"), contextexec.WithTimeout(time.Hour))
	err := waitForOutcome(t.Context(), submitTask(t.Context(), t, exec, func(context.Context) error { runtime.Goexit(); return nil }))
	if !errors.Is(err, factory.ErrGoexit) || err.Error() != factory.ErrGoexit.Error() {
		t.Errorf("got %q, expected %q", err, factory.ErrGoexit)
	}
}
