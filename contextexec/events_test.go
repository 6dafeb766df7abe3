package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Each subscriber runs under its own context.
func TestSubscriberContexts(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		source := contextexec.NewEventSource[int](fx.NewPool(1).Executor)
		for _, name := range []string{"alice", "", "bob"} {
			addSubscriber(fx, pooltest.NewCancelledContext(fx.ContextFor(name)), source, func(ctx context.Context, price int) error {
				fx.AssertUser(ctx, name)
				events.Add(fmt.Sprint(name, price))
				return ctx.Err()
			})
		}
		fx.AssertErrorIs(errors.Join(source.Publish(fx.ContextFor("system"), 1), source.Publish(pooltest.NewCancelledContext(fx.ContextFor("system")), 2)), nil, "Publish")
		fx.AssertEqual(events.Drain(), "alice1 1 bob1 alice2 2 bob2", "deliveries")
	})
}

// One subscriber's failure goes to the publisher and stops no other.
func TestSubscriberFailureDuringPublish(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		source := contextexec.NewEventSource[int](fx.NewPool(1).Executor)
		for _, task := range []factory.Task{pooltest.FailingApply, pooltest.PanickingTask, events.Task("received")} {
			addSubscriber(fx, fx.Context, source, func(ctx context.Context, _ int) error { return task(ctx) })
		}
		err := source.Publish(fx.Context, 1)
		fx.AssertErrorIs(err, pooltest.ErrApply, "Publish")
		fx.AssertErrorIs(err, pooltest.ErrTask, "Publish")
		fx.AssertEqual(events.Drain(), "received", "deliveries")
		fx.ReceiveReport(pooltest.ErrTask)
	})
}

// A subscriber may subscribe and unsubscribe during a publish.
func TestSubscriptionChangesDuringPublish(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		source := contextexec.NewEventSource[int](fx.NewPool(1).Executor)
		newRecordingSubscriber := func(name string) func(context.Context, int) error {
			return func(ctx context.Context, n int) error { return events.Task(fmt.Sprint(name, n))(ctx) }
		}
		var first, second func()
		first = addSubscriber(fx, fx.Context, source, func(ctx context.Context, n int) error {
			first()
			second()
			fx.AssertErrorIs(ctx.Err(), context.Canceled, "the context of a subscriber that has unsubscribed")
			addSubscriber(fx, fx.Context, source, newRecordingSubscriber("new"))
			return newRecordingSubscriber("first")(ctx, n)
		})
		second = addSubscriber(fx, fx.Context, source, newRecordingSubscriber("second"))
		addSubscriber(fx, fx.Context, source, newRecordingSubscriber("third"))
		fx.AssertErrorIs(source.Publish(fx.Context, 1), nil, "Publish")
		second()
		fx.AssertErrorIs(source.Publish(fx.Context, 2), nil, "Publish")
		fx.AssertEqual(events.Drain(), "first1 third1 third2 new2", "deliveries")
	})
}

// Publishers and subscribers may race.
func TestPublishRacingSubscribe(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var received atomic.Int64
		source := contextexec.NewEventSource[int](fx.NewPool(1).Executor)
		addSubscriber(fx, fx.Context, source, func(context.Context, int) error { received.Add(1); return nil })
		fx.StartConcurrently(4, "a publisher", func(int) {
			for range 50 {
				unsubscribe := addSubscriber(fx, fx.Context, source, func(context.Context, int) error { return nil })
				fx.AssertErrorIs(source.Publish(fx.Context, 1), nil, "Publish")
				unsubscribe()
			}
		})()
		fx.AssertEqual(received.Load(), int64(200), "events received by a permanent subscriber")
	}, pooltest.RealClock)
}

func addSubscriber(fx *pooltest.Fixture, ctx context.Context, s *contextexec.EventSource[int], subscriber func(context.Context, int) error) func() {
	unsubscribe, err := s.Subscribe(ctx, subscriber)
	fx.RequireNoError(err, "Subscribe")
	return unsubscribe
}
