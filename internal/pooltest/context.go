package pooltest

import (
	"context"
	"runtime/pprof"

	"github.com/ctxpool/ctxpool/factory"
)

// Key is the type of the tests' context keys.
type Key string

// UserKey is the context key of the identity.
const UserKey Key = "user"

// ContextFor returns a context with an identity, both as a value and as a label. The
// empty name has none.
func (fx *Fixture) ContextFor(name string) context.Context {
	if name == "" {
		return fx.Context
	}
	return WithUser(fx.Context, name)
}

// WithUser gives a context another identity.
func WithUser(ctx context.Context, name string) context.Context {
	return pprof.WithLabels(context.WithValue(ctx, UserKey, name), pprof.Labels("user", name))
}

// GetUser returns the identity in ctx, or "" if it has none.
func GetUser(ctx context.Context) string {
	name, _ := ctx.Value(UserKey).(string)
	return name
}

// AssertUser checks the identity in ctx.
func (fx *Fixture) AssertUser(ctx context.Context, name string) {
	label, _ := pprof.Label(ctx, "user")
	if value := GetUser(ctx); value != name || label != name {
		fx.Errorf("the context has the value %q and the label %q, expected %q", value, label, name)
	}
}

// CheckUser returns a task that checks its identity.
func (fx *Fixture) CheckUser(name string) factory.Task {
	return func(ctx context.Context) error {
		fx.AssertUser(ctx, name)
		return nil
	}
}

// WithCancel returns a context, and a function that ends it with ErrCause.
func WithCancel(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, func() { cancel(ErrCause) }
}

// NewCancelledContext returns a child of parent that is already cancelled with ErrCause.
func NewCancelledContext(parent context.Context) context.Context {
	ctx, cancel := WithCancel(parent)
	cancel()
	return ctx
}
