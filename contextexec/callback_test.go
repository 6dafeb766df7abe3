package contextexec_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestHungThresholdWithSlowHandler(t *testing.T) {
	for _, c := range []struct {
		name          string
		handler, task time.Duration
		expected      int32
	}{
		{"a short task is not reported", 50 * time.Second, 40 * time.Second, 0},
		{"a hung task is", 90 * time.Second, 200 * time.Second, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var running atomic.Bool
				var reports atomic.Int32
				pool := openPool(t, "?max=1", factory.WithHungThreshold(time.Minute), factory.WithErrorHandler(func(_ context.Context, err error) {
					if _, hung := errors.AsType[*factory.HungError](err); !hung {
						time.Sleep(c.handler)
					} else if running.Load() {
						reports.Add(1)
					}
				}))
				assertNoError(t, pool.Go(t.Context(), func(context.Context) error { return errors.New("failed") }))
				assertNoError(t, pool.Go(t.Context(), func(context.Context) error {
					running.Store(true)
					time.Sleep(c.task)
					return nil
				}))
				assertNoError(t, pool.Wait(t.Context()))
				if got := reports.Load(); got != c.expected {
					t.Errorf("a task that ran for %v was reported %d times, expected %d", c.task, got, c.expected)
				}
			})
		})
	}
}

// A describedError makes its text when it is asked for it.
type describedError func() string

func (e describedError) Error() string { return e() }

func TestInitializationErrorWithReentrantMethod(t *testing.T) {
	var pool *factory.Pool
	failure := describedError(func() string { return "no connection, with " + time.Duration(pool.Stats().Queued).String() })
	pool = openPool(t, "?max=1", withThreadLocal(func() error { return failure }), factory.WithErrorHandler(func(context.Context, error) {}))
	err := waitForOutcome(t.Context(), submitTask(t.Context(), t, contextexec.New(pool), pooltest.SucceedingTask))
	if _, ok := errors.AsType[describedError](err); !ok {
		t.Errorf("got %v, expected the initialization's error", err)
	}
}
