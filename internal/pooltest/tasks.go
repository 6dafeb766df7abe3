package pooltest

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// SleepingTask returns a task that takes d.
func SleepingTask(d time.Duration) factory.Task {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

// GoexitTask calls runtime.Goexit.
func GoexitTask(context.Context) error {
	runtime.Goexit()
	return nil
}

// CallAndRecover calls f, and returns the value that it panics with, if any.
func CallAndRecover(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

// The errors that the tasks, propagators and cancelled contexts of this package return.
var (
	ErrTask    = errors.New("the task failed")
	ErrApply   = errors.New("the apply failed")
	ErrRestore = errors.New("the restore failed")
	ErrCause   = errors.New("the caller was cancelled")
)

// SucceedingTask returns nil.
func SucceedingTask(context.Context) error { return nil }

// FailingTask returns ErrTask.
func FailingTask(context.Context) error { return ErrTask }

// PanickingTask panics with ErrTask.
func PanickingTask(context.Context) error { panic(ErrTask) }

// ForbiddenTask is a task that must not run.
func (fx *Fixture) ForbiddenTask(context.Context) error {
	fx.Errorf("a task ran, expected it refused or aborted")
	return nil
}

// WithZeroResult adapts task to Submit and Call.
func WithZeroResult(task factory.Task) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, task(ctx) }
}

// ErrorOf drops a call's first result.
func ErrorOf[T any](_ T, err error) error { return err }

// WaitForCancellation is a task that returns why its context ended.
func WaitForCancellation(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

// RunInSequence returns a task that calls the tasks in order, until one fails.
func RunInSequence(tasks ...factory.Task) factory.Task {
	return func(ctx context.Context) error {
		for _, task := range tasks {
			if err := task(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
