package broker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/examples/broker"
	"github.com/ctxpool/ctxpool/factory"
)

const timeout = 30 * time.Second

// producerValues are what a message carries besides its data.
type producerValues struct {
	tenant string
	trace  trace.TraceID
}

func getProducerValues(ctx context.Context) producerValues {
	return producerValues{broker.Tenant(ctx), trace.SpanContextFromContext(ctx).TraceID()}
}

// A fixture is a real server with messages waiting in it.
type fixture struct {
	t       *testing.T
	url     string
	traces  trace.TracerProvider
	spans   *tracetest.SpanRecorder
	sent    map[string]producerValues
	handled chan string
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// longAckWait is longer than any test, so that a message that a worker neither
// acknowledges nor rejects is not redelivered.
const longAckWait = time.Hour

// newFixture publishes job-0, job-1 and so on, round-robin for five tenants.
func newFixture(t *testing.T, messages int, ackWait time.Duration) *fixture {
	t.Parallel()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	})
	requireNoError(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(timeout) {
		t.Fatal("the server did not start")
	}

	spans := tracetest.NewSpanRecorder()
	fx := &fixture{t, s.ClientURL(), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), spans, make(map[string]producerValues), make(chan string, 10_000)}
	js := fx.connectToServer()
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "jobs", Storage: jetstream.MemoryStorage})
	requireNoError(t, err)
	_, err = js.CreateConsumer(t.Context(), "jobs", jetstream.ConsumerConfig{Durable: "workers", AckWait: ackWait})
	requireNoError(t, err)
	for n := range messages {
		ctx, span := fx.traces.Tracer("test").Start(broker.WithTenant(t.Context(), fmt.Sprint("tenant-", n%5)), "produce")
		data := fmt.Sprint("job-", n)
		fx.sent[data] = getProducerValues(ctx)
		requireNoError(t, broker.Publish(ctx, js, "jobs", []byte(data)))
		span.End()
	}
	return fx
}

func (fx *fixture) connectToServer() jetstream.JetStream {
	conn, err := nats.Connect(fx.url)
	requireNoError(fx.t, err)
	fx.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	requireNoError(fx.t, err)
	return js
}

func (fx *fixture) getConsumer() jetstream.Consumer {
	consumer, err := fx.connectToServer().Consumer(fx.t.Context(), "jobs", "workers")
	requireNoError(fx.t, err)
	return consumer
}

func (fx *fixture) startWorker(handle func(context.Context, []byte) error) *factory.ThreadFactory {
	return fx.startCustomWorker(broker.Worker{Handle: handle}, factory.Config{Max: 2, Queue: 2})
}

func (fx *fixture) startCustomWorker(w broker.Worker, cfg factory.Config) *factory.ThreadFactory {
	w.Consumer, w.Traces = fx.getConsumer(), fx.traces
	threads, err := w.Start(fx.t.Context(), factory.Spec{Config: cfg})
	requireNoError(fx.t, err)
	return threads
}

func (fx *fixture) handleMessage(ctx context.Context, data []byte) error {
	if got, expected := getProducerValues(ctx), fx.sent[string(data)]; got != expected {
		fx.t.Errorf("%s ran under %v, expected %v", data, got, expected)
	}
	fx.handled <- string(data)
	return nil
}

func receiveValue[T any](t *testing.T, c <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(timeout):
		t.Fatal("timed out waiting for", what)
		panic("unreachable")
	}
}

// waitAndShutDown waits until every message has succeeded, and stops the workers.
func (fx *fixture) waitAndShutDown(workers ...*factory.ThreadFactory) {
	for done := make(map[string]bool); len(done) < len(fx.sent); {
		done[receiveValue(fx.t, fx.handled, "every message to be handled")] = true
	}
	for _, threads := range workers {
		requireNoError(fx.t, threads.Shutdown(fx.t.Context()))
	}
	if info := fx.getConsumer().CachedInfo(); info.NumAckPending != 0 || info.NumPending != 0 {
		fx.t.Errorf("%d messages unacknowledged and %d undelivered, expected none", info.NumAckPending, info.NumPending)
	}
}
