package task

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// An Outcome is the result of a task, or of a thread's whole lifetime.
type Outcome struct {
	usercode.Outcome
	HasStarted bool
	IsSkipped  bool              // it was aborted because its submitter or its job was cancelled
	values     snapshot.Snapshot // the task's, with its propagators' if it started
}

// Values returns what the error handler should see.
func (o *Outcome) Values() *snapshot.Snapshot { return &o.values }

// runWithHooks runs body inside the timeout and propagators of t.
func (o *Outcome) runWithHooks(t *Task, body func(context.Context) error) {
	hooks := t.options.hooks
	var ctx context.Context = t
	if hooks.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hooks.timeout)
		defer cancel()
	}
	defer t.endContext() // before cancel, to give the cause
	applies := hooks.applies
	o.values, hooks.applies = t.values, nil // a context that is kept should not keep them
	o.runWithPropagators(ctx, &t.values, applies, snapshot.TakeLazily, func(ctx context.Context) {
		o.CallAndRecover(func() error { return body(ctx) })
	})
}

// runWithPropagators runs body inside applies, with the goroutine labelled accordingly. ctx is,
// or is derived from, the context that holds own. take gets the values of body's context.
func (o *Outcome) runWithPropagators(ctx context.Context, own *snapshot.Snapshot, applies []usercode.Apply,
	take func(context.Context) (snapshot.Snapshot, error), body func(context.Context)) {
	own.SetLabels()
	o.RunWithApplies(ctx, applies, func(ctx context.Context) {
		if holder, ok := ctx.(snapshot.Holder); !ok || holder.Snapshot() != own {
			ctx = snapshot.WithBoundary(ctx)
		}
		if applies != nil {
			o.CallAndRecover(func() error {
				values, err := take(ctx)
				if err == nil {
					o.values = values
					o.values.SetLabels()
				}
				return err
			})
		}
		if o.Err == nil {
			body(ctx)
		}
	})
}
