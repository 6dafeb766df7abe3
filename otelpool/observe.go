package otelpool

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"weak"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/ctxpool/ctxpool/factory"
)

// Observe reports pool's counts and limits at every collection, which costs its
// tasks nothing. There is nothing to undo: a pool that has shut down counts as
// zero, and is removed once it has been garbage collected. Observing a pool again, or
// a nil one, does nothing.
func (m *Metrics) Observe(pool *factory.Pool) {
	if pool == nil {
		return
	}
	ref, o := weak.Make(pool), m.observer
	if _, isObserved := o.pools.LoadOrStore(ref, nil); isObserved {
		return
	}
	o.addToPoolCount(+1)
	runtime.AddCleanup(pool, func(ref poolRef) {
		o.pools.Delete(ref)
		go o.addToPoolCount(-1) // it can wait for a collection, which would delay other cleanups
	}, ref)
}

type poolRef = weak.Pointer[factory.Pool]

// gauges lists the instruments that are read from a pool's Stats.
var gauges = [...]struct {
	name, unit, description string
	read                    func(factory.Stats) int
}{
	{"ctxpool.thread.count", "{thread}", "Threads that hold a worker of the pool library.",
		func(s factory.Stats) int { return s.Threads }},
	{"ctxpool.task.running", "{task}", "Permits that tasks hold.",
		func(s factory.Stats) int { return s.Running }},
	{"ctxpool.task.queued", "{task}", "Accepted tasks that wait to start.",
		func(s factory.Stats) int { return s.Queued }},
	{"ctxpool.task.hung", "{task}", "Running tasks that are past the hung threshold.",
		func(s factory.Stats) int { return s.Hung }},
	{"ctxpool.task.run.limit", "{task}", "Tasks that may run at once.",
		func(s factory.Stats) int { return s.Max }},
	{"ctxpool.task.queue.limit", "{task}", "Tasks that may wait, without the reserve.",
		func(s factory.Stats) int { return s.Queue }},
	{"ctxpool.submitter.blocked", "{submitter}", "Calls that wait for capacity.",
		func(s factory.Stats) int { return s.Blocked }},
}

// A poolObserver owns the observed pools and the callback that reads them. A provider
// keeps a callback for ever, so it is registered only while there are pools.
type poolObserver struct {
	meter       metric.Meter
	instruments [len(gauges)]metric.Int64ObservableUpDownCounter
	pools       sync.Map // a set of poolRef

	// The SDK holds one lock both to register a callback and to call it, so
	// collect must not take mu.
	mu           sync.Mutex
	poolCount    int
	registration metric.Registration
}

func newPoolObserver(meter metric.Meter) (*poolObserver, error) {
	o := &poolObserver{meter: meter}
	var errs [len(gauges)]error
	for i, g := range gauges {
		o.instruments[i], errs[i] = meter.Int64ObservableUpDownCounter(g.name,
			metric.WithUnit(g.unit), metric.WithDescription(g.description))
	}
	return o, errors.Join(errs[:]...)
}

// addToPoolCount records that a pool was added or removed. It registers the callback for the
// first, and unregisters it after the last.
func (o *poolObserver) addToPoolCount(delta int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.poolCount += delta
	var err error
	switch {
	case o.poolCount > 0 && o.registration == nil:
		var instruments []metric.Observable
		for _, instrument := range o.instruments {
			instruments = append(instruments, instrument)
		}
		o.registration, err = o.meter.RegisterCallback(o.collect, instruments...)
	case o.poolCount == 0 && o.registration != nil:
		err, o.registration = o.registration.Unregister(), nil
	}
	if err != nil {
		otel.Handle(fmt.Errorf("otelpool: observing pools: %w", err))
	}
}

// collect adds up the pools of each name itself, because OpenTelemetry does not specify
// the result of two observations with the same attributes.
func (o *poolObserver) collect(_ context.Context, observer metric.Observer) error {
	totals := make(map[string][len(gauges)]int64)
	for ref := range o.pools.Range {
		pool := ref.(poolRef).Value()
		if pool == nil {
			continue
		}
		name, stats := toValidUTF8(pool.Name()), pool.Stats()
		if pool.Closed() && stats.Threads+stats.Running+stats.Queued == 0 {
			stats = factory.Stats{} // or its limits would add to those of its successor
		}
		total := totals[name]
		for i, g := range gauges {
			total[i] += int64(g.read(stats))
		}
		totals[name] = total
	}
	for name, total := range totals {
		nameOption := metric.WithAttributes(poolKey.String(name))
		for i, instrument := range o.instruments {
			observer.ObserveInt64(instrument, total[i], nameOption)
		}
	}
	return nil
}
