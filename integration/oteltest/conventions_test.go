package oteltest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

type statusError string

func (e statusError) Error() string     { return "status " + string(e) }
func (e statusError) ErrorType() string { return string(e) }

func newFailingTask(err error) factory.Task { return func(context.Context) error { return err } }

func TestErrorTypeInSpansAndMetrics(t *testing.T) {
	for expected, task := range map[string]factory.Task{
		"panic":                    func(context.Context) error { panic(statusError("500")) },
		"goexit":                   func(context.Context) error { runtime.Goexit(); return nil },
		"context.Canceled":         newFailingTask(fmt.Errorf("order 17: %w", context.Canceled)),
		"context.DeadlineExceeded": newFailingTask(context.DeadlineExceeded),
		"factory.ErrFull":          newFailingTask(factory.ErrFull),
		"factory.ErrQueueTimeout":  newFailingTask(factory.ErrQueueTimeout),
		"503":                      newFailingTask(fmt.Errorf("order 17: %w", statusError("503"))),
		"syscall.Errno":            newFailingTask(errors.Join(fmt.Errorf("order 17: %w", syscall.EINVAL), errors.New("and more"))),
		"*fmt.wrapError":           newFailingTask(fmt.Errorf("order 17: %w", error(nil))),
		"*fs.PathError":            newFailingTask((*fs.PathError)(nil)),
	} {
		t.Run(expected, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fixture := newTracingFixture(t)
				metrics, assertReadings := newMetrics(t)
				fixture.pool = openPool(t, "", factory.WithListener(metrics.Listen))
				requireNoError(t, contextexec.New(fixture.pool, contextexec.WithPropagators(fixture.tracing)).Go(fixture.request, task))

				span := fixture.waitForSpans(1)[0]
				event := span.Events()[0]
				ofSpan, _ := findAttribute(span.Attributes(), semconv.ErrorTypeKey)
				ofEvent, _ := findAttribute(event.Attributes, semconv.ExceptionTypeKey)
				message, _ := findAttribute(event.Attributes, semconv.ExceptionMessageKey)
				if ofSpan.AsString() != expected || ofEvent.AsString() != expected ||
					event.Name != semconv.ExceptionEventName || message.AsString() != span.Status().Description {
					t.Errorf("the span has %v, and the event %v", span.Attributes(), event)
				}
				assertReadings(readings{
					"ctxpool.task.outcomes default failure":                            1,
					"ctxpool.task.queue.duration default count":                        1,
					"ctxpool.task.queue.duration default s":                            0,
					"ctxpool.task.run.duration default failure " + expected + " count": 1,
					"ctxpool.task.run.duration default failure " + expected + " s":     0,
				})
			})
		})
	}
}

func TestScopeVersion(t *testing.T) {
	fixture, reader := newTracingFixture(t), sdkmetric.NewManualReader()
	metrics, err := otelpool.NewMetrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	requireNoError(t, err)
	metrics.Observe(fixture.pool)
	var all metricdata.ResourceMetrics
	requireNoError(t, errors.Join(fixture.submitDetached(succeedingTask), reader.Collect(t.Context(), &all)))

	// This module replaces ctxpool with a directory, which has no release's number.
	if traces, meters := fixture.waitForSpans(1)[0].InstrumentationScope(), all.ScopeMetrics[0].Scope; traces.Version != "(devel)" || meters != traces {
		t.Errorf("the scopes are %v and %v, expected the version (devel) in both", traces, meters)
	}
}

func TestInvalidUTF8InExportedText(t *testing.T) {
	fixture := newTracingFixture(t)
	requireNoError(t, fixture.submitDetached(newFailingTask(errors.New("caf\xe9"))))
	if got := fixture.waitForSpans(1)[0].Status().Description; got != "caf\uFFFD" {
		t.Errorf("the status is %q", got)
	}

	metrics, assertReadings := newMetrics(t)
	metrics.Listen(t.Context(), factory.Event{Kind: factory.Rejected, Pool: "caf\xe9", Executor: "th\xe9", Err: factory.ErrFull})
	assertReadings(readings{"ctxpool.task.rejections caf\uFFFD th\uFFFD full": 1})
}
