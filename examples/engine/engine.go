// Package engine serves any goroutine from a library whose handles must stay on
// the OS thread that opened them, as many C libraries' must.
//
// On Linux it also has a propagator for another kind of OS-thread state, the
// network namespace. Such state belongs to the task's own goroutine: those that
// the task starts, such as net/http's dials, are outside its namespace.
package engine

import (
	"context"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// A Handle must be opened, used and closed on one OS thread.
type Handle interface {
	Eval(script string) (string, error)
	Close() error
}

// An Engine has a pool of locked OS threads, each with a handle of its own.
type Engine struct {
	handle *factory.Local[Handle]
	pool   *factory.Pool
	exec   *contextexec.ContextExecutor
}

// Start calls open once for each thread of the pool that spec describes.
func Start(ctx context.Context, spec string, open func(context.Context) (Handle, error)) (*Engine, error) {
	handle := factory.NewLocal(open, Handle.Close)
	threads := factory.New(ctx, factory.WithLockOSThread(), factory.WithPropagators(handle))
	pool, err := threads.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &Engine{handle, pool, contextexec.New(pool)}, nil
}

// Eval runs script on the next idle thread. A handle cannot be interrupted, so
// Eval uses a future and not Call, and returns as soon as ctx ends.
func (e *Engine) Eval(ctx context.Context, script string) (string, error) {
	result, err := e.exec.Submit(ctx, func(ctx context.Context) (string, error) {
		handle, _ := e.handle.Get(ctx)
		return handle.Eval(script)
	})
	if err != nil {
		return "", err
	}
	return result.Wait(ctx)
}

// Resize changes how many scripts may run at once, and interrupts none.
func (e *Engine) Resize(threads int) error { return e.pool.Resize(threads) }

// Stop finishes the accepted scripts and closes every handle.
func (e *Engine) Stop(ctx context.Context) error { return e.pool.Shutdown(ctx) }
