package oteltest

import (
	"errors"
	"testing"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

func TestNilProviders(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))

	metrics, err := otelpool.NewMetrics(nil)
	requireNoError(t, err)
	pool := openPool(t, "", factory.WithListener(metrics.Listen))
	exec := contextexec.New(pool, contextexec.WithPropagators(otelpool.Tracing(nil, "work")))
	var all metricdata.ResourceMetrics
	requireNoError(t, errors.Join(exec.Go(t.Context(), succeedingTask), pool.Wait(t.Context()), reader.Collect(t.Context(), &all)))
	if len(spans.Ended()) != 1 || len(all.ScopeMetrics) != 1 {
		t.Errorf("%d spans and %d meters, expected one of each", len(spans.Ended()), len(all.ScopeMetrics))
	}
}
