package factory

import "context"

// A Propagator carries what a context's values alone cannot: a resource to
// open, a span to start, OS-thread state to switch. A factory applies it around
// each thread, and an executor around each task.
type Propagator interface {
	// Capture reads what is to be carried. It runs on the goroutine that calls New or
	// submits the task. It must acquire nothing, as the result may never be called. A
	// nil Apply means that there is nothing to do.
	Capture(from context.Context) Apply
}

// PropagatorFunc makes a [Propagator] of a function.
type PropagatorFunc func(from context.Context) Apply

// Capture returns f(from).
func (f PropagatorFunc) Capture(from context.Context) Apply { return f(from) }

// Apply installs what was captured, on the goroutine that will do the work, and
// returns ctx or a context derived from it. It may be called many times, concurrently.
// If it fails or panics, the earlier propagators are restored and the work does not
// start.
type Apply = func(ctx context.Context) (context.Context, Restore, error)

// Restore undoes one Apply, once, on the same goroutine, however the work ended. It may
// be nil. outcome is the error so far: that of the task, or of a later Apply that
// failed, joined with those of the restores that have already run. Around a pool's
// thread, outcome never includes the errors of the thread's tasks.
//
// If Restore fails around a task, its error is joined to the task's outcome and the
// thread is replaced by a new one.
type Restore = func(outcome error) error
