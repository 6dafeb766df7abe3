package otelpool_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

func ExampleTracing() {
	ctx := context.Background()
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	exec := contextexec.New(pool, contextexec.WithPropagators(
		otelpool.Tracing(otel.GetTracerProvider(), "load user"),
	))

	request := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
		"traceparent": "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01",
	})
	future, err := exec.Submit(request, func(ctx context.Context) (trace.TraceID, error) {
		return trace.SpanContextFromContext(ctx).TraceID(), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Wait(request))

	if err := threads.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: 0123456789abcdef0123456789abcdef <nil>
}

func ExampleMetrics() {
	ctx := context.Background()
	metrics, err := otelpool.NewMetrics(otel.GetMeterProvider())
	if err != nil {
		log.Fatal(err)
	}
	threads := factory.New(ctx, factory.WithName("billing"), factory.WithListener(metrics.Listen))
	pool, err := threads.Open(ctx, "?max=8")
	if err != nil {
		log.Fatal(err)
	}
	metrics.Observe(pool)

	err = pool.Go(ctx, func(context.Context) error {
		fmt.Println("counted and timed under", pool.Name())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := threads.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: counted and timed under billing
}

// Tasks that handle a broker's messages are consumers, in their producers' traces.
func ExampleWithSpanKind() {
	ctx := context.Background()
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	exec := contextexec.New(pool, contextexec.WithPropagators(
		otelpool.Tracing(kindPrinter{}, "process orders", otelpool.AsChild(), otelpool.WithSpanKind(trace.SpanKindConsumer)),
	))

	if err := exec.Go(ctx, func(context.Context) error { return nil }); err != nil {
		log.Fatal(err)
	}
	if err := threads.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: process orders: consumer
}

// A kindPrinter is a stub of an SDK. It prints the name and kind of each span.
type kindPrinter struct{ noop.TracerProvider }

func (kindPrinter) Tracer(string, ...trace.TracerOption) trace.Tracer { return printingTracer{} }

type printingTracer struct{ noop.Tracer }

func (p printingTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	config := trace.NewSpanStartConfig(opts...)
	fmt.Printf("%s: %v\n", name, config.SpanKind())
	return p.Tracer.Start(ctx, name, opts...)
}
