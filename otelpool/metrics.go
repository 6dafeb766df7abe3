package otelpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/ctxpool/ctxpool/factory"
)

// Metrics measures pools. One serves any number of factories, and is safe for
// concurrent use. Every measurement has the attribute ctxpool.pool.name, and
// pools that share a name are added together.
//
// [Metrics.Listen] records the following. If the task's executor has a name, they also have the
// attribute ctxpool.executor.name.
//
//	ctxpool.task.outcomes        by ctxpool.task.outcome: success, failure or abort; aborts also by ctxpool.abort.reason
//	ctxpool.task.rejections      by ctxpool.rejection.reason
//	ctxpool.task.queue.duration  seconds from acceptance to start or abort
//	ctxpool.task.run.duration    seconds from start to finish, by ctxpool.task.outcome and error.type
//
// A reason is full, queue_timeout, closed, deadlock, context or other.
//
// [Metrics.Observe] adds these, from the fields of [factory.Stats]:
//
//	ctxpool.thread.count       Threads
//	ctxpool.task.running       Running
//	ctxpool.task.queued        Queued
//	ctxpool.task.hung          Hung
//	ctxpool.task.run.limit     Max
//	ctxpool.task.queue.limit   Queue
//	ctxpool.submitter.blocked  Blocked
//
// The keys of an executor's partitions never become attributes, as there may be any
// number of them. Each executor name is a series that is never removed, so use a fixed set of names.
type Metrics struct {
	outcomes, rejections metric.Int64Counter
	queueTime, runTime   metric.Float64Histogram
	series               sync.Map // seriesID to *series
	observer             *poolObserver
}

// The SDK's default buckets suit milliseconds, not seconds.
var durationBuckets = metric.WithExplicitBucketBoundaries(
	0.00001, 0.00005, 0.0001, 0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

// NewMetrics creates the instruments. A nil provider means the global one.
func NewMetrics(provider metric.MeterProvider) (*Metrics, error) {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter, m := provider.Meter(scope, metric.WithInstrumentationVersion(scopeVersion())), new(Metrics)
	var errs [5]error
	m.outcomes, errs[0] = meter.Int64Counter("ctxpool.task.outcomes", metric.WithUnit("{task}"),
		metric.WithDescription("Accepted tasks that have succeeded, failed or been aborted."))
	m.rejections, errs[1] = meter.Int64Counter("ctxpool.task.rejections", metric.WithUnit("{task}"),
		metric.WithDescription("Tasks that a pool did not accept."))
	m.queueTime, errs[2] = meter.Float64Histogram("ctxpool.task.queue.duration", metric.WithUnit("s"), durationBuckets,
		metric.WithDescription("Time from a task's acceptance to its start or abort."))
	m.runTime, errs[3] = meter.Float64Histogram("ctxpool.task.run.duration", metric.WithUnit("s"), durationBuckets,
		metric.WithDescription("Time from a task's start to its finish, restores included."))
	m.observer, errs[4] = newPoolObserver(meter)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("otelpool: creating instruments: %w", err)
	}
	return m, nil
}

// Listen records an event. Give it to [factory.WithListener].
func (m *Metrics) Listen(ctx context.Context, e factory.Event) {
	if e.Kind == factory.Accepted {
		return
	}
	s := m.lookUpSeries(seriesID{e.Pool, e.Executor})
	switch {
	case e.Kind == factory.Rejected:
		m.rejections.Add(ctx, 1, s.rejections[classifyReason(e.Err)].add...)
	case e.Kind == factory.Started:
		m.queueTime.Record(ctx, e.Queued.Seconds(), s.base.record...)
	case e.Aborted:
		m.queueTime.Record(ctx, e.Queued.Seconds(), s.base.record...)
		m.outcomes.Add(ctx, 1, s.aborts[classifyReason(e.Err)].add...)
	case e.Err != nil:
		errorType, _ := classifyError(e.Err)
		m.runTime.Record(ctx, e.Ran.Seconds(), s.newAttributeSet(failureOutcome, errorTypeKey.String(errorType)))
		m.outcomes.Add(ctx, 1, s.failure.add...)
	default:
		m.runTime.Record(ctx, e.Ran.Seconds(), s.success.record...)
		m.outcomes.Add(ctx, 1, s.success.add...)
	}
}

type seriesID struct{ poolName, executorName string }

// series holds the attribute sets of one seriesID, so that only a failure builds one.
type series struct {
	names                  []attribute.KeyValue
	base, success, failure measurementOptions
	rejections, aborts     [reasonCount]measurementOptions
}

// measurementOptions is one attribute set, as the slices that instruments take: a variadic call
// through an interface would allocate them each time.
type measurementOptions struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

func (m *Metrics) lookUpSeries(id seriesID) *series {
	s, ok := m.series.Load(id)
	if !ok {
		s, _ = m.series.LoadOrStore(id, newSeries(id))
	}
	return s.(*series)
}

func newSeries(id seriesID) *series {
	s := &series{names: []attribute.KeyValue{poolKey.String(toValidUTF8(id.poolName))}}
	if id.executorName != "" {
		s.names = append(s.names, executorKey.String(toValidUTF8(id.executorName)))
	}
	s.base, s.success, s.failure = s.newOptions(), s.newOptions(successOutcome), s.newOptions(failureOutcome)
	for reason, name := range reasonNames {
		s.rejections[reason] = s.newOptions(rejectionReasonKey.String(name))
		s.aborts[reason] = s.newOptions(abortOutcome, abortReasonKey.String(name))
	}
	return s
}

func (s *series) newAttributeSet(attributes ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(s.names, attributes)...)
}

func (s *series) newOptions(attributes ...attribute.KeyValue) measurementOptions {
	set := s.newAttributeSet(attributes...)
	return measurementOptions{[]metric.AddOption{set}, []metric.RecordOption{set}}
}
