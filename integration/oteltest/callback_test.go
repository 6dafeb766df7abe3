package oteltest

import (
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/ctxpool/ctxpool/otelpool"
)

// A countingProvider is the SDK's, and counts the callbacks that it holds.
type countingProvider struct {
	metric.MeterProvider
	callbacks *atomic.Int64
}

type countingMeter struct {
	metric.Meter
	callbacks *atomic.Int64
}

type countingRegistration struct {
	metric.Registration
	callbacks *atomic.Int64
}

func (p countingProvider) Meter(name string, opts ...metric.MeterOption) metric.Meter {
	return countingMeter{p.MeterProvider.Meter(name, opts...), p.callbacks}
}

func (m countingMeter) RegisterCallback(f metric.Callback, instruments ...metric.Observable) (metric.Registration, error) {
	m.callbacks.Add(1)
	registration, err := m.Meter.RegisterCallback(f, instruments...)
	return countingRegistration{registration, m.callbacks}, err
}

func (r countingRegistration) Unregister() error {
	r.callbacks.Add(-1)
	return r.Registration.Unregister()
}

func TestCallbackRegistrationLifetime(t *testing.T) {
	var callbacks atomic.Int64
	metrics, err := otelpool.NewMetrics(countingProvider{
		sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())), &callbacks,
	})
	requireNoError(t, err)
	if n := callbacks.Load(); n != 0 {
		t.Fatalf("%d callbacks before any pool is observed, expected none", n)
	}
	for range 2 {
		first, second := openPool(t, ""), openPool(t, "")
		metrics.Observe(first)
		metrics.Observe(second)
		if n := callbacks.Load(); n != 1 {
			t.Fatalf("%d callbacks for two pools, expected one", n)
		}
		requireNoError(t, first.Shutdown(t.Context()))
		requireNoError(t, second.Shutdown(t.Context()))
		if !collectGarbageUntil(func() bool { return callbacks.Load() == 0 }) {
			t.Fatal("the callback outlived its pools")
		}
	}
}
