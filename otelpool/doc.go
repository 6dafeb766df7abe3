// Package otelpool reports ctxpool's tasks to OpenTelemetry. It uses only the
// API: the program chooses the SDK and the exporters.
//
// [Tracing] is a propagator that creates a span for each task of an executor.
// [Metrics] is a listener that counts and times the tasks of a factory's pools,
// and reads their Stats. Either works without the other.
//
// A failed task's span and run time have the attribute error.type. Its value is
// the first of these that applies:
//
//   - "panic".
//   - What the error's method ErrorType() string returns, if it has one.
//   - "goexit", "context.DeadlineExceeded", "context.Canceled", "factory.ErrQueueTimeout",
//     "factory.ErrFull", "factory.ErrClosed" or "factory.ErrDeadlock".
//   - The error's Go type, from inside any fmt.Errorf or errors.Join.
package otelpool
