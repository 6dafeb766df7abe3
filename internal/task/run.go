package task

import (
	"context"
)

// A Body is a task's function.
type Body interface {
	Run(ctx context.Context) error
	// Function returns the address of the user's function, for reports.
	Function() uintptr
}

// A Func is a task that has no context of its own.
type Func = func(context.Context) error

// RunAsOwner runs fn under the runner's own context, and is otherwise like Run. It is for a
// factory that has no listeners, where such a task needs no Task. While they succeed, it goes on
// to the dispatcher's next functions. That saves a fifth of the cost of an empty task.
func (r *Runner) RunAsOwner(fn Func) {
	hasReturned := true
	defer func() {
		if !hasReturned {
			r.handleCrash(nil, recover())
		}
	}()
	r.Outcome.HasStarted = true
	for ; fn != nil; fn = r.Dispatcher.NextFunc() {
		hasReturned = false
		err := fn(r.beginAsOwner(AddressOf(fn)))
		hasReturned = true
		r.AdvanceProgress()
		if err != nil {
			r.Outcome.Err = err
			r.reportOutcome(nil)
			return
		}
	}
}

// Run runs body under t. By the time it returns, or lets a Goexit through, r.Outcome is set,
// and the error handler and the listeners have received it.
func (r *Runner) Run(t *Task, body Body) {
	hasReturned := false
	defer func() {
		if !hasReturned {
			r.handleCrash(t, recover())
		}
	}()
	t.runner = r
	if t.options.Kind == AsOwner {
		ctx := r.beginAsOwner(body.Function())
		r.Env.waitForAcceptedEvent(t)
		r.emitStarted(t, &r.thread.Load().values)
		r.Outcome.HasStarted = true
		r.Outcome.Err = body.Run(ctx)
	} else {
		r.runUnder(t, body)
	}
	hasReturned = true
	r.endContext(t)
	if r.Outcome.Err != nil || r.Env.Listeners != nil {
		r.reportOutcome(t)
	}
}

// ResetOutcome prepares r for the next task.
func (r *Runner) ResetOutcome() {
	if r.Env.Listeners != nil || r.Outcome.Guard != nil || r.Outcome.Err != nil {
		r.Outcome = Outcome{}
	}
	r.Outcome.HasStarted = false
}

// handleCrash ends a task that panicked with value, or called Goexit if that is nil.
func (r *Runner) handleCrash(t *Task, value any) {
	r.Outcome.Guard = r.Env.Guard
	r.Outcome.RecordCrash(value)
	r.endContext(t)
	r.reportOutcome(t)
}

// endContext ends the context of a task that has returned.
func (r *Runner) endContext(t *Task) {
	if t.runsAsOwner() {
		r.AdvanceProgress()
		return
	}
	t.endContext()
	r.doneUsage.recordTask(t)
}

// runsAsOwner reports whether t, which may be nil, runs under its runner's context.
func (t *Task) runsAsOwner() bool { return t == nil || t.options.Kind == AsOwner }

func (r *Runner) beginAsOwner(function uintptr) context.Context {
	r.setFunction(function)
	if r.latest.Load() != ownerTask {
		r.latest.Store(ownerTask)
	}
	r.thread.Load().values.SetLabels()
	if c := r.slab.contextFor(r.epoch.Load()); c != nil {
		return c
	}
	return r.allocateSlab()
}

func (r *Runner) setFunction(function uintptr) {
	if function != r.function.Load() {
		r.function.Store(function)
	}
}

func (r *Runner) runUnder(t *Task, body Body) {
	o, options := &r.Outcome, t.options
	r.setFunction(body.Function())
	r.doneUsage.prepare(t)
	r.latest.Store(t)
	if cause := r.Env.interruptCause.Load(); cause != nil {
		t.Interrupt(*cause)
	}
	t.values.SetLabels()
	if options.hooks != nil {
		r.Env.waitForAcceptedEvent(t)
	}
	switch {
	case options.Parent.HasEnded():
		o.Err, o.IsSkipped = options.Parent.Err(), true
	case options.hooks != nil:
		o.Guard = r.Env.Guard
		o.runWithHooks(t, func(ctx context.Context) error {
			r.emitStarted(t, &o.values)
			o.HasStarted = true
			return body.Run(ctx)
		})
	default:
		o.HasStarted = true
		o.Err = body.Run(t)
	}
}

// Abort gives t, which is nil for a Func, the outcome err without starting it. If isSkipped
// is set its submitter cancelled it, so the error handler is not called.
func (r *Runner) Abort(t *Task, err error, isSkipped bool) {
	r.Outcome = Outcome{Err: err, IsSkipped: isSkipped}
	defer r.reportOutcome(t) // even if a listener calls Goexit
	r.Env.waitForAcceptedEvent(t)
}

func (r *Runner) reportOutcome(t *Task) {
	o := &r.Outcome
	r.latest.Store(nil) // the time that this takes is no task's
	switch {
	case o.HasStarted && t.runsAsOwner():
		o.values = r.thread.Load().values
	case t == nil:
		o.values = r.Env.Owner.Values
	case !o.HasStarted || t.options.hooks == nil:
		o.values = t.values
	}
	if o.IsThreadStateInvalid {
		r.Retire()
	}
	if t.eventState() != nil {
		defer r.emitFinished(t, o)
	}
	if o.Err == nil {
		return
	}
	r.Dispatcher.HandleFailure(o)
	if o.HasPanicked || !o.IsSkipped && (t == nil || t.options.Kind != Attached) {
		r.Env.Report(&o.values, r, o.Err, r.Dispatcher.DescribeTask())
	}
}
