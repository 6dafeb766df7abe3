package contextexec

import (
	"context"
	"errors"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A ContextExecutor submits tasks to a pool under their submitters' contexts. Make one with
// [New]. It is safe for concurrent use.
type ContextExecutor struct {
	client *client.Client
	env    *task.Env
	err    error // from a bad argument to New or With

	settings         task.Settings
	detachedOptions  task.RunOptions   // has the executor's name
	level            *partitions.Level // the innermost; nil for the default partition
	inheritedLevel   *partitions.Level // what that was before the options of New or With
	queueTimeout     time.Duration
	continuesOnError bool
}

var errNoExecutor = errors.New("ctxpool: nil executor, or a zero ContextExecutor; make one with contextexec.New")

// New returns an executor on p. Executors are cheap, many may share a pool, and none can close
// it. If p is nil or an option is invalid, every submission returns an error that says so.
func New(p *factory.Pool, opts ...Option) *ContextExecutor {
	e := &ContextExecutor{err: client.ErrNoPool}
	if p != nil && client.Of(p) != nil {
		e = &ContextExecutor{client: client.Of(p), env: client.Of(p).Pool.Env()}
	}
	return e.With(opts...)
}

// With returns an executor that has the settings of e and then opts. Its tasks run in the
// partitions of e, and count against their limits. Any levels that opts add lie inside those,
// and belong to the new executor alone. e is not changed.
func (e *ContextExecutor) With(opts ...Option) *ContextExecutor {
	if err := e.checkUsable(); err != nil {
		return &ContextExecutor{err: err}
	}
	inner := *e
	inner.inheritedLevel, inner.settings.Reporter = e.level, e.env.NewReporter()
	for _, opt := range opts {
		if opt != nil {
			opt(&inner)
		}
	}
	for level := inner.level; level != e.level; level = level.Outer() {
		level.Name = inner.name()
	}
	// An inherited name does not count, since such an executor is often made for one request.
	if inner.level != e.level && inner.name() != e.name() && inner.name() != "" && inner.err == nil {
		e.client.Pool.RegisterLevel(inner.level)
	}
	return &inner
}

func (e *ContextExecutor) name() string { return e.detachedOptions.ExecutorName }

func (e *ContextExecutor) checkUsable() error {
	if e == nil || e.err == nil && e.client == nil {
		return errNoExecutor
	}
	return e.err
}

// checkArguments returns the error for a call's bad arguments.
func (e *ContextExecutor) checkArguments(ctx context.Context, hasTask bool) error {
	switch err := e.checkUsable(); {
	case err != nil:
		return err
	case ctx == nil:
		return task.ErrNilContext
	case !hasTask:
		return task.ErrNilTask
	}
	return nil
}

// callData is all that a call takes from its context.
type callData struct {
	known   *snapshot.Snapshot // set beforehand if the caller has a snapshot of the context
	capture task.Capture
	request queue.Request
	caller  task.Caller
}

// contextParts selects what readContext takes besides the capture.
type contextParts uint8

const (
	withRoute contextParts = 1 << iota
	withCaller
)

// readContext checks a call's arguments, and fills d from ctx. A panic in one of the methods of
// ctx, in a key function or in a propagator's Capture is its error.
func (e *ContextExecutor) readContext(ctx context.Context, hasTask bool, parts contextParts, d *callData) (err error) {
	if err := e.checkArguments(ctx, hasTask); err != nil {
		return err
	}
	defer e.env.Guard.Recover(&err)
	if err := e.settings.Capture(ctx, d.known, &d.capture); err != nil {
		return err
	}
	if parts&withCaller != 0 {
		d.caller.Read(ctx)
	}
	d.request.QueueTimeout = e.queueTimeout
	if parts&withRoute != 0 && e.level != nil {
		return e.level.FindRoute(ctx, &d.request.Route)
	}
	return nil
}

// Go submits task to run under the values and labels of ctx, and to outlive ctx. If there is
// capacity, it accepts the task even when ctx has already ended. Otherwise it blocks until
// there is, or until ctx ends. A failure goes to the error handler. So does an abort, which
// [WithQueueTimeout] can cause after Go has returned nil.
//
// Package factory describes what happens when a task calls Go on its own full pool.
func (e *ContextExecutor) Go(ctx context.Context, task factory.Task) error {
	return e.submitDetached(ctx, task, queue.Blocking)
}

// TryGo is like Go, but returns factory.ErrFull instead of blocking.
func (e *ContextExecutor) TryGo(ctx context.Context, task factory.Task) error {
	return e.submitDetached(ctx, task, queue.NonBlocking)
}

func (e *ContextExecutor) submitDetached(ctx context.Context, fn factory.Task, mode queue.Mode) error {
	var d callData
	if err := e.readContext(ctx, fn != nil, withRoute, &d); err != nil {
		return err
	}
	work := &queue.ContextFunc{Func: queue.Func(fn)}
	e.env.Init(&work.Task, &d.capture, &e.detachedOptions)
	d.request.Work, d.request.Mode = work, mode
	return e.client.Submit(ctx, &d.request)
}

// Bind captures ctx now, and returns a function that runs task under it later, on the goroutine
// of whoever calls it, any number of times. It takes no capacity of the pool, and is in no
// partition.
//
// The function's argument is its caller's context. task is cancelled when that context is, but
// sees none of its values or Locals. Afterwards the goroutine has that context's labels again.
// The function returns the outcome of task, or the error for a bad argument to Bind. A panic is
// returned, and goes to the error handler.
//
// If the executor has propagators and its factory has WithLockOSThread, task runs on an OS
// thread of its own while the caller waits.
func (e *ContextExecutor) Bind(ctx context.Context, task factory.Task) factory.Task {
	var d callData
	if err := e.readContext(ctx, task != nil, 0, &d); err != nil {
		return func(context.Context) error { return err }
	}
	capture := d.capture
	return func(caller context.Context) error { return e.env.RunInline(&capture, e.name(), caller, caller, task) }
}

// Stats counts the tasks in an executor's partitions, as factory.Stats does for a pool.
type Stats struct {
	Running int // permits that tasks hold or are about to take; an inherited permit counts once
	Queued  int // accepted tasks that are waiting for a permit
}

// Stats counts the tasks in the innermost level of e, over all its keys. That includes the
// tasks of executors made from e by With. An executor that has no level reports zeros; its pool
// has the counts.
func (e *ContextExecutor) Stats() (s Stats) {
	if e.checkUsable() == nil && e.level != nil {
		s.Running, s.Queued = e.client.Pool.CountTasks(e.level)
	}
	return s
}
