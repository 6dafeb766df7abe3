package queue

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/task"
)

// Work is one task: a Func, or a type that embeds Base.
type Work interface {
	task.Body
	// Finish receives the outcome. It is called under the pool's lock, so it must neither
	// block nor call the pool. In a job that continues on error, it also receives the refusal
	// of a submitter that had blocked.
	Finish(*task.Outcome)

	// Context returns nil for a Func.
	Context() *task.Task
}

// A Func is Work that runs as the owner, and costs no allocation.
type Func func(ctx context.Context) error

// Run implements Work.
func (f Func) Run(ctx context.Context) error { return f(ctx) }

// Function implements Work.
func (f Func) Function() uintptr { return task.AddressOf(f) }

// Finish implements Work.
func (Func) Finish(*task.Outcome) {}

// Context implements Work.
func (Func) Context() *task.Task { return nil }

// Base is embedded in Work that has a context of its own.
type Base struct{ task.Task }

// Context implements Work.
func (b *Base) Context() *task.Task { return &b.Task }

// A ContextFunc is a function with a context of its own.
type ContextFunc struct {
	Base
	Func Func
}

// Run implements Work.
func (c *ContextFunc) Run(ctx context.Context) error { return c.Func(ctx) }

// Function implements Work.
func (c *ContextFunc) Function() uintptr { return c.Func.Function() }

// Finish drops the closure, since the task may have kept its context.
func (c *ContextFunc) Finish(*task.Outcome) { c.Func = nil }
