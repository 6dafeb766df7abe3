package task

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// A Cancellation is the deadline and the cancellation of a user's context, read out of
// it during the call that it was given to. From then on nothing has to ask that
// context for a value, by which time a framework may have recycled it. The zero
// Cancellation never ends.
//
// Only Err and Derive can call a method of the user's context, and only once
// it has ended. The rest are safe under a lock.
type Cancellation struct {
	ctx      context.Context // package context's own canceller, or a *customContext
	done     <-chan struct{} // of ctx
	deadline time.Time
}

var neverCancelled Cancellation

// CancellationOf returns ctx's Cancellation.
func CancellationOf(ctx context.Context) (c Cancellation) {
	c.read(ctx)
	return c
}

// read makes c, which is zero, ctx's Cancellation.
func (c *Cancellation) read(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		c.deadline = deadline
	}
	done := ctx.Done()
	if done == nil {
		return
	}
	// Package context uses the same lookup to find the canceller behind a chain of contexts.
	canceller, _ := ctx.Value(cancelKey).(context.Context)
	if reflect.TypeOf(canceller) != cancellerType {
		canceller = nil
	}
	c.ctx, c.done = canceller, done
	if canceller == nil || canceller.Done() != done {
		c.ctx = &customContext{ctx, done, canceller}
	}
}

// CanEnd reports whether the context can be cancelled.
func (c *Cancellation) CanEnd() bool { return c.ctx != nil }

// Deadline is the context's Deadline.
func (c *Cancellation) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }

// Done is the context's Done.
func (c *Cancellation) Done() <-chan struct{} { return c.done }

// HasEnded reports whether the context has ended.
func (c *Cancellation) HasEnded() bool { return c.done != nil && IsClosed(c.done) }

// WaitFor waits for done, and reports whether it was closed. That wins over the end of
// the context.
func (c *Cancellation) WaitFor(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-c.Done():
		return IsClosed(done)
	}
}

// Err returns the error for work that the end of the context has prevented. It matches
// both the context's error and its cause.
func (c *Cancellation) Err() error {
	err, cause := c.ctx.Err(), context.Cause(c.ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// Derive returns a context that ends with c. Only its Done, Err and cause may be used.
func (c *Cancellation) Derive() (context.Context, context.CancelCauseFunc) {
	if c.ctx == nil {
		return context.WithCancelCause(context.Background())
	}
	return context.WithCancelCause(c.ctx)
}

// AfterFunc is context.AfterFunc.
func (c *Cancellation) AfterFunc(f func()) (stop func() bool) {
	ctx := c.ctx
	if _, ok := ctx.(*customContext); ok || ctx == nil {
		ctx = &customContext{Context: context.Background(), done: c.Done()}
	}
	return context.AfterFunc(ctx, f)
}

// A customContext is a context that ends by other means than package context's.
type customContext struct {
	context.Context
	done      <-chan struct{}
	canceller context.Context // where its cause may be; it can be nil
}

func (f *customContext) Done() <-chan struct{} { return f.done }

func (f *customContext) Value(any) any { return f.canceller } // only cancelKey is ever asked

// Err may be called on a goroutine of package context's, which a panic would crash.
func (f *customContext) Err() (err error) {
	if !IsClosed(f.done) {
		return nil
	}
	defer func() {
		if recover() != nil || err == nil {
			err = context.Canceled
		}
	}()
	return f.Context.Err()
}

// IsClosed reports whether channel, which is never sent on, has been closed.
func IsClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

var cancelKey = snapshot.CancelKey()

// cancellerType is what package context's own contexts answer cancelKey with.
var cancellerType = reflect.TypeOf(returnedState.standard.Load().Value(cancelKey))
