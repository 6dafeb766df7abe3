// Package broker runs workers that consume from NATS JetStream. The broker
// distributes the messages and keeps each until it is acknowledged. ctxpool
// stays inside each worker, where it runs a message under its producer's tenant
// and trace.
//
// Delivery is at least once, so a handler must be idempotent.
//
// A worker runs each tenant's messages one at a time, in the order that the
// broker delivers them, and different tenants' concurrently. The broker delivers
// a failed message again after later ones, so that it blocks no other. Workers
// that share a consumer know nothing of each other's order; to keep the order
// with several, give each a consumer that filters for its own tenants.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

// A Worker handles a consumer's messages, and acknowledges those that succeed.
type Worker struct {
	Consumer jetstream.Consumer
	Traces   trace.TracerProvider
	Handle   func(ctx context.Context, data []byte) error

	// Timeout cancels the context of one call of Handle. The default is a minute.
	Timeout time.Duration
	// Attempts is how often a message is delivered before a failure is final.
	// The delay between attempts doubles from 100 ms to a minute. The default
	// is 20, which spans about ten minutes. The broker publishes a final
	// failure on $JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.
	Attempts uint64
}

// Start runs the worker on the pool that spec describes, until the returned
// factory is shut down.
func (w Worker) Start(ctx context.Context, spec factory.Spec) (*factory.ThreadFactory, error) {
	consumer := w.Consumer.CachedInfo().Config
	if consumer.AckPolicy != jetstream.AckExplicitPolicy {
		return nil, errors.New("broker: messages finish in any order, so the consumer needs AckExplicitPolicy")
	}
	spec.Queue = cmp.Or(spec.Queue, getDefaultQueueSize(consumer.MaxAckPending))

	threads := factory.New(ctx, factory.WithName("worker"), factory.WithErrorHandler(w.handleError))
	pool, err := threads.Open(ctx, spec.String())
	if err != nil {
		return nil, err
	}
	exec := contextexec.New(pool,
		contextexec.WithOrderPerKey(Tenant),
		contextexec.WithTimeout(cmp.Or(w.Timeout, time.Minute)),
		contextexec.WithPropagators(otelpool.Tracing(w.Traces, "process message",
			otelpool.AsChild(), // stay in the producer's trace
			otelpool.WithSpanKind(trace.SpanKindConsumer),
		)),
	)
	return threads, threads.Go(func(ctx context.Context) error { return w.consume(ctx, exec, consumer.AckWait) })
}

// getDefaultQueueSize is small, so that a backlog stays with the broker. All
// workers together may hold only maxAckPending messages, and one with the
// pool's default queue would take them all.
func getDefaultQueueSize(maxAckPending int) int {
	const maxQueue = 32
	if maxAckPending <= 0 { // no limit
		return maxQueue
	}
	return cmp.Or(min(maxQueue, maxAckPending/4), factory.NoQueue)
}

// fetchTimeout is how long one request for a message lasts, and so how long an
// idle worker takes to shut down.
const fetchTimeout = 500 * time.Millisecond

// consume is a daemon, so a shutdown cancels ctx. A full pool blocks it, which
// keeps the backlog in the broker, for other workers.
//
// It completes each request, even in a shutdown. The broker may already have
// answered one that is abandoned, and that message would be delayed by ackWait.
// The client's Messages iterator does abandon them, and with a buffer of one it
// can also miss its next request and hang.
func (w Worker) consume(ctx context.Context, exec *contextexec.ContextExecutor, ackWait time.Duration) error {
	uncancelled := context.WithoutCancel(ctx) // the pool accepts a daemon's tasks unless the shutdown is forced
	for ctx.Err() == nil {
		msg, err := w.Consumer.Next(jetstream.FetchMaxWait(fetchTimeout))
		switch {
		case errors.Is(err, nats.ErrTimeout):
			continue
		case errors.Is(err, nats.ErrConnectionClosed):
			return err
		case err != nil: // the broker may be restarting, or electing a leader
			w.handleError(ctx, err)
			time.Sleep(fetchTimeout)
			continue
		}
		d := newDelivery(msg, ackWait)
		producer := context.WithValue(withProducerContext(uncancelled, msg.Headers()), deliveryKey{}, d)
		if err := exec.Go(producer, func(ctx context.Context) error { return d.run(ctx, w.Handle) }); err != nil {
			w.handleError(producer, err)
		}
	}
	return nil
}

type deliveryKey struct{}

// handleError receives the error of every task that fails, panics or is aborted
// by a forced shutdown, with that task's values.
func (w Worker) handleError(ctx context.Context, err error) {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		err = errors.Join(err, d.reject(cmp.Or(w.Attempts, 20)))
	}
	slog.ErrorContext(ctx, "worker", "tenant", Tenant(ctx), "error", err)
}
