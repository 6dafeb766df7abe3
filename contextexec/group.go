package contextexec

import (
	"context"
	"errors"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A Group is an errgroup on a shared pool. Its first error or panic, or the end of its context,
// cancels its running tasks and skips its queued ones, and affects no other work in the pool.
// Under [WithContinueOnError] only the end of its context does. Make one with [NewGroup]. It is
// safe for concurrent use, and is used once.
//
// To limit a group, give it an executor made by With and [WithLimit].
type Group struct {
	exec *ContextExecutor
	err  error // from a bad argument to NewGroup
	job  queue.Group

	parent         context.Context
	values         snapshot.Snapshot // of parent
	canReuseValues bool              // for the tasks that are added with parent

	contextOnce sync.Once
	ctx         context.Context

	mu       sync.Mutex
	failures []error // under WithContinueOnError
}

var errNoGroup = errors.New("ctxpool: the Group is nil or zero; make one with contextexec.NewGroup")

// NewGroup returns a group whose tasks run on e and end with ctx. Call Wait to release it.
func NewGroup(ctx context.Context, e *ContextExecutor) *Group {
	g := &Group{exec: e, parent: ctx, err: e.checkArguments(ctx, true)}
	if g.err == nil {
		g.err = g.init()
	}
	return g
}

func (g *Group) init() (err error) {
	e := g.exec
	defer e.env.Guard.Recover(&err)
	var caller task.Caller
	caller.Read(g.parent)
	g.job.Init(&e.client.Pool.Queue, &caller, e.name())
	g.job.ContinuesOnError = e.continuesOnError
	g.values, g.canReuseValues, err = snapshot.TakeReporting(g.parent, nil, e.settings.Reporter)
	return err
}

func (g *Group) checkUsable() error {
	if g == nil || g.exec == nil && g.err == nil {
		return errNoGroup
	}
	return g.err
}

// Context returns a context like the one that errgroup.WithContext returns. It has the values
// and deadline of NewGroup's ctx. It ends when that ctx does, or when the group fails or Wait
// returns. After a failure its cause is the group's error.
func (g *Group) Context() context.Context {
	if err := g.checkUsable(); err != nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(err)
		return ctx
	}
	g.contextOnce.Do(func() {
		caller := g.job.Caller()
		var cancel context.CancelCauseFunc
		g.ctx, cancel = caller.NewGroupContext(g.values, g.parent)
		g.exec.client.OnEnd(&g.job.Job, cancel)
	})
	return g.ctx
}

// Go submits task to run under the values and labels of ctx, and to end with the group. On a
// full pool it blocks as [ContextExecutor.Go] does, until ctx or the group ends.
//
// Unlike errgroup's Go it takes a context, so that a task can add to its own group. Pass the
// task's context.
//
// An error means that task will not run, and counts as a failure of the group, so it is enough
// to check what Wait returns.
func (g *Group) Go(ctx context.Context, task factory.Task) error {
	return g.add(ctx, task, queue.Blocking)
}

// TryGo is like Go, but returns factory.ErrFull instead of blocking. That error alone is no
// failure of the group.
func (g *Group) TryGo(ctx context.Context, task factory.Task) error {
	return g.add(ctx, task, queue.NonBlocking)
}

func (g *Group) add(ctx context.Context, fn factory.Task, mode queue.Mode) error {
	if err := g.checkUsable(); err != nil {
		return err
	}
	var d callData
	if g.canReuseValues && ctx == g.parent {
		d.known = &g.values
	}
	err := g.exec.readContext(ctx, fn != nil, withRoute, &d)
	if err == nil {
		d.request.Work, d.request.Job, d.request.Mode = g.newTask(fn, &d.capture), &g.job.Job, mode
		err = g.exec.client.Submit(ctx, &d.request)
	}
	switch {
	case err == nil, mode == queue.NonBlocking && errors.Is(err, factory.ErrFull):
	case g.job.Options.Parent.HasEnded():
		g.job.Fail(g.job.Options.Parent.Err())
	case g.job.ContinuesOnError:
		if t, hasTask := d.request.Work.(*recordingTask); !hasTask || !t.isRecorded {
			g.recordFailure(err)
		}
	default:
		g.job.Fail(err)
	}
	return err
}

func (g *Group) newTask(fn factory.Task, capture *task.Capture) queue.Work {
	if g.job.ContinuesOnError {
		t := &recordingTask{group: g}
		t.Func = queue.Func(fn)
		g.exec.env.Init(&t.Task, capture, &g.job.Options)
		return t
	}
	t := &queue.ContextFunc{Func: queue.Func(fn)}
	g.exec.env.Init(&t.Task, capture, &g.job.Options)
	return t
}

// A recordingTask adds its failure to its group's list.
type recordingTask struct {
	queue.ContextFunc
	group      *Group
	isRecorded bool
}

func (t *recordingTask) Finish(o *task.Outcome) {
	t.ContextFunc.Finish(o)
	if o.Err != nil && !o.IsSkipped {
		t.group.recordFailure(o.Err)
		t.isRecorded = true
	}
}

func (g *Group) recordFailure(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.failures = append(g.failures, err)
}

// Wait returns the group's first error, once none of its tasks is running. If tasks were skipped
// because the group's context ended, the error matches that context's Err and cause. Under
// [WithContinueOnError] it returns all the errors, joined.
//
// If NewGroup was given the context of a task that is still running, the pool treats Wait as
// that task's wait, and the group's tasks may inherit its permits. If that wait could never end,
// the group fails with factory.ErrDeadlock.
func (g *Group) Wait() error {
	if err := g.checkUsable(); err != nil {
		return err
	}
	err := g.exec.client.Wait(&g.job.Job)
	if !g.job.ContinuesOnError {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return errors.Join(append(g.failures, err)...)
}
