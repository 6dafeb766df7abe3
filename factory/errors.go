package factory

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/stacks"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/usercode"
	"github.com/ctxpool/ctxpool/internal/watchdog"
)

// Test for these errors with errors.Is.
var (
	// ErrFull means that the pool has no capacity for the task.
	ErrFull = adapter.ErrFull
	// ErrClosed means that the pool or factory is shutting down, or that a
	// borrowed pool has been stopped.
	ErrClosed = adapter.ErrClosed
	// ErrGoexit is the outcome of a task that called runtime.Goexit.
	ErrGoexit = errGoexit
	// ErrDeadlock means that a task waited on its own pool for something that
	// could never happen.
	ErrDeadlock = errDeadlock
	// ErrQueueTimeout means that a task did not start within its executor's queue
	// timeout. It also matches ErrFull.
	ErrQueueTimeout = errQueueTimeout
)

var errGoexit, errDeadlock, errQueueTimeout = usercode.ErrGoexit, queue.ErrDeadlock, queue.ErrQueueTimeout

// PanicError is a recovered panic. It is used as a pointer.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // of the goroutine that panicked
}

func newPanicError(value any, stack []byte) error { return &PanicError{value, stack} }

func (e *PanicError) Error() string { return fmt.Sprintf("ctxpool: panic: %v", e.Value) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// HungError reports a task that has run for longer than [WithHungThreshold] allows.
// It is used as a pointer.
type HungError struct {
	Executor string // the name of the task's executor, if it has one
	Func     string // the task's function
	File     string // where that function begins; empty for a method value
	Line     int
	Duration time.Duration // the task has run for at least this long
	Stack    []byte        // of its goroutine; may be nil, as WithHungThreshold describes
}

func newHungError(report watchdog.Report) error {
	file, line := task.FunctionPosition(report.Function)
	return &HungError{report.ExecutorName, task.FunctionName(report.Function), file, line, report.Duration, report.Stack}
}

func (e *HungError) Error() string {
	text := "ctxpool: task " + e.Func
	if e.File != "" {
		text += fmt.Sprintf(" (%s:%d)", e.File, e.Line)
	}
	if e.Executor != "" {
		text += fmt.Sprintf(" of executor %q", e.Executor)
	}
	text += fmt.Sprintf(" has been running for %v", e.Duration.Round(e.Duration/1000))
	if where := stacks.Summary(e.Stack); where != "" {
		text += ", and is " + where
	}
	return text
}

// getStack returns the stack that belongs in the log beside err.
func getStack(err error) []byte {
	if crash, ok := errors.AsType[*PanicError](err); ok {
		return crash.Stack
	}
	if hung, ok := errors.AsType[*HungError](err); ok {
		return bytes.TrimSpace(hung.Stack)
	}
	return nil
}

// ShutdownError is the result of a shutdown whose context ended before the work
// did. It is used as a pointer.
type ShutdownError struct {
	Aborted   int    // queued tasks that this call aborted
	Running   int    // tasks and daemons that were cancelled, and may still be running
	Err       error  // the context's error
	Functions string // the names of their functions, each once, with commas between
}

func newShutdownError(forced *pool.Forced, err error) *ShutdownError {
	names := make(map[string]bool)
	for _, function := range slices.Compact(slices.Sorted(slices.Values(forced.Functions))) {
		if name := task.FunctionName(function); name != "" {
			names[name] = true
		}
	}
	return &ShutdownError{forced.AbortedCount, forced.RunningCount, err, strings.Join(slices.Sorted(maps.Keys(names)), ", ")}
}

func (e *ShutdownError) Error() string {
	running := "running"
	if e.Functions != "" {
		running += " (" + e.Functions + ")"
	}
	return fmt.Sprintf("ctxpool: forced shutdown with %d aborted and %d %s: %v", e.Aborted, e.Running, running, e.Err)
}

// Unwrap returns Err.
func (e *ShutdownError) Unwrap() error { return e.Err }
