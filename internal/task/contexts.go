package task

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// A callbackContext is the context of an error handler or a listener. It has a task's values,
// without its cancellation or Locals.
type callbackContext struct {
	values snapshot.Snapshot
	runner atomic.Pointer[Runner]
}

func (c *callbackContext) Runner() *Runner              { return c.runner.Load() }
func (c *callbackContext) Snapshot() *snapshot.Snapshot { return &c.values }
func (*callbackContext) Deadline() (time.Time, bool)    { return time.Time{}, false }
func (*callbackContext) Done() <-chan struct{}          { return nil }
func (*callbackContext) Err() error                     { return nil }
func (*callbackContext) String() string                 { return "ctxpool.values" }

func (c *callbackContext) Value(key any) any {
	switch key.(type) {
	case identityKey:
		return c
	case *LocalKey:
		return nil
	}
	return c.values.Value(key)
}

// A cancellableContext is a callbackContext that ends with a standard context.
type cancellableContext struct {
	callbackContext
	lifetime context.Context
	deadline time.Time
}

func (c *cancellableContext) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }
func (c *cancellableContext) Done() <-chan struct{}       { return c.lifetime.Done() }
func (c *cancellableContext) Err() error                  { return c.lifetime.Err() }

func (c *cancellableContext) Value(key any) any {
	if key == cancelKey {
		return c.lifetime.Value(key)
	}
	return c.callbackContext.Value(key)
}

// NewGroupContext returns a context that has the given values and the caller's identity, and
// can also be cancelled by itself. original is the context that c was read from.
func (c *Caller) NewGroupContext(values snapshot.Snapshot, original context.Context) (context.Context, context.CancelCauseFunc) {
	g := &groupContext{identity: c.Identity, original: original}
	lifetime, cancel := c.Derive()
	g.values, g.lifetime, g.deadline = values, lifetime, c.deadline
	return g, cancel
}

type groupContext struct {
	cancellableContext
	identity Identity
	original context.Context // for its Locals
}

func (*groupContext) String() string { return "ctxpool.group" }

func (g *groupContext) Value(key any) any {
	switch key.(type) {
	case identityKey:
		return g.identity
	case *LocalKey:
		if RunnerOf(g.identity) != nil {
			return g.original.Value(key)
		}
	}
	return g.cancellableContext.Value(key)
}
