package pooltest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/factory"
)

// AssertResourcesClosed checks that every thread and library pool has been closed once.
func (fx *Fixture) AssertResourcesClosed(c *CountingLocal) {
	closedIDs := c.ClosedIDs()
	fx.AssertEqual([]int{len(closedIDs), len(slices.Compact(closedIDs))}, []int{int(c.Opened.Load()), int(c.Opened.Load())},
		"restores and threads restored, against initializations")
	fx.AssertEqual(fx.Spy.UnclosedPoolCount(), 0, "unclosed library pools")
	fx.AssertEqual(fx.Spy.ActiveWorkers.Load(), int64(0), "workers still held")
}

// NewPropagator makes a propagator that calls apply, and restore if that is not nil.
func NewPropagator(apply factory.Task, restore factory.Restore) factory.Propagator {
	return factory.PropagatorFunc(func(context.Context) factory.Apply {
		return func(ctx context.Context) (context.Context, factory.Restore, error) { return ctx, restore, apply(ctx) }
	})
}

// FailingApply is an apply for NewPropagator that returns ErrApply.
func FailingApply(context.Context) error { return ErrApply }

// FailingRestore is a restore that returns ErrRestore.
func FailingRestore(error) error { return ErrRestore }

// CountingLocal is a Local that numbers its resources from 1, and so identifies threads.
type CountingLocal struct {
	*factory.Local[int]
	Opened atomic.Int64
	mu     sync.Mutex
	closed []int
}

// NewCountingLocal returns a Local that has opened no resource.
func NewCountingLocal() *CountingLocal {
	c := new(CountingLocal)
	c.Local = factory.NewLocal(
		func(context.Context) (int, error) { return int(c.Opened.Add(1)), nil },
		func(n int) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.closed = append(c.closed, n)
			return nil
		})
	return c
}

// Option gives each thread of a factory a resource of c.
func (c *CountingLocal) Option() factory.Option { return factory.WithPropagators(c) }

// ClosedIDs returns the resources that have been closed, sorted.
func (c *CountingLocal) ClosedIDs() []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(slices.Values(c.closed))
}

// CheckLocal returns a task that checks that its thread has resource n, or none if 0.
func (fx *Fixture) CheckLocal(c *CountingLocal, n int) factory.Task {
	return func(ctx context.Context) error {
		if got, ok := c.Get(ctx); got != n || ok != (n != 0) {
			fx.Errorf("Local.Get: got %d, %t, expected %d, %t", got, ok, n, n != 0)
		}
		return nil
	}
}
