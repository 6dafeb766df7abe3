package task

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// A Runner is a goroutine that runs tasks, one at a time, under its factory's context.
type Runner struct {
	Env        *Env
	Dispatcher Dispatcher // nil outside a pool

	// Outcome is that of the task that it ran last. Only its goroutine may use it.
	Outcome Outcome

	root      *threadRootContext
	thread    atomic.Pointer[threadContext]
	slab      *ownerContextSlab
	doneUsage doneUsagePredictor

	epoch      atomic.Uint64        // advances when a task that ran as the owner returns
	function   atomic.Uintptr       // see Function
	latest     atomic.Pointer[Task] // the task that it began last, or ownerTask
	localCount atomic.Int32         // how many Locals are open
	isRetired  atomic.Bool
}

// A Dispatcher is the pool's side of a Runner.
type Dispatcher interface {
	// HandleFailure is called when a task has failed, before the error handler, which may be slow.
	HandleFailure(*Outcome)
	// DescribeTask describes the task that has failed.
	DescribeTask() Description
	// NextFunc finishes a Func that has succeeded, and returns another. If it returns nil,
	// finishing is left to the caller of RunAsOwner.
	NextFunc() Func
}

// A threadContext is the owner's context with the factory's propagators applied.
type threadContext struct {
	ctx    context.Context
	values snapshot.Snapshot // of ctx
}

// ownerTask stands for any task that runs as the owner.
var ownerTask = new(Task)

// externalRunner stands for any goroutine that is not ctxpool's.
var externalRunner = &Runner{Env: new(Env)}

// ShareThreadContext gives r, which applies no propagators, the context of a runner that has.
func (r *Runner) ShareThreadContext(other *Runner) {
	if thread := other.thread.Load(); thread != r.thread.Load() {
		r.thread.Store(thread)
		r.slab = nil
	}
}

// RegisterLocal records that a Local is open on the runner of ctx, until unregister is called.
func RegisterLocal(ctx context.Context) (unregister func()) {
	r := cmp.Or(RunnerIn(ctx), externalRunner)
	r.localCount.Add(1)
	return func() { r.localCount.Add(-1) }
}

// HasThreadState reports whether r has something that only its own tasks may use.
func (r *Runner) HasThreadState() bool { return r.Env.LockOSThread || r.localCount.Load() > 0 }

// Retire asks r to run no more tasks.
func (r *Runner) Retire() { r.isRetired.Store(true) }

// IsRetired reports whether Retire has been called.
func (r *Runner) IsRetired() bool { return r.isRetired.Load() }

// AdvanceProgress changes Progress, as the end of a task does.
func (r *Runner) AdvanceProgress() { r.epoch.Add(1) }

// A Progress is different for any two tasks of a runner.
type Progress struct {
	epoch uint64
	task  *Task
}

// IsBetweenTasks reports whether the runner is known to have been running no task.
func (p Progress) IsBetweenTasks() bool { return p.task == nil }

// Progress identifies the latest task of r.
func (r *Runner) Progress() Progress { return Progress{r.epoch.Load(), r.latest.Load()} }

// Function returns the address of the function of the latest task of r.
func (r *Runner) Function() uintptr { return r.function.Load() }

// RunningTask returns the executor's task that r is running, or nil.
func (r *Runner) RunningTask() *Task {
	if t := r.latest.Load(); t != nil && t != ownerTask && !t.hasReturned() {
		return t
	}
	return nil
}

// IsInTask reports whether r is running a task. After one that ran as the owner, which saves
// the cost of recording its end, it stays true until the next task.
func (r *Runner) IsInTask() bool { return r.latest.Load() == ownerTask || r.RunningTask() != nil }

// SetIdle releases the last task, and takes its labels off the goroutine.
func (r *Runner) SetIdle() {
	if latest := r.latest.Load(); latest != ownerTask && latest != nil {
		r.latest.Store(nil)
	}
	r.thread.Load().values.SetLabels()
}

// Values returns those of the latest task of r.
func (r *Runner) Values() snapshot.Snapshot {
	if t := r.latest.Load(); t != nil && t != ownerTask {
		return t.values
	}
	return r.thread.Load().values
}

// A threadRootContext is the context to which a factory's propagators are applied.
type threadRootContext struct{ cancellableContext }

func (*threadRootContext) String() string { return "ctxpool.thread" }

// RunWithOwnerContext runs body on this goroutine, inside the factory's propagators. It gives
// body a context that has the owner's values and the identity of r, and ends with lifetime.
func (r *Runner) RunWithOwnerContext(lifetime context.Context, o *Outcome, body func(context.Context)) {
	owner := r.Env.Owner
	r.root = new(threadRootContext)
	r.root.values, r.root.lifetime = owner.Values, lifetime
	r.root.runner.Store(r)
	defer r.root.runner.Store(nil)
	o.Guard, o.values = r.Env.Guard, owner.Values
	take := func(ctx context.Context) (snapshot.Snapshot, error) { return snapshot.Take(ctx, nil) }
	o.runWithPropagators(r.root, &r.root.values, owner.applies, take, func(ctx context.Context) {
		o.HasStarted = true
		r.thread.Store(&threadContext{ctx, o.values})
		defer r.SetIdle()
		body(ctx)
	})
}

// RunTasks is for a body of RunWithOwnerContext that runs tasks. Meanwhile only their contexts
// have the identity of r, and not one that a propagator has kept.
func (r *Runner) RunTasks(loop func()) {
	r.root.runner.Store(nil)
	defer r.root.runner.Store(r)
	loop()
}

// ExecutorName returns the name of the executor of the latest task of r.
func (r *Runner) ExecutorName() string {
	if t := r.latest.Load(); t != ownerTask {
		return t.ExecutorName()
	}
	return ""
}
