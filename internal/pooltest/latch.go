package pooltest

import (
	"context"
	"fmt"

	"github.com/ctxpool/ctxpool/factory"
)

// A Latch blocks tasks until it is released or the case ends. They ignore their
// own contexts meanwhile.
type Latch struct {
	fx       *Fixture
	Arrivals chan context.Context
	Released context.Context
	Release  func()
}

// NewLatch returns a latch that has not been released.
func (fx *Fixture) NewLatch() *Latch {
	latch := &Latch{fx: fx, Arrivals: make(chan context.Context, 256)}
	latch.Released, latch.Release = WithCancel(fx.Context)
	return latch
}

// Task records its arrival, and blocks until the latch is released.
func (l *Latch) Task(ctx context.Context) error {
	l.Arrivals <- ctx
	<-l.Released.Done()
	return nil
}

// Block is Task as a function for a library's Submit.
func (l *Latch) Block() { _ = l.Task(l.Released) }

// Then returns a task that blocks on the latch and then calls next.
func (l *Latch) Then(next factory.Task) factory.Task {
	return func(ctx context.Context) error {
		_ = l.Task(ctx)
		return next(ctx)
	}
}

// WaitForArrivals waits until n more tasks have arrived, and returns the last's context.
func (l *Latch) WaitForArrivals(n int) (ctx context.Context) {
	for i := range n {
		ctx = l.fx.Receive(l.Arrivals, fmt.Sprintf("%d running at once, got %d", n, i))
	}
	return ctx
}

// AssertNoArrival checks that no other task has arrived.
func (l *Latch) AssertNoArrival(description string) {
	l.fx.WaitForQuiescence()
	l.fx.AssertTrue(len(l.Arrivals) == 0, description)
}
