package contextexec

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/task"
)

// Detached reports whether ctx belongs to an executor's task that may outlive the context it
// was captured from: one of Go, TryGo, a timer, Bind or an EventSource. A tracing propagator's
// Apply can use it to link a span instead of nesting it.
func Detached(ctx context.Context) bool {
	options := task.OptionsOf(ctx)
	return options != nil && options.Kind != task.Attached
}

// Submitted reports whether ctx belongs to an executor's task that was queued by the call that
// captured its context: any task except those of timers, Bind and EventSource. A propagator's
// Apply can use it to determine whether the time since its Capture was spent waiting to start.
func Submitted(ctx context.Context) bool {
	options := task.OptionsOf(ctx)
	return options != nil && (options.Kind == task.Detached || options.Kind == task.Attached)
}

// ExecutorName returns the name that [WithName] gave the executor whose task ctx belongs to, or
// "". A propagator's Apply can use it to label a span.
func ExecutorName(ctx context.Context) string {
	if options := task.OptionsOf(ctx); options != nil {
		return options.ExecutorName
	}
	return ""
}
