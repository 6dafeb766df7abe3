package task

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/usercode"
)

// RunOptions are what a task has besides its values. Tasks may share them.
type RunOptions struct {
	Kind         Kind
	ExecutorName string
	Parent       Cancellation
	hooks        *hooks // nil if nothing happens around the task's function
}

// hooks are what happens around a task's function.
type hooks struct {
	applies []usercode.Apply
	timeout time.Duration
	events  *eventState // nil without listeners
	caller  Identity    // of an inline task
}

// optionsWithHooks makes the two one allocation.
type optionsWithHooks struct {
	options RunOptions
	hooks   hooks
}

// NeedsHooks reports whether a task of c has a propagator, timeout or listener around it.
func (e *Env) NeedsHooks(c *Capture) bool { return c.hasAppliesOrTimeout() || e.Listeners != nil }

// Init prepares t to run under c.
func (e *Env) Init(t *Task, c *Capture, options *RunOptions) {
	t.values, t.options = c.Values, options
	switch {
	case e.Listeners != nil:
		storage := new(struct {
			optionsWithHooks
			events eventState
		})
		storage.install(t, c, options)
		storage.hooks.events = &storage.events
		storage.events.acceptanceEmitted.Add(1)
	case c.hasAppliesOrTimeout():
		new(optionsWithHooks).install(t, c, options)
	}
}

func (o *optionsWithHooks) install(t *Task, c *Capture, options *RunOptions) {
	o.options = *options
	o.options.hooks = &o.hooks
	o.hooks = hooks{applies: c.applies, timeout: c.timeout}
	t.options = &o.options
}
