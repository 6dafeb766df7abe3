package broker_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/examples/broker"
	"github.com/ctxpool/ctxpool/factory"
)

func TestProducerContextWithTwoWorkers(t *testing.T) {
	fx := newFixture(t, 50, longAckWait)
	fx.waitAndShutDown(fx.startWorker(fx.handleMessage), fx.startWorker(fx.handleMessage))
}

func TestRedeliveryAfterFailure(t *testing.T) {
	fx := newFixture(t, 1, longAckWait)
	var attempts atomic.Int64
	fx.waitAndShutDown(fx.startWorker(func(ctx context.Context, data []byte) error {
		switch attempts.Add(1) {
		case 1:
			return errors.New("first attempt failed")
		case 2:
			panic("second attempt failed")
		}
		return fx.handleMessage(ctx, data)
	}))
}

func TestRedeliveryAfterForcedShutdown(t *testing.T) {
	fx := newFixture(t, 20, longAckWait)
	started := make(chan struct{}, len(fx.sent))
	blockedWorker := fx.startWorker(func(ctx context.Context, _ []byte) error {
		started <- struct{}{}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	<-started
	<-started

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	err := blockedWorker.Shutdown(cancelled)
	if forced, ok := errors.AsType[*factory.ShutdownError](err); !ok || forced.Running < 2 {
		t.Errorf("got %v, expected a shutdown that cancelled both tasks", err)
	}
	fx.waitAndShutDown(blockedWorker, fx.startWorker(fx.handleMessage))
}

func TestHeaderLetterCase(t *testing.T) {
	fx := newFixture(t, 1, longAckWait)
	js := fx.connectToServer()
	stream, err := js.Stream(t.Context(), "jobs")
	requireNoError(t, err)
	first, err := stream.GetMsg(t.Context(), 1)
	requireNoError(t, err)
	if first.Header.Get("traceparent") == "" {
		t.Errorf("no traceparent in %v", first.Header)
	}
	parent := fmt.Sprintf("00-%v-0123456789abcdef-01", fx.sent["job-0"].trace)
	for _, name := range []string{"traceparent", "Traceparent", "TRACEPARENT"} {
		fx.sent[name] = fx.sent["job-0"]
		header := nats.Header{name: {parent}, "Tenant": {fx.sent[name].tenant}}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "jobs", Header: header, Data: []byte(name)})
		requireNoError(t, err)
	}
	fx.waitAndShutDown(fx.startWorker(fx.handleMessage))
}

func TestMessageSpanKind(t *testing.T) {
	fx := newFixture(t, 1, longAckWait)
	fx.waitAndShutDown(fx.startWorker(fx.handleMessage))
	if spans := fx.spans.Ended(); len(spans) != 2 || spans[1].SpanKind() != trace.SpanKindConsumer {
		t.Errorf("got %v, expected the producer's span and a consumer's", spans)
	}
}

func TestBacklogLongerThanAckWait(t *testing.T) {
	const messages, ackWait = 300, 2 * time.Second
	fx := newFixture(t, messages, ackWait)
	var runs atomic.Int64
	proceed := make(chan struct{})
	worker := fx.startCustomWorker(broker.Worker{Handle: func(ctx context.Context, data []byte) error {
		runs.Add(1)
		<-proceed
		return fx.handleMessage(ctx, data)
	}}, factory.Config{Max: 2})

	time.Sleep(ackWait * 3 / 2) // the broker's clock is the subject, and cannot be faked
	if info := fx.getConsumer().CachedInfo(); info.NumPending < messages/2 {
		t.Errorf("one worker took %d messages, and %d remain for others", info.NumAckPending, info.NumPending)
	}
	close(proceed)
	fx.waitAndShutDown(worker)
	if n := runs.Load(); n != messages {
		t.Errorf("%d messages ran %d times", messages, n)
	}
}

func TestPendingAcksAfterGracefulShutdown(t *testing.T) {
	fx := newFixture(t, 5000, longAckWait)
	for round := range 20 {
		started := make(chan struct{})
		markStarted := sync.OnceFunc(func() { close(started) })
		worker := fx.startCustomWorker(broker.Worker{Handle: func(context.Context, []byte) error { markStarted(); return nil }}, factory.Config{Max: 4})
		receiveValue(t, started, "the worker to start")
		requireNoError(t, worker.Shutdown(t.Context()))
		if n := fx.getConsumer().CachedInfo().NumAckPending; n != 0 {
			t.Fatalf("after shutdown %d, %d messages are unacknowledged", round+1, n)
		}
	}
}

