// Package usercode calls code that ctxpool did not write, and converts whatever it
// does (return, fail, panic or call runtime.Goexit) into an error.
package usercode

import (
	"context"
	"errors"

	"github.com/ctxpool/ctxpool/internal/stacks"
)

// Apply installs what a propagator captured. Package factory has the contract.
type Apply = func(ctx context.Context) (context.Context, Restore, error)

// Restore undoes an Apply.
type Restore = func(outcome error) error

// ErrGoexit is the outcome of code that called runtime.Goexit.
var ErrGoexit = errors.New("ctxpool: task called runtime.Goexit")

// A Guard makes an error of a recovered panic. Package factory supplies it, since
// the type of that error is public.
type Guard func(value any, stack []byte) error

// CallAndRecover calls f, and returns its error or its panic.
func (g Guard) CallAndRecover(f func() error) error {
	o := Outcome{Guard: g}
	o.CallAndRecover(f)
	return o.Err
}

// Recover stores a panic in err. It must be deferred.
func (g Guard) Recover(err *error) {
	if value := recover(); value != nil {
		*err = g(value, stacks.CaptureCurrent())
	}
}

// An Outcome accumulates the result of running users' code. Goexit cannot be stopped,
// so whatever must follow that code is deferred, and reads the Outcome.
type Outcome struct {
	Guard                Guard
	Err                  error
	HasPanicked          bool
	IsThreadStateInvalid bool // the state of the goroutine and its OS thread can no longer be trusted
	isExiting            bool
}

// Add joins err to the outcome.
func (o *Outcome) Add(err error) {
	if o.Err == nil {
		o.Err = err
	} else if err != nil {
		o.Err = errors.Join(o.Err, err)
	}
}

// CallAndRecover calls f, and records its error, panic or Goexit.
func (o *Outcome) CallAndRecover(f func() error) {
	returned := false
	defer func() {
		if !returned {
			o.RecordCrash(recover())
		}
	}()
	o.Add(f())
	returned = true
}

// RecordCrash records a panic with the given value, or a Goexit if that is nil. It must
// be called from a deferred function, while the stack is still there.
func (o *Outcome) RecordCrash(value any) {
	o.IsThreadStateInvalid = true
	if value == nil {
		if !o.isExiting { // every deferred function that runs during the exit reports it
			o.Add(ErrGoexit)
		}
		o.isExiting = true
		return
	}
	o.HasPanicked = true
	o.Add(o.Guard(value, stacks.CaptureCurrent()))
}

// RunWithApplies runs body inside applies. They are applied in order and restored in
// reverse, however body ends. If one fails, body does not run.
func (o *Outcome) RunWithApplies(ctx context.Context, applies []Apply, body func(context.Context)) {
	if len(applies) == 0 {
		body(ctx)
		return
	}
	var inner context.Context
	var restore Restore
	o.CallAndRecover(func() (err error) {
		inner, restore, err = applies[0](ctx)
		return err
	})
	if o.Err != nil {
		return
	}
	if restore != nil {
		defer o.CallAndRecover(func() error {
			err := restore(o.Err)
			o.IsThreadStateInvalid = o.IsThreadStateInvalid || err != nil
			return err
		})
	}
	if inner == nil {
		o.Add(errors.New("ctxpool: a propagator's Apply returned a nil context"))
		return
	}
	o.RunWithApplies(inner, applies[1:], body)
}
