package otelpool_test

import (
	"testing"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

// The tests that read spans and measurements need the SDK, and are in
// integration/oteltest.

func TestListenAllocations(t *testing.T) {
	metrics, err := otelpool.NewMetrics(noop.NewMeterProvider())
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	for _, e := range []factory.Event{
		{Pool: "billing", Kind: factory.Accepted},
		{Pool: "billing", Kind: factory.Rejected, Err: factory.ErrFull},
		{Pool: "billing", Executor: "api", Kind: factory.Rejected, Err: factory.ErrQueueTimeout},
		{Pool: "billing", Kind: factory.Started},
		{Pool: "billing", Kind: factory.Finished},
		{Pool: "billing", Kind: factory.Finished, Err: factory.ErrClosed, Aborted: true},
	} {
		if n := testing.AllocsPerRun(100, func() { metrics.Listen(ctx, e) }); n != 0 {
			t.Errorf("%+v: %v allocations, expected 0", e, n)
		}
	}
}
