package contextexec_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// newExpiringContext returns a context that expires after 1 s with the cause pooltest.ErrCause.
func newExpiringContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, pooltest.ErrCause)
	t.Cleanup(cancel)
	return ctx
}

func TestContextErrorOfWorkThatNeverStarts(t *testing.T) {
	for name, await := range awaitMethods {
		for state, spec := range map[string]string{"queued": "?max=1", "blocked": "?max=1&queue=0"} {
			runSubtestOnPool(t, name+" "+state, spec, func(t *testing.T, pool *factory.Pool) {
				exec := contextexec.New(pool)
				submitCopies(t.Context(), t, exec, 1, blockUntilCancelled)
				assertErrorIs(t, await(newExpiringContext(t), exec, pooltest.SucceedingTask), context.DeadlineExceeded, pooltest.ErrCause)

				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(time.Second, func() { cancel(pooltest.ErrCause) })
				assertErrorIs(t, await(ctx, exec, pooltest.SucceedingTask), context.Canceled, pooltest.ErrCause)
			})
		}
		runSubtestOnPool(t, name+" after expiry", "?max=1", func(t *testing.T, pool *factory.Pool) {
			ctx := newExpiringContext(t)
			<-ctx.Done()
			assertErrorIs(t, await(ctx, contextexec.New(pool), pooltest.SucceedingTask), context.DeadlineExceeded, pooltest.ErrCause)
		})
	}
}

func TestContextErrorOfSkippedInputs(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		// The running task returns nil, so the error can only be that of a skipped one.
		_, err := exec.Map(newExpiringContext(t), make([]int, 5), pooltest.ForEveryInput(blockUntilCancelled))
		assertErrorIs(t, err, context.DeadlineExceeded, pooltest.ErrCause)

		group := contextexec.NewGroup(newExpiringContext(t), exec)
		for range 5 {
			assertNoError(t, group.Go(t.Context(), blockUntilCancelled))
		}
		assertErrorIs(t, group.Wait(), context.DeadlineExceeded, pooltest.ErrCause)
	})
}

func TestContextErrorOfWaits(t *testing.T) {
	runOnPool(t, "?max=1&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		future, err := exec.Submit(t.Context(), pooltest.WithZeroResult(blockUntilCancelled))
		if err != nil {
			t.Fatal(err)
		}
		waits := []struct {
			name string
			wait factory.Task
		}{
			{"Go", func(ctx context.Context) error { return exec.Go(ctx, pooltest.SucceedingTask) }},
			{"Group.Go", func(ctx context.Context) error {
				return contextexec.NewGroup(t.Context(), exec).Go(ctx, pooltest.SucceedingTask)
			}},
			{"Future.Wait", func(ctx context.Context) error { _, err := future.Wait(ctx); return err }},
			{"WaitAll", func(ctx context.Context) error { _, err := contextexec.WaitAll(ctx, future); return err }},
			{"WaitAny", func(ctx context.Context) error { _, err := contextexec.WaitAny(ctx, future); return err }},
			{"Pool.Go", func(ctx context.Context) error { return pool.Go(ctx, pooltest.SucceedingTask) }},
			{"Pool.Wait", pool.Wait},
			{"Pool.Pause", func(ctx context.Context) error { _, err := pool.Pause(ctx); return err }},
			{"Pool.Shutdown", pool.Shutdown},
		}
		for _, method := range waits {
			err := fmt.Errorf("%s: %w", method.name, method.wait(newExpiringContext(t)))
			assertErrorIs(t, err, context.DeadlineExceeded, pooltest.ErrCause)
		}
	})
}

func TestGroupContextCauseAfterWait(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		for _, outcome := range []error{nil, pooltest.ErrTask} {
			group := contextexec.NewGroup(t.Context(), contextexec.New(pool))
			assertNoError(t, group.Go(t.Context(), func(context.Context) error { return outcome }))
			assertEqual(t, "Wait", group.Wait(), outcome)
			expectedCause := outcome
			if outcome == nil {
				expectedCause = context.Canceled
			}
			assertEqual(t, "Cause", context.Cause(group.Context()), expectedCause)
			assertEqual(t, "Err", group.Context().Err(), context.Canceled)
		}
	})
}
