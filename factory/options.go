package factory

import (
	"context"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/internal/task"
)

// An Option configures a [ThreadFactory]. Nil options, propagators, handlers
// and listeners are ignored.
type Option func(*options)

type options struct {
	task.Options
	propagators []task.Propagator
	err         error // from a bad argument
}

// WithName names the factory in logs and events, and those of its pools that have
// no name of their own. The default is "default".
func WithName(name string) Option {
	return func(o *options) { o.Name = name }
}

// WithPropagators adds propagators. Each is captured once, in [New]. Every
// thread applies them in order before its first task, and restores them in
// reverse, on the same goroutine, after its last.
func WithPropagators(ps ...Propagator) Option {
	return func(o *options) {
		for _, p := range ps {
			if p != nil {
				o.propagators = append(o.propagators, p.Capture)
			}
		}
	}
}

// WithLockOSThread gives each thread an OS thread of its own, locked before
// any Apply and never unlocked, so that it ends with the thread. Propagators
// that change OS-thread state, the factory's or an executor's, need it.
//
// If an executor has propagators, the functions that its Bind returns and the subscribers
// of its EventSources also run on locked OS threads. Each call gets a new one, and the
// caller waits. On Linux none of these OS threads is ever the process's main thread.
func WithLockOSThread() Option {
	return func(o *options) { o.LockOSThread = true }
}

// WithErrorHandler sets the function that receives panics, hung tasks, threads that
// fail to initialize or restore, and the failures and aborts that no future or group waits
// for. The default logs them with log/slog, with the task's executor, key, function
// and pprof labels.
//
// h's context has the task's values, and is not cancelled. h is called with no lock
// held, and may be called concurrently. The task keeps its permit until h
// returns.
func WithErrorHandler(h func(ctx context.Context, err error)) Option {
	return func(o *options) { o.Handler = h }
}

// WithListener adds a listener to every pool of the factory. For each task it
// receives [Rejected] alone, or [Accepted], [Started] (unless the task is aborted)
// and [Finished], in that order.
//
// l's context has the task's values, and is not cancelled. l is called with no lock
// held, and may be called concurrently for different tasks. The task waits for l, so l
// should be quick. It must neither wait for the pool nor call runtime.Goexit. A panic
// in l goes to the error handler.
func WithListener(l func(ctx context.Context, e Event)) Option {
	return func(o *options) {
		if l != nil {
			o.Listeners = append(o.Listeners, func(ctx context.Context, e task.Event) { l(ctx, newEvent(e)) })
		}
	}
}

// WithHungThreshold makes pools report any task that has run for d. The error handler
// gets a [*HungError] and the task's values, once, and no more than a quarter of d
// late. The task is not stopped. Zero, the default, reports none.
//
// To find where a task is blocked, the pool dumps all goroutines, which pauses the
// program. Tasks that are noticed together share one dump. A factory spends under 1% of
// the time on dumps, so a report may come without a stack.
func WithHungThreshold(d time.Duration) Option {
	return func(o *options) {
		o.HungThreshold = d
		if d < 0 {
			o.err = fmt.Errorf("ctxpool: WithHungThreshold: %v is negative", d)
		}
	}
}
