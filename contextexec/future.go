package contextexec

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A Future is the outcome of one task, from [ContextExecutor.Submit]. It completes once the
// task's propagators have been restored and the task no longer takes any of the pool's capacity.
// It is safe for concurrent use. The error handler does not receive the task's failure unless
// it is a panic, so read every future's outcome.
//
// If the submitter's context ends while the task is queued, the task never starts. It is aborted
// at once if anyone is waiting for the future or has called Done, and otherwise within about 20 ms.
type Future[T any] struct {
	task        atomic.Pointer[futureTask[T]] // nil once value and err are final
	value       T
	err         error
	isSubmitted bool
}

var errNoFuture = errors.New("ctxpool: nil future, or a zero Future; get one from ContextExecutor.Submit or TrySubmit")

// A futureTask is separate from its Future, so that keeping a result does not keep the task's
// closure and context.
type futureTask[T any] struct {
	queue.Base
	job    queue.Job
	fn     func(context.Context) (T, error)
	future *Future[T]
}

// Submit submits fn to run under the values and labels of ctx, and to end with ctx. A ctx that
// has ended is refused. On a full pool it blocks as [ContextExecutor.Go] does.
//
// fn may still be running after a [Future.Wait] has given up. If that is unsafe, use
// [ContextExecutor.Call].
func (e *ContextExecutor) Submit[T any](ctx context.Context, fn func(context.Context) (T, error)) (*Future[T], error) {
	return e.submit(ctx, fn, queue.Blocking)
}

// TrySubmit is like Submit, but returns factory.ErrFull instead of blocking.
func (e *ContextExecutor) TrySubmit[T any](ctx context.Context, fn func(context.Context) (T, error)) (*Future[T], error) {
	return e.submit(ctx, fn, queue.NonBlocking)
}

func (e *ContextExecutor) submit[T any](ctx context.Context, fn func(context.Context) (T, error), mode queue.Mode) (*Future[T], error) {
	var d callData
	if err := e.readContext(ctx, fn != nil, withRoute|withCaller, &d); err != nil {
		return nil, err
	}
	f := &Future[T]{isSubmitted: true}
	t := &futureTask[T]{fn: fn, future: f}
	f.task.Store(t)
	t.job.Init(&e.client.Pool.Queue, &task.Caller{Cancellation: d.caller.Cancellation}, e.name())
	e.env.Init(&t.Task, &d.capture, &t.job.Options)
	d.request.Work, d.request.Job, d.request.Mode = t, &t.job, mode
	if err := e.client.Submit(ctx, &d.request); err != nil {
		return nil, err
	}
	return f, nil
}

func (t *futureTask[T]) Function() uintptr { return task.AddressOf(t.fn) }

func (t *futureTask[T]) Run(ctx context.Context) (err error) {
	t.future.value, err = t.fn(ctx)
	return err
}

func (t *futureTask[T]) Finish(o *task.Outcome) {
	f := t.future
	t.fn, t.future = nil, nil
	f.err = o.Err
	f.task.Store(nil)
}

func (f *Future[T]) isValid() bool { return f != nil && f.isSubmitted }

// pendingJob returns the job of f, or nil if f has completed.
func (f *Future[T]) pendingJob() *queue.Job {
	if !f.isValid() {
		panic(errNoFuture)
	}
	if t := f.task.Load(); t != nil {
		return &t.job
	}
	return nil
}

// Wait returns the task's result and outcome. ctx bounds only this wait, which can be repeated.
// If the task has finished, Wait returns its result even when ctx has ended.
//
// If ctx is that of one of the pool's tasks, the future's task may inherit its permits. If the
// wait could never end, Wait returns factory.ErrDeadlock.
func (f *Future[T]) Wait(ctx context.Context) (value T, err error) {
	switch {
	case !f.isValid():
		return value, errNoFuture
	case ctx == nil:
		return value, task.ErrNilContext
	}
	if job := f.pendingJob(); job != nil {
		if err := client.WaitForResult(ctx, job); err != nil {
			return value, err
		}
	}
	return f.value, f.err
}

var closedChannel = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the future completes. The pool cannot see a wait on
// this channel, so a task that waits on it passes on no permit, and can deadlock. In a task, use
// Wait.
func (f *Future[T]) Done() <-chan struct{} {
	if job := f.pendingJob(); job != nil {
		if done := client.Done(job); done != nil {
			return done
		}
	}
	return closedChannel
}

// Cancel aborts the task with context.Canceled if it is queued, and cancels its context if it
// is running. A running task's future still gets whatever the task returns.
func (f *Future[T]) Cancel() {
	if job := f.pendingJob(); job != nil {
		job.Fail(context.Canceled)
	}
}

// State reports how far the task has got.
func (f *Future[T]) State() State {
	job := f.pendingJob()
	if job == nil {
		return Done
	}
	job.AbortIfCancelled()
	switch isRunning, isFinished := client.ReadProgress(job); {
	case isFinished:
		return Done
	case isRunning:
		return Running
	}
	return Queued
}

// State is how far a future's task has got.
type State uint8

// The states, in order. An aborted task goes from Queued to Done.
const (
	Queued State = iota
	Running
	Done
)

func (s State) String() string {
	switch s {
	case Queued:
		return "queued"
	case Running:
		return "running"
	case Done:
		return "done"
	}
	return "State(" + strconv.Itoa(int(s)) + ")"
}
