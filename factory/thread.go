package factory

import (
	"context"
	"errors"
	"slices"

	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// Run runs task on a new thread and returns its outcome, joined with any restore's
// error. Call it inside an errgroup, or any other pool, to run work there as the owner.
func (f *ThreadFactory) Run(task Task) error {
	result := make(chan error, 1)
	if err := f.spawn(task, result); err != nil {
		return err
	}
	return <-result
}

// Go starts a daemon, which is long-lived work on a new thread outside every pool. Its
// context is cancelled, with cause [ErrClosed], when Shutdown begins. Its failure goes
// to the error handler, unless it only reports that cancellation.
func (f *ThreadFactory) Go(daemon Task) error { return f.spawn(daemon, nil) }

// spawn runs fn on a thread of its own. The outcome goes to result. If that is nil,
// fn is a daemon.
func (f *ThreadFactory) spawn(fn Task, result chan<- error) error {
	if fn == nil {
		return task.ErrNilTask
	}
	if err := f.beginWork(); err != nil {
		return err
	}
	runner := &task.Runner{Env: f.env}
	f.withLock(func() { f.threads[runner] = fn })
	usercode.Go(f.env.LockOSThread, func() {
		var o task.Outcome
		defer func() {
			f.withLock(func() { delete(f.threads, runner) })
			if result != nil {
				result <- o.Err
			}
			f.pending.Done()
		}()
		f.runOnThread(runner, fn, result == nil, &o)
	})
	return nil
}

func (f *ThreadFactory) runOnThread(runner *task.Runner, fn Task, isDaemon bool, o *task.Outcome) {
	parent := f.runs
	if isDaemon {
		parent = f.daemons
	}
	lifetime, cancel := context.WithCancelCause(parent)
	defer func() {
		cancel(task.ErrReturned)
		if o.HasPanicked || o.Err != nil && isDaemon {
			f.env.Report(o.Values(), runner, o.Err, task.Description{Function: task.AddressOf(fn)})
		}
	}()
	runner.RunWithOwnerContext(lifetime, o, func(ctx context.Context) {
		o.CallAndRecover(func() error {
			err := fn(ctx)
			if isDaemon && parent.Err() != nil && isOnlyShutdown(err) {
				return nil // it was asked to stop
			}
			return err
		})
	})
}

// isOnlyShutdown reports whether err, and all that is joined in it, says no more
// than that the factory is shutting down.
func isOnlyShutdown(err error) bool {
	for e := err; e != nil; e = errors.Unwrap(e) {
		if joined, ok := e.(interface{ Unwrap() []error }); ok {
			return !slices.ContainsFunc(joined.Unwrap(), func(e error) bool { return !isOnlyShutdown(e) })
		}
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, ErrClosed)
}
