package factory

import (
	"context"
	"errors"

	"github.com/ctxpool/ctxpool/internal/task"
)

// A Local is a resource of which each thread has its own, such as a connection
// or a handle that is not safe for concurrent use. It is a [Propagator]: give
// it to the factory's [WithPropagators], and executors' tasks get it too. Given
// to contextexec.WithPropagators, it is opened and closed for each task.
//
// A task that has a Local keeps its thread to itself while it waits on its own pool, so the
// work that it waits for needs another thread. If Max such tasks wait, one gets [ErrDeadlock],
// which a light load does not reveal. So put a Local on a pool whose tasks wait for no others,
// and call that pool from the tasks of another factory's.
type Local[T any] struct {
	key   task.LocalKey
	open  func(context.Context) (T, error)
	close func(T) error
}

// NewLocal returns a Local that calls open as a thread starts, and close, which
// may be nil, as it exits. Both run on that thread.
func NewLocal[T any](open func(context.Context) (T, error), close func(T) error) *Local[T] {
	return &Local[T]{open: open, close: close}
}

// Capture implements [Propagator].
func (l *Local[T]) Capture(context.Context) Apply { return l.apply }

func (l *Local[T]) apply(ctx context.Context) (context.Context, Restore, error) {
	if l.open == nil {
		return nil, nil, errors.New("ctxpool: Local has a nil open function")
	}
	v, err := l.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	unregister := task.RegisterLocal(ctx)
	return context.WithValue(ctx, &l.key, &v), func(error) error {
		unregister()
		if l.close == nil {
			return nil
		}
		return l.close(v)
	}, nil
}

// Get returns the resource of the thread that is running ctx's task. It reports false
// if that thread has none, or the task has returned. Work that is submitted with ctx
// does not inherit the resource. Use the resource only until the task returns.
func (l *Local[T]) Get(ctx context.Context) (v T, ok bool) {
	if ctx == nil || task.RunnerIn(ctx) == nil {
		return v, false
	}
	p, ok := ctx.Value(&l.key).(*T)
	if ok {
		v = *p
	}
	return v, ok
}

// Discard says that the resource is broken. After this task the thread closes the
// resource and exits, and a new thread replaces it. Where Get would report
// false, Discard does nothing.
func (l *Local[T]) Discard(ctx context.Context) {
	if _, ok := l.Get(ctx); ok {
		if runner := task.RunnerIn(ctx); runner != nil {
			runner.Retire()
		}
	}
}
