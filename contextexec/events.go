package contextexec

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/task"
)

// An EventSource delivers events to subscribers, each under the context that it
// subscribed with and never the publisher's. It is safe for concurrent use,
// also from its subscribers.
type EventSource[T any] struct {
	exec *ContextExecutor

	mu            sync.Mutex
	subscriptions []*atomic.Pointer[subscription[T]] // publishers read it unlocked, so it is only added to or replaced
	endedCount    int                                // how many of them are nil
}

type subscription[T any] struct {
	capture    task.Capture
	lifetime   context.Context
	subscriber func(context.Context, T) error
}

// NewEventSource returns a source that captures and applies contexts as e does. It
// takes no capacity of e's pool.
func NewEventSource[T any](e *ContextExecutor) *EventSource[T] { return &EventSource[T]{exec: e} }

// executor returns nil for a nil or zero source.
func (s *EventSource[T]) executor() *ContextExecutor {
	if s == nil {
		return nil
	}
	return s.exec
}

// Subscribe adds a subscriber for later events, under ctx's values and labels.
// The subscription outlives ctx. unsubscribe ends it: publishers skip the
// subscriber from then on, and calls in progress are cancelled but not waited for.
func (s *EventSource[T]) Subscribe(ctx context.Context, subscriber func(ctx context.Context, event T) error) (unsubscribe func(), err error) {
	var d callData
	if err := s.executor().readContext(ctx, subscriber != nil, 0, &d); err != nil {
		return nil, err
	}
	lifetime, end := context.WithCancel(context.Background())
	slot := new(atomic.Pointer[subscription[T]])
	slot.Store(&subscription[T]{d.capture, lifetime, subscriber})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions = append(s.subscriptions, slot)
	return func() {
		if slot.Swap(nil) != nil {
			end()
			s.countEnded()
		}
	}, nil
}

// countEnded drops the ended subscriptions once they are the majority, so that each
// costs little.
func (s *EventSource[T]) countEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endedCount++
	if 2*s.endedCount > len(s.subscriptions) {
		s.endedCount = 0
		s.subscriptions = slices.DeleteFunc(slices.Clone(s.subscriptions), func(slot *atomic.Pointer[subscription[T]]) bool { return slot.Load() == nil })
	}
}

// Publish calls the subscribers one by one on this goroutine, in the order they
// subscribed, and returns their errors and panics joined. A subscriber's failure does not
// stop the others. ctx is the publisher's own, and subscribers see nothing of it.
// Afterwards the goroutine has ctx's labels again. Under WithLockOSThread, subscribers
// run as bound functions do; see [ContextExecutor.Bind].
func (s *EventSource[T]) Publish(ctx context.Context, event T) error {
	if err := s.executor().checkArguments(ctx, true); err != nil {
		return err
	}
	s.mu.Lock()
	subscriptions := s.subscriptions
	s.mu.Unlock()
	var errs []error
	for _, slot := range subscriptions {
		sub := slot.Load()
		if sub == nil {
			continue
		}
		err := s.exec.env.RunInline(&sub.capture, s.exec.name(), ctx, sub.lifetime, func(ctx context.Context) error { return sub.subscriber(ctx, event) })
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
