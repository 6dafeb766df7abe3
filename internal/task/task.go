// Package task runs one task: it gives the task its context, applies its propagators, and
// reports the outcome to the error handler and the listeners. It knows nothing of queues.
//
// A [Task] is an executor's task, and is its own context. A [Runner] is a goroutine that runs
// tasks. An [Env] is the settings that a factory gives its runners.
package task

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// ErrReturned is the cause of a context that ended because its task returned.
var ErrReturned = fmt.Errorf("%w: the ctxpool task that it belongs to has returned", context.Canceled)

// A Kind says what a task's parent context means to it, and who receives its failure.
type Kind uint8

// The Kinds.
const (
	Detached  Kind = iota // It has no parent. The error handler receives its failure.
	AsOwner               // Likewise, and it runs under its runner's context.
	Attached              // It ends with its parent. Whoever waits for it receives its failure.
	Revocable             // It is Detached, but does not start once its parent has ended.
	inline                // It is not queued, and ends with its parent. Its caller receives its failure.
)

// A Task is the context of one task. It is embedded in the work that is queued, so that the
// two cost one allocation. Whatever most tasks do without is made on demand.
//
// With a function it fills one cache line. If it were larger, threads that run consecutive
// tasks would write to the same line.
type Task struct {
	values  snapshot.Snapshot
	options *RunOptions
	runner  *Runner                     // from when it starts
	cancel  atomic.Pointer[cancelState] // nil until somebody needs more than Err, or it has returned
}

// ExecutorName returns the name of the executor of t, which may be nil.
func (t *Task) ExecutorName() string {
	if t == nil {
		return ""
	}
	return t.options.ExecutorName
}

// cancelledBy returns the cancellation that also ends this context.
func (t *Task) cancelledBy() *Cancellation {
	if t.options.Kind == Revocable {
		return &neverCancelled
	}
	return &t.options.Parent
}

// Deadline implements context.Context.
func (t *Task) Deadline() (time.Time, bool) { return t.cancelledBy().Deadline() }

// Value implements context.Context.
func (t *Task) Value(key any) any {
	switch key.(type) {
	case identityKey:
		return t
	case *LocalKey:
		if r := t.Runner(); r != nil && t.options.Kind != inline {
			return r.thread.Load().ctx.Value(key)
		}
		return nil
	}
	if key == cancelKey {
		if r := t.Runner(); r != nil && t.options.Kind == Detached {
			r.doneUsage.recordDerivedContext()
		}
		return t.ensureStandardContext().Value(key)
	}
	return t.values.Value(key)
}

// Runner implements Identity. An inline task has the identity of the task that called it.
func (t *Task) Runner() *Runner {
	if t.hasReturned() {
		return nil
	}
	if t.options.Kind == inline && RunnerOf(t.options.hooks.caller) == nil {
		return externalRunner
	}
	return t.runner
}

// Snapshot implements snapshot.Holder.
func (t *Task) Snapshot() *snapshot.Snapshot { return &t.values }

// String keeps fmt from reading the task's fields.
func (*Task) String() string { return "ctxpool.task" }

// OptionsOf returns the options of the executor's task that ctx belongs to, or nil.
func OptionsOf(ctx context.Context) *RunOptions {
	if t, ok := ctx.Value(identityKey{}).(*Task); ok {
		return t.options
	}
	return nil
}
