package task

import (
	"context"
	"errors"
)

// Errors for bad arguments.
var (
	ErrNilTask    = errors.New("ctxpool: nil task")
	ErrNilContext = errors.New("ctxpool: nil context")
)

// An Identity says where the code that was given a context is running. Every context that
// ctxpool makes is one, and hides those beneath it.
type Identity interface {
	// Runner returns nil once that code has returned.
	Runner() *Runner
}

type identityKey struct{}

// A LocalKey is the key of one factory.Local. Like an Identity, it is never inherited through
// a context of ctxpool's.
type LocalKey struct{ _ byte }

// IdentityOf returns the Identity of ctx, or nil.
func IdentityOf(ctx context.Context) Identity {
	identity, _ := ctx.Value(identityKey{}).(Identity)
	return identity
}

// RunnerOf is identity.Runner, but accepts nil.
func RunnerOf(identity Identity) *Runner {
	if identity == nil {
		return nil
	}
	return identity.Runner()
}

// RunnerIn returns the runner of the code that ctx was given to, or nil.
func RunnerIn(ctx context.Context) *Runner { return RunnerOf(IdentityOf(ctx)) }

// IsFactoryWork reports whether identity is that of running work of the factory of e.
func (e *Env) IsFactoryWork(identity Identity) bool {
	r := RunnerOf(identity)
	return r != nil && r.Env.Owner == e.Owner
}

// A Caller is all that ctxpool needs of the context of a call that may wait.
type Caller struct {
	Cancellation
	Identity Identity // nil unless the context comes from ctxpool
}

// Read fills c, which is zero, from ctx. It does not recover a panic in a method of ctx.
func (c *Caller) Read(ctx context.Context) {
	c.read(ctx)
	c.Identity = IdentityOf(ctx)
}

// ReadCaller is c.Read. A nil ctx, or a panic in one of its methods, is an error.
func (e *Env) ReadCaller(ctx context.Context, c *Caller) (err error) {
	if ctx == nil {
		return ErrNilContext
	}
	defer e.Guard.Recover(&err)
	c.Read(ctx)
	return nil
}
