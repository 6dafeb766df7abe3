package contextexec_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// submitTask submits a task that has no result.
func submitTask(ctx context.Context, t testing.TB, exec *contextexec.ContextExecutor, task factory.Task) *contextexec.Future[int] {
	t.Helper()
	f, err := exec.Submit(ctx, func(ctx context.Context) (int, error) { return 0, task(ctx) })
	assertNoError(t, err)
	return f
}

func waitForOutcome(ctx context.Context, f *contextexec.Future[int]) error {
	_, err := f.Wait(ctx)
	return err
}

func blockUntilClosed(c <-chan struct{}) factory.Task {
	return func(context.Context) error { <-c; return nil }
}

// sleepOrCancel sleeps for duration or until ctx ends, and returns ctx.Err().
func sleepOrCancel(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// newSleepingTask is pooltest.SleepingTask, except that the task ends with its context.
func newSleepingTask(duration time.Duration) factory.Task {
	return func(ctx context.Context) error { return sleepOrCancel(ctx, duration) }
}

// blockUntilCancelled is pooltest.WaitForCancellation, except that it succeeds.
func blockUntilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// submitCopies calls exec.Go count times.
func submitCopies(ctx context.Context, t *testing.T, exec *contextexec.ContextExecutor, count int, task factory.Task) {
	t.Helper()
	for range count {
		if err := exec.Go(ctx, task); err != nil {
			t.Errorf("Go: %v", err)
			return
		}
	}
}

// submitUntilFull calls exec.TryGo with blocking tasks until it returns ErrFull, and
// returns how many were accepted.
func submitUntilFull(ctx context.Context, t *testing.T, exec *contextexec.ContextExecutor) int {
	t.Helper()
	const maxCount = 10_000
	for count := range maxCount {
		if err := exec.TryGo(ctx, blockUntilCancelled); err != nil {
			assertErrorIs(t, err, factory.ErrFull)
			return count
		}
		synctest.Wait()
	}
	return maxCount
}

// awaitMethods has each method that runs one task and waits for its outcome.
var awaitMethods = map[string]func(context.Context, *contextexec.ContextExecutor, factory.Task) error{
	"Call":   pooltest.ViaCall.Submit,
	"Future": pooltest.ViaSubmit.Submit,
	"Group":  pooltest.ViaGroup.Submit,
	"Map":    pooltest.ViaMap.Submit,
	"Stream": pooltest.ViaStream.Submit,
	"Run": func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		return exec.Run(ctx, task)
	},
	"ForEach": func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		return exec.ForEach(ctx, []int{0}, func(ctx context.Context, _ int) error { return task(ctx) })
	},
}
