package pooltest

import (
	"context"
	"errors"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// SubmitFunc is the type of the Go and TryGo methods.
type SubmitFunc = func(context.Context, factory.Task) error

// SubmitUntilFull submits tasks that succeed until one is refused with ErrFull, and
// returns how many were accepted.
func (fx *Fixture) SubmitUntilFull(ctx context.Context, try SubmitFunc) (accepted int) {
	for ; accepted < 10_000; accepted++ {
		if err := try(ctx, SucceedingTask); errors.Is(err, factory.ErrFull) {
			break
		} else if err != nil {
			fx.RequireNoError(err, "TryGo")
		}
	}
	return accepted
}

// Future is the type of future that the tests use.
type Future = contextexec.Future[int]

// SubmitFuture submits task to e, and requires that it is accepted.
func (fx *Fixture) SubmitFuture(ctx context.Context, e *contextexec.ContextExecutor, task factory.Task) *Future {
	defer fx.TrackWait("Submit to return")()
	f, err := e.Submit(ctx, WithZeroResult(task))
	fx.RequireNoError(err, "Submit")
	return f
}

// SubmitDetached submits a task that nobody waits for.
func (fx *Fixture) SubmitDetached(ctx context.Context, e *Executor, task factory.Task) {
	defer fx.TrackWait("Go to return")()
	fx.RequireNoError(e.Go(ctx, task), "Go")
}

// OccupyExecutor returns once n more of e's tasks are running, held by the latch.
func (fx *Fixture) OccupyExecutor(ctx context.Context, e *Executor, n int) *Latch {
	latch := fx.NewLatch()
	for range n {
		fx.SubmitDetached(ctx, e, latch.Task)
	}
	latch.WaitForArrivals(n)
	return latch
}

// WaitForOutcome waits for f, and returns its error.
func (fx *Fixture) WaitForOutcome(f *Future) error {
	defer fx.TrackWait("the future to complete")()
	_, err := f.Wait(context.Background())
	return err
}

// RunTask runs task on e, and returns its outcome.
func (fx *Fixture) RunTask(e *contextexec.ContextExecutor, task factory.Task) error {
	return fx.WaitForOutcome(fx.SubmitFuture(fx.ContextFor("alice"), e, task))
}

// Executor abbreviates [contextexec.ContextExecutor].
type Executor = contextexec.ContextExecutor
