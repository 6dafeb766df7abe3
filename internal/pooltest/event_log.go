package pooltest

import (
	"context"
	"strings"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
)

// An EventLog records events in the order they happen.
type EventLog struct {
	mu     sync.Mutex
	events []string
}

// Add records event.
func (l *EventLog) Add(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

// Drain returns the events since the last call, separated by spaces.
func (l *EventLog) Drain() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	events := l.events
	l.events = nil
	return strings.Join(events, " ")
}

// Task returns a task that records name.
func (l *EventLog) Task(name string) factory.Task {
	return func(context.Context) error {
		l.Add(name)
		return nil
	}
}

// Propagator records its Apply as +name and its Restore as -name. It stores
// the identity that it captured under Key(name).
func (l *EventLog) Propagator(name string) factory.Propagator {
	return factory.PropagatorFunc(func(from context.Context) factory.Apply {
		captured := GetUser(from)
		return func(ctx context.Context) (context.Context, factory.Restore, error) {
			l.Add("+" + name)
			return context.WithValue(ctx, Key(name), captured), func(error) error {
				l.Add("-" + name)
				return nil
			}, nil
		}
	})
}
