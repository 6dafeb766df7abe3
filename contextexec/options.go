package contextexec

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// An Option configures a [ContextExecutor]. Nil options and propagators are
// ignored.
type Option func(*ContextExecutor)

// setError makes every submission fail, with the first reason given.
func (e *ContextExecutor) setError(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf("ctxpool: "+format, args...)
	}
}

// WithPropagators adds propagators. They are captured on the submitter's goroutine when
// a task is submitted, applied in order before the task, and restored in reverse after
// it, however it ends.
func WithPropagators(ps ...factory.Propagator) Option {
	return func(e *ContextExecutor) {
		for _, p := range ps {
			if p != nil {
				e.settings.Propagators = append(slices.Clip(e.settings.Propagators), p.Capture)
			}
		}
	}
}

// WithOnlyValues gives a task only the labels and the values under keys, which are
// copied when the task is submitted. A task that outlives its caller then holds no
// reference to the caller's context, which may be large. Using the option again adds
// more keys. Propagators and key functions still see the whole context.
func WithOnlyValues(keys ...any) Option {
	return func(e *ContextExecutor) {
		f := e.copyFilter("WithOnlyValues", keys)
		f.Only = append(append([]any{}, f.Only...), keys...)
	}
}

// WithoutValues hides the values under keys from a task, and keeps the others. Use it for
// what must not outlive a request, such as its database transaction. Propagators and
// key functions still see the whole context.
func WithoutValues(keys ...any) Option {
	return func(e *ContextExecutor) {
		f := e.copyFilter("WithoutValues", keys)
		f.Without = slices.Concat(f.Without, keys)
	}
}

// copyFilter checks keys, and gives e a filter of its own to add them to.
func (e *ContextExecutor) copyFilter(option string, keys []any) *snapshot.Filter {
	for _, key := range keys {
		if key == nil || !reflect.ValueOf(key).Comparable() {
			e.setError("%s: a key of type %T cannot be a context key", option, key)
		}
	}
	f := new(snapshot.Filter)
	if e.settings.Filter != nil {
		*f = *e.settings.Filter
	}
	e.settings.Filter = f
	return f
}

// WithTimeout ends each task's context d after the task is dequeued. Zero
// means no timeout.
func WithTimeout(d time.Duration) Option {
	return func(e *ContextExecutor) {
		e.settings.Timeout = d
		if d < 0 {
			e.setError("WithTimeout: %v is negative", d)
		}
	}
}

// WithName names the executor in events, logs, metrics, spans and the debug page. An executor
// made by With keeps the name, unless it is given another.
func WithName(name string) Option {
	return func(e *ContextExecutor) { e.detachedOptions.ExecutorName = name }
}

// WithQueueTimeout fails work that has not started d after its call, including any time
// for which the call was blocked. The call is refused, or the task aborted, with
// factory.ErrQueueTimeout. Under overload that keeps the pool working on requests that can still
// meet their deadlines. Zero means no timeout. It also aborts tasks that Go has accepted, so
// submit work that must not be dropped to an executor without one.
//
// A Map is timed until its first input starts, and a Stream likewise from when it has read that
// input. The runs of timers are exempt. So is work that a task of the pool submits, so that a
// request that has begun is finished.
func WithQueueTimeout(d time.Duration) Option {
	return func(e *ContextExecutor) {
		e.queueTimeout = d
		if d < 0 {
			e.setError("WithQueueTimeout: %v is negative", d)
		}
	}
}

// WithContinueOnError makes a task's failure cancel nothing in a [Group],
// [ContextExecutor.Map] or [ContextExecutor.ForEach]. They return all the errors, joined. Map
// and ForEach join them in input order, and Map also returns the results that it has.
func WithContinueOnError() Option {
	return func(e *ContextExecutor) { e.continuesOnError = true }
}