func TestWorkerAfterConsumerRecreation(t *testing.T) {
	fx := newFixture(t, 1, longAckWait)
	js, config := fx.connectToServer(), fx.getConsumer().CachedInfo().Config
	worker := fx.startWorker(fx.handleMessage)
	receiveValue(t, fx.handled, "the message")
	for consumer, isPulling := fx.getConsumer(), false; !isPulling; {
		info, err := consumer.Info(t.Context())
		requireNoError(t, err)
		isPulling = info.NumAckPending == 0 && info.NumWaiting > 0 // a pull request is pending, so the deletion makes it fail
	}
	requireNoError(t, js.DeleteConsumer(t.Context(), "jobs", "workers"))
	_, err := js.CreateConsumer(t.Context(), "jobs", config) // which starts at the first message again
	requireNoError(t, err)
	fx.waitAndShutDown(worker)
}

func TestBackoffAndTerminationOfFailingMessage(t *testing.T) {
	const attempts = 4
	fx := newFixture(t, 1, longAckWait)
	conn := fx.connectToServer().Conn()
	terminated := make(chan *nats.Msg, 1)
	_, err := conn.ChanSubscribe("$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.>", terminated)
	requireNoError(t, errors.Join(err, conn.Flush()))

	times := make(chan time.Time, 1000)
	worker := fx.startCustomWorker(broker.Worker{Attempts: attempts, Handle: func(context.Context, []byte) error {
		times <- time.Now()
		return factory.ErrClosed // of some other pool, so not a reason for immediate redelivery
	}}, factory.Config{})
	receiveValue(t, terminated, "the message to be terminated")
	requireNoError(t, worker.Shutdown(t.Context()))

	if len(times) != attempts {
		t.Fatalf("%d attempts, expected %d", len(times), attempts)
	}
	for last, delay := <-times, 100*time.Millisecond; len(times) > 0; delay *= 2 {
		next := <-times
		if next.Sub(last) < delay {
			t.Errorf("a delay of %v, expected at least %v", next.Sub(last), delay)
		}
		last = next
	}
}

func TestRedeliveryAfterHandlerTimeout(t *testing.T) {
	fx := newFixture(t, 1, longAckWait)
	var attempts atomic.Int64
	fx.waitAndShutDown(fx.startCustomWorker(broker.Worker{Timeout: time.Millisecond, Handle: func(ctx context.Context, data []byte) error {
		<-ctx.Done()
		if attempts.Add(1) == 1 {
			return ctx.Err()
		}
		return fx.handleMessage(ctx, data)
	}}, factory.Config{}))
}

func TestOrderPerTenantWithConcurrentTenants(t *testing.T) {
	fx := newFixture(t, 200, longAckWait)
	var mu sync.Mutex
	finished := make(map[string]int)
	overtaken := make(chan struct{})
	fx.waitAndShutDown(fx.startCustomWorker(broker.Worker{Handle: func(ctx context.Context, data []byte) error {
		switch string(data) {
		case "job-0": // while job-5, of the same tenant, must wait
			<-overtaken
		case "job-11":
			close(overtaken)
		}
		runtime.Gosched()
		mu.Lock()
		defer mu.Unlock()
		tenant := broker.Tenant(ctx)
		first := int(strings.TrimPrefix(tenant, "tenant-")[0] - '0')
		if expected := fmt.Sprint("job-", first+5*finished[tenant]); string(data) != expected {
			t.Errorf("%s finished, expected %s", data, expected)
		}
		finished[tenant]++
		return fx.handleMessage(ctx, data)
	}}, factory.Config{Max: 8}))
}

func TestStartWithAckAllPolicy(t *testing.T) {
	fx := newFixture(t, 0, longAckWait)
	consumer, err := fx.connectToServer().CreateConsumer(t.Context(), "jobs", jetstream.ConsumerConfig{AckPolicy: jetstream.AckAllPolicy})
	requireNoError(t, err)
	_, err = broker.Worker{Consumer: consumer, Handle: fx.handleMessage}.Start(t.Context(), factory.Spec{})
	if err == nil || !strings.Contains(err.Error(), "AckExplicitPolicy") {
		t.Errorf("got %v, expected an error that names the policy", err)
	}
}
