package otelpool

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// Tracing returns a propagator that puts a span called name around each task.
// Give it to [contextexec.WithPropagators], first, so that the span covers the
// other propagators. A nil provider means the global one.
//
// The span of work that ends with its caller (Submit, Call, Group, Map, Stream)
// is a child of the caller's. Work that may outlive it (Go, TryGo, timers, Bind,
// events) starts a new trace, linked to the caller's span. [AsChild] and
// [AsLink] override that.
//
// The span has the attribute ctxpool.task.outcome, "success" or "failure", and
// records a failure's error. ctxpool.task.queue.duration is the seconds from
// the submitting call to the span's start, including any wait for capacity. Timers,
// Bind and events have none, as their capture may be any age. ctxpool.executor.name
// is the name of the task's executor, if it has one. A task that is
// rejected, or aborted in the queue, has no span; [Metrics] counts it.
//
// Only the ids of the caller's span are captured, so the propagator keeps no
// context alive, and works with [contextexec.WithOnlyValues].
//
// Given to a factory, it puts a span around each thread, and so around each
// daemon and call to ThreadFactory.Run, as a child of the owner's.
func Tracing(provider trace.TracerProvider, name string, opts ...TracingOption) factory.Propagator {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	t := &tracing{
		tracer:   provider.Tracer(scope, trace.WithInstrumentationVersion(scopeVersion())),
		name:     cmp.Or(toValidUTF8(name), "ctxpool.task"),
		kind:     trace.WithSpanKind(trace.SpanKindInternal),
		isLinked: contextexec.Detached,
	}
	for _, opt := range opts {
		if opt != nil {
			opt(t)
		}
	}
	return t
}

// A TracingOption configures [Tracing]. Nil options are ignored.
type TracingOption func(*tracing)

// AsChild makes every span a child of the caller's, which may end first.
func AsChild() TracingOption {
	return func(t *tracing) { t.isLinked = func(context.Context) bool { return false } }
}

// AsLink makes every span the root of a new trace, linked to the caller's span.
func AsLink() TracingOption {
	return func(t *tracing) { t.isLinked = func(context.Context) bool { return true } }
}

// WithSpanKind sets the kind of every span, such as trace.SpanKindConsumer for
// tasks that handle a broker's messages. The default is trace.SpanKindInternal.
func WithSpanKind(kind trace.SpanKind) TracingOption {
	return func(t *tracing) { t.kind = trace.WithSpanKind(kind) }
}

type tracing struct {
	tracer   trace.Tracer
	name     string
	kind     trace.SpanStartOption
	isLinked func(task context.Context) bool
}

func (t *tracing) Capture(from context.Context) factory.Apply {
	caller, capturedAt := trace.SpanContextFromContext(from), time.Now()
	return func(ctx context.Context) (context.Context, factory.Restore, error) {
		ctx, span := t.startSpan(ctx, caller)
		if span.IsRecording() {
			recordStart(ctx, span, capturedAt)
		}
		return ctx, func(outcome error) error {
			defer span.End()
			if span.IsRecording() {
				recordOutcome(span, outcome)
			}
			return nil
		}, nil
	}
}

var newRoot = trace.WithNewRoot()

func (t *tracing) startSpan(ctx context.Context, caller trace.SpanContext) (context.Context, trace.Span) {
	if !caller.IsValid() { // gin's and fiber's contexts lack the request's span, which their snapshots have
		caller = trace.SpanContextFromContext(ctx)
	}
	switch {
	case !caller.IsValid():
		return t.tracer.Start(ctx, t.name, t.kind, newRoot)
	case t.isLinked(ctx):
		return t.tracer.Start(ctx, t.name, t.kind, newRoot, trace.WithLinks(trace.Link{SpanContext: caller}))
	case !trace.SpanContextFromContext(ctx).Equal(caller): // WithOnlyValues omitted it
		ctx = trace.ContextWithSpanContext(ctx, caller)
	}
	return t.tracer.Start(ctx, t.name, t.kind)
}

func recordStart(ctx context.Context, span trace.Span, capturedAt time.Time) {
	if contextexec.Submitted(ctx) {
		span.SetAttributes(queueTimeKey.Float64(time.Since(capturedAt).Seconds()))
	}
	if name := contextexec.ExecutorName(ctx); name != "" {
		span.SetAttributes(executorKey.String(toValidUTF8(name)))
	}
}

func recordOutcome(span trace.Span, outcome error) {
	if outcome == nil {
		span.SetAttributes(successOutcome)
		return
	}
	errorType, panicked := classifyError(outcome)
	message := toValidUTF8(fmt.Sprintf("%s", outcome)) // fmt recovers from a nil pointer that was returned as an error
	span.SetAttributes(failureOutcome, errorTypeKey.String(errorType))
	span.SetStatus(codes.Error, message)

	// span.RecordError would add this event with the type of the outermost wrapper.
	details := []attribute.KeyValue{exceptionTypeKey.String(errorType), exceptionMessageKey.String(message)}
	if panicked != nil {
		details = append(details, exceptionStackKey.String(string(panicked.Stack)))
	}
	span.AddEvent(exceptionEvent, trace.WithAttributes(details...))
}
