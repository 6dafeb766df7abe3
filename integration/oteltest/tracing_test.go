package oteltest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

const queueTimeKey = "ctxpool.task.queue.duration"

// A tracingFixture is a pool of one thread, and a request whose span has not ended.
type tracingFixture struct {
	t       *testing.T
	pool    *factory.Pool
	tracing factory.Propagator
	exec    *contextexec.ContextExecutor
	request context.Context
	spans   *tracetest.SpanRecorder
}

func newTracingFixture(t *testing.T, opts ...otelpool.TracingOption) *tracingFixture {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	request, _ := provider.Tracer("test").Start(t.Context(), "request")
	pool, tracing := openPool(t, "?max=1"), otelpool.Tracing(provider, "work", opts...)
	return &tracingFixture{t, pool, tracing, contextexec.New(pool, contextexec.WithPropagators(tracing)), request, spans}
}

func (f *tracingFixture) waitForSpans(expected int) []sdktrace.ReadOnlySpan {
	f.t.Helper()
	requireNoError(f.t, f.pool.Wait(f.t.Context()))
	spans := f.spans.Ended()
	if len(spans) != expected {
		f.t.Fatalf("%d spans ended, expected %d", len(spans), expected)
	}
	return spans
}

func (f *tracingFixture) submitDetached(task factory.Task) error { return f.exec.Go(f.request, task) }

func (f *tracingFixture) submitFuture(task factory.Task) error {
	_, err := f.exec.Submit(f.request, func(ctx context.Context) (int, error) { return 0, task(ctx) })
	return err
}

func (f *tracingFixture) submitCall(task factory.Task) error {
	_, err := f.exec.Call(f.request, func(ctx context.Context) (int, error) { return 0, task(ctx) })
	return err
}

func (f *tracingFixture) submitStream(task factory.Task) (failures error) {
	for _, err := range f.exec.Stream(f.request, slices.Values([]int{0}), func(ctx context.Context, n int) (int, error) {
		return n, task(ctx)
	}) {
		failures = errors.Join(failures, err)
	}
	return failures
}

func (f *tracingFixture) submitToGroup(task factory.Task) error {
	g := contextexec.NewGroup(f.request, f.exec)
	return errors.Join(g.Go(f.request, task), g.Wait())
}

func (f *tracingFixture) runBound(task factory.Task) error {
	return f.exec.Bind(f.request, task)(f.t.Context())
}

func (f *tracingFixture) runInFactory(task factory.Task) error {
	return factory.New(f.request, factory.WithPropagators(f.tracing)).Run(task)
}

func findAttribute(attrs []attribute.KeyValue, key attribute.Key) (attribute.Value, bool) {
	set := attribute.NewSet(attrs...)
	return set.Value(key)
}

func TestChildOrLink(t *testing.T) {
	for _, c := range []struct {
		name       string
		call       func(*tracingFixture, factory.Task) error
		opt        otelpool.TracingOption
		onlyValues bool
		linked     bool
	}{
		{name: "Submit", call: (*tracingFixture).submitFuture},
		{name: "Call", call: (*tracingFixture).submitCall},
		{name: "Stream", call: (*tracingFixture).submitStream},
		{name: "Group", call: (*tracingFixture).submitToGroup},
		{name: "Run", call: (*tracingFixture).runInFactory},
		{name: "Go", call: (*tracingFixture).submitDetached, linked: true},
		{name: "Bind", call: (*tracingFixture).runBound, linked: true},
		{name: "Go AsChild", call: (*tracingFixture).submitDetached, opt: otelpool.AsChild()},
		{name: "Submit AsLink", call: (*tracingFixture).submitFuture, opt: otelpool.AsLink(), linked: true},
		{name: "Submit WithOnlyValues", call: (*tracingFixture).submitFuture, onlyValues: true},
		{name: "Go WithOnlyValues", call: (*tracingFixture).submitDetached, onlyValues: true, linked: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			fixture := newTracingFixture(t, c.opt, otelpool.WithSpanKind(trace.SpanKindConsumer))
			if c.onlyValues {
				fixture.exec = contextexec.New(fixture.pool, contextexec.WithPropagators(fixture.tracing), contextexec.WithOnlyValues())
			}
			var inside trace.SpanContext
			requireNoError(t, c.call(fixture, func(ctx context.Context) error {
				inside = trace.SpanContextFromContext(ctx)
				return nil
			}))

			span, request := fixture.waitForSpans(1)[0], trace.SpanContextFromContext(fixture.request)
			if span.Name() != "work" || !span.SpanContext().Equal(inside) {
				t.Errorf("span %q is not the one that the task received", span.Name())
			}
			if span.SpanKind() != trace.SpanKindConsumer {
				t.Errorf("the span's kind is %v, expected consumer", span.SpanKind())
			}
			links := span.Links()
			isChild := span.Parent().Equal(request) && len(links) == 0
			isLinked := !span.Parent().IsValid() && len(links) == 1 && links[0].SpanContext.Equal(request)
			if isLinked != c.linked || isChild == c.linked {
				t.Errorf("child %v and linked %v, expected only linked=%v", isChild, isLinked, c.linked)
			}
		})
	}
}

