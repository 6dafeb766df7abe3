package pooltest

import (
	"context"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
)

// A Listener keeps events by the identity of their task.
type Listener struct {
	fx     *Fixture
	mu     sync.Mutex
	events map[string][]factory.Event
}

// NewListener returns a listener with no events.
func (fx *Fixture) NewListener() *Listener {
	return &Listener{fx: fx, events: make(map[string][]factory.Event)}
}

// Option registers the listener with a factory.
func (l *Listener) Option() factory.Option {
	return factory.WithListener(func(ctx context.Context, e factory.Event) {
		l.fx.AssertErrorIs(ctx.Err(), nil, "a listener's context")
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events[GetUser(ctx)] = append(l.events[GetUser(ctx)], e)
	})
}

// AssertEvents checks a task's events and the last one's error, and returns that event.
func (l *Listener) AssertEvents(name, expected string, expectedErr error) (last factory.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var kinds EventLog
	for _, last = range l.events[name] {
		if last.Kind == factory.Finished && last.Aborted {
			kinds.Add("aborted")
		} else {
			kinds.Add(last.Kind.String())
		}
	}
	l.fx.AssertEqual(kinds.Drain(), expected, "the events of task "+name)
	l.fx.AssertErrorIs(last.Err, expectedErr, "the last event of task "+name)
	return last
}
