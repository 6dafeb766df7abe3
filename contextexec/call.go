package contextexec

import (
	"context"
	"errors"
	"reflect"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Call runs fn on the pool, under the values and labels of ctx, and returns its result and
// outcome. If ctx ends, fn is aborted or cancelled. In both cases, when Call returns fn has ended
// or will never start, so fn may use what belongs to the caller, such as an http.ResponseWriter.
// If fn panics with http.ErrAbortHandler, so does Call, and nothing is reported.
//
// If the pool is full, Call blocks until it has capacity. When one of the pool's own tasks calls
// it, none is needed, because fn can inherit that task's permit.
func (e *ContextExecutor) Call[T any](ctx context.Context, fn func(context.Context) (T, error)) (T, error) {
	return e.call(ctx, fn, queue.Blocking)
}

// TryCall is like Call, but returns factory.ErrFull where Call would block for capacity.
func (e *ContextExecutor) TryCall[T any](ctx context.Context, fn func(context.Context) (T, error)) (T, error) {
	return e.call(ctx, fn, queue.NonBlocking)
}

// Run is like Call, for a task that has no result.
func (e *ContextExecutor) Run(ctx context.Context, task factory.Task) error {
	c := &runTask{fn: task}
	defer func() { c.fn = nil }() // the task may have kept its context
	return e.submitAndWait(ctx, task != nil, c, &c.callState, queue.Blocking)
}

func (e *ContextExecutor) call[T any](ctx context.Context, fn func(context.Context) (T, error), mode queue.Mode) (value T, err error) {
	c := &callTask[T]{fn: fn}
	err = e.submitAndWait(ctx, fn != nil, c, &c.callState, mode)
	value, c.value, c.fn = c.value, value, nil // fn may have kept its context
	return value, err
}

func (e *ContextExecutor) submitAndWait(ctx context.Context, hasTask bool, work queue.Work, c *callState, mode queue.Mode) error {
	var d callData
	if err := e.readContext(ctx, hasTask, withRoute|withCaller, &d); err != nil {
		return err
	}
	c.job.Init(&e.client.Pool.Queue, &d.caller, e.name())
	e.env.Init(&c.Task, &d.capture, &c.job.Options)
	d.request.Work, d.request.Job, d.request.Mode = work, &c.job, mode
	err := e.client.SubmitAndWait(&d.request, c.Snapshot())
	if c.abortPanic != nil {
		panic(c.abortPanic)
	}
	if err == nil {
		err = c.outcome
	}
	return err
}

// callState is what the tasks of Call and Run share.
type callState struct {
	queue.Base
	job        queue.Job
	outcome    error
	abortPanic error // http.ErrAbortHandler, if the task panicked with it
}

func (c *callState) Finish(o *task.Outcome) { c.outcome = o.Err }

// catchAbortPanic is deferred by Run. It converts a panic with http.ErrAbortHandler into an error.
func (c *callState) catchAbortPanic(err *error) {
	value := recover()
	if value == nil {
		return
	}
	if !isAbortHandler(value) {
		panic(value)
	}
	c.abortPanic = value.(error)
	*err = c.abortPanic
	c.Runner().Retire() // as after any panic
}

var plainErrorType = reflect.TypeOf(errors.New(""))

// isAbortHandler recognizes http.ErrAbortHandler by its text, so that ctxpool need not link net/http.
func isAbortHandler(value any) bool {
	return reflect.TypeOf(value) == plainErrorType && value.(error).Error() == "net/http: abort Handler"
}

type callTask[T any] struct {
	callState
	fn    func(context.Context) (T, error)
	value T
}

func (c *callTask[T]) Function() uintptr { return task.AddressOf(c.fn) }

func (c *callTask[T]) Run(ctx context.Context) (err error) {
	defer c.catchAbortPanic(&err)
	c.value, err = c.fn(ctx)
	return err
}

type runTask struct {
	callState
	fn factory.Task
}

func (c *runTask) Function() uintptr { return task.AddressOf(c.fn) }

func (c *runTask) Run(ctx context.Context) (err error) {
	defer c.catchAbortPanic(&err)
	return c.fn(ctx)
}