func TestSpanOfCallerWithoutSpan(t *testing.T) {
	fixture := newTracingFixture(t)
	requireNoError(t, fixture.exec.Go(t.Context(), succeedingTask))
	if span := fixture.waitForSpans(1)[0]; span.Parent().IsValid() || len(span.Links()) != 0 || span.SpanKind() != trace.SpanKindInternal {
		t.Errorf("parent %v, links %v and kind %v, expected an internal span with neither", span.Parent(), span.Links(), span.SpanKind())
	}
}

func TestSpanOfNamedExecutor(t *testing.T) {
	for name, submit := range map[string]func(*tracingFixture, factory.Task) error{
		"Go": (*tracingFixture).submitDetached, "Submit": (*tracingFixture).submitFuture, "Call": (*tracingFixture).submitCall,
		"Stream": (*tracingFixture).submitStream, "Group": (*tracingFixture).submitToGroup, "Bind": (*tracingFixture).runBound,
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newTracingFixture(t)
			fixture.exec = fixture.exec.With(contextexec.WithName("caf\xe9")).With(contextexec.WithLimit(1))
			requireNoError(t, submit(fixture, succeedingTask))
			got, _ := findAttribute(fixture.waitForSpans(1)[0].Attributes(), "ctxpool.executor.name")
			if got.AsString() != "caf\uFFFD" {
				t.Errorf("ctxpool.executor.name is %q, expected the inherited name as valid UTF-8", got.AsString())
			}
		})
	}
}

func TestSpanOutcome(t *testing.T) {
	for _, c := range []struct {
		name, outcome, status string
		task                  factory.Task
	}{
		{"success", "success", "", succeedingTask},
		{"error", "failure", "task failed", func(context.Context) error { return errors.New("task failed") }},
		{"panic", "failure", "ctxpool: panic: injected", func(context.Context) error { panic("injected") }},
		{"Goexit", "failure", factory.ErrGoexit.Error(), func(context.Context) error { runtime.Goexit(); return nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			fixture := newTracingFixture(t)
			requireNoError(t, fixture.submitDetached(c.task))
			span, failed := fixture.waitForSpans(1)[0], c.outcome == "failure"
			outcome, _ := findAttribute(span.Attributes(), "ctxpool.task.outcome")
			_, hasErrorType := findAttribute(span.Attributes(), "error.type")
			status := span.Status()
			if outcome.AsString() != c.outcome || hasErrorType != failed || status.Description != c.status || (status.Code == codes.Error) != failed {
				t.Errorf("attributes %v and status %v", span.Attributes(), status)
			}
			if c.name == "panic" {
				stack, _ := findAttribute(span.Events()[0].Attributes, "exception.stacktrace")
				if !strings.Contains(stack.AsString(), "TestSpanOutcome") {
					t.Errorf("the stack is not the panic's: %q", stack.AsString())
				}
			}
		})
	}
}

func TestSpanQueueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fixture := newTracingFixture(t)
		release := occupyThread(t, fixture.pool)
		requireNoError(t, errors.Join(fixture.submitDetached(succeedingTask), fixture.submitFuture(succeedingTask)))
		time.Sleep(3 * time.Second)
		release()
		for _, span := range fixture.waitForSpans(2) {
			if got, _ := findAttribute(span.Attributes(), queueTimeKey); got.AsFloat64() != 3 {
				t.Errorf("queue time %v, expected 3", got.AsFloat64())
			}
		}
	})
}

func TestSpanQueueTimeOfInlineWork(t *testing.T) {
	fixture := newTracingFixture(t)
	requireNoError(t, errors.Join(fixture.runBound(succeedingTask), fixture.runInFactory(succeedingTask)))
	for _, span := range fixture.waitForSpans(2) {
		if got, ok := findAttribute(span.Attributes(), queueTimeKey); ok {
			t.Errorf("queue time %v, expected none", got.AsFloat64())
		}
	}
}

func TestSpansOfTimerRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fixture := newTracingFixture(t)
		timer, err := fixture.exec.AtFixedRate(fixture.request, time.Minute, succeedingTask)
		requireNoError(t, err)
		time.Sleep(3*time.Minute + time.Second)
		timer.Stop()
		for _, span := range fixture.waitForSpans(3) {
			if got, ok := findAttribute(span.Attributes(), queueTimeKey); ok || len(span.Links()) != 1 {
				t.Errorf("queue time %v and links %v, expected only a link", got.AsFloat64(), span.Links())
			}
		}
	})
}

func TestSpanOfAbortedTask(t *testing.T) {
	fixture := newTracingFixture(t)
	release := occupyThread(t, fixture.pool)
	future, err := fixture.exec.Submit(fixture.request, func(context.Context) (int, error) { return 0, nil })
	requireNoError(t, err)
	future.Cancel()
	release()
	fixture.waitForSpans(0)
	if n := len(fixture.spans.Started()); n != 1 {
		t.Errorf("%d spans started, expected only the request's", n)
	}
}

func TestContextRetentionByQueuedTask(t *testing.T) {
	type bodyKey struct{}
	fixture := newTracingFixture(t)
	occupyThread(t, fixture.pool)
	exec := contextexec.New(fixture.pool, contextexec.WithPropagators(fixture.tracing), contextexec.WithOnlyValues())
	body := new([1024]byte)
	ref := weak.Make(body)
	requireNoError(t, exec.Go(context.WithValue(fixture.request, bodyKey{}, body), succeedingTask))
	if !waitUntilCollected(ref) {
		t.Error("the submitter's context is still reachable")
	}
}
