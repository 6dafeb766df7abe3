package task

import (
	"cmp"
	"context"
	"runtime/pprof"

	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// RunInline runs fn under c at once, with no pool involved, and returns its outcome. caller is
// the context of the calling goroutine. fn's context ends with the call, or with parent.
func (e *Env) RunInline(c *Capture, executorName string, caller, parent context.Context, fn Func) (err error) {
	if caller == nil {
		return ErrNilContext
	}
	defer e.Guard.Recover(&err)
	t := newInlineTask(c, executorName, caller, parent)
	defer pprof.SetGoroutineLabels(caller)
	if c.hasAppliesOrTimeout() {
		return e.runInlineWithHooks(t, fn)
	}
	o := usercode.Outcome{Guard: e.Guard} // on the stack, which an Outcome cannot be
	defer e.finishInline(t, &o, &t.values, true)
	defer t.endContext()
	t.values.SetLabels()
	o.CallAndRecover(func() error { return fn(t) })
	return o.Err
}

func newInlineTask(c *Capture, executorName string, caller, parent context.Context) *Task {
	storage := new(struct {
		Task
		optionsWithHooks
	})
	t := &storage.Task
	storage.install(t, c, &RunOptions{Kind: inline, ExecutorName: executorName, Parent: CancellationOf(parent)})
	storage.hooks.caller = IdentityOf(caller)
	t.values, t.runner = c.Values, cmp.Or(RunnerOf(storage.hooks.caller), externalRunner)
	return t
}

func (e *Env) runInlineWithHooks(t *Task, fn Func) error {
	o := &Outcome{Guard: e.Guard}
	// The propagators may change the OS thread, which must not be the caller's.
	needsOwnThread := e.LockOSThread && t.options.hooks.applies != nil
	defer e.finishInline(t, &o.Outcome, &o.values, !needsOwnThread)
	if needsOwnThread {
		usercode.RunOnNewGoroutine(true, func() { o.runWithHooks(t, fn) })
	} else {
		o.runWithHooks(t, fn)
	}
	return o.Err
}

// finishInline acts on the outcome of an inline task.
func (e *Env) finishInline(t *Task, o *usercode.Outcome, values *snapshot.Snapshot, ranOnCaller bool) {
	if o.IsThreadStateInvalid && ranOnCaller {
		t.runner.Retire()
	}
	if o.HasPanicked {
		e.Report(values, t.runner, o.Err, Description{ExecutorName: t.ExecutorName()})
	}
}
