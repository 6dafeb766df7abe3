package contextexec

import (
	"context"
	"errors"
	"slices"

	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// WaitAll waits for every future, and returns their results in order and their errors joined.
// A failure does not cancel the other futures; for that, use a [Group]. If the wait ends early,
// as [Future.Wait] can, it returns nil and the reason.
func WaitAll[T any](ctx context.Context, futures ...*Future[T]) ([]T, error) {
	if err := checkWaitArguments(ctx, futures); err != nil {
		return nil, err
	}
	if jobs := findPendingJobs(futures); len(jobs) > 0 {
		if err := client.WaitForResults(ctx, jobs, false); err != nil && len(findPendingJobs(futures)) > 0 {
			return nil, err
		}
	}
	values := make([]T, len(futures))
	var errs []error
	for i, f := range futures {
		values[i] = f.value
		if f.err != nil {
			errs = append(errs, f.err)
		}
	}
	return values, errors.Join(errs...)
}

// WaitAny waits until one of the futures is done, whatever its outcome, and returns the lowest
// index of those that are done. It cancels none. If the wait ends early, as [Future.Wait] can,
// or there are no futures, it returns -1 and an error.
func WaitAny[T any](ctx context.Context, futures ...*Future[T]) (index int, err error) {
	if err := checkWaitArguments(ctx, futures); err != nil {
		return -1, err
	}
	if len(futures) == 0 {
		return -1, errors.New("ctxpool: WaitAny needs at least one future")
	}
	if jobs := findPendingJobs(futures); len(jobs) == len(futures) {
		err = client.WaitForResults(ctx, jobs, true)
	}
	if index = slices.IndexFunc(futures, func(f *Future[T]) bool { return f.abortAndFindJob() == nil }); index >= 0 {
		return index, nil
	}
	return -1, err
}

func checkWaitArguments[T any](ctx context.Context, futures []*Future[T]) error {
	switch {
	case ctx == nil:
		return task.ErrNilContext
	case slices.ContainsFunc(futures, func(f *Future[T]) bool { return !f.isValid() }):
		return errNoFuture
	}
	return nil
}

func findPendingJobs[T any](futures []*Future[T]) (jobs []*queue.Job) {
	for _, f := range futures {
		if job := f.abortAndFindJob(); job != nil {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// abortAndFindJob is pendingJob, but first aborts a queued task whose submitter's context has ended.
func (f *Future[T]) abortAndFindJob() *queue.Job {
	if job := f.pendingJob(); job != nil {
		job.AbortIfCancelled()
	}
	return f.pendingJob()
}
