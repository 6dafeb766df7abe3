package pool

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
	"github.com/ctxpool/ctxpool/internal/watchdog"
	"github.com/ctxpool/ctxpool/internal/workers"
)

// A runner is a goroutine that runs users' code for the pool. It implements queue.Dispatcher.
type runner struct {
	task.Runner
	assignment queue.Assignment
	pool       *Pool
	worker     *workers.Worker // of a thread
	next       queue.Work      // taken from the fast path

	// These are under the lock.
	subject       watchdog.Subject
	thread        *runner // itself, or the thread whose permit an heir has
	heirCount     int     // of a thread
	heirsFinished wakeup.Signal
	inPool        list.Node[*runner]
}

func (r *runner) init(p *Pool, isCallback bool) *runner {
	r.pool, r.Env, r.Dispatcher, r.subject.Runner = p, p.env, r, &r.Runner
	r.assignment.Init(&p.Queue, &r.Runner, isCallback)
	r.assignment.Owner = r
	return r
}

func (r *runner) Assignment() *queue.Assignment { return &r.assignment }

// run runs the task of r, and then those that it can take from the fast path.
func (r *runner) run() {
	for a := &r.assignment; ; a.Work, r.next = r.next, nil {
		if fn, isFunc := a.Work.(queue.Func); isFunc {
			r.RunAsOwner(fn)
		} else if a.Job != nil && a.Job.Failure() != nil {
			r.Abort(a.Work.Context(), a.Job.Failure(), true)
		} else {
			r.Run(a.Work.Context(), a.Work)
			r.next = r.takeFromFastPath()
		}
		if r.next == nil {
			return
		}
		a.Work.Finish(&r.Outcome)
		r.ResetOutcome()
	}
}

func (r *runner) takeFromFastPath() queue.Work {
	if r.worker == nil || r.Outcome.Err != nil || r.IsRetired() || r.worker.IsSliceOver() {
		return nil
	}
	work := r.assignment.TakeFast()
	if work != nil {
		r.worker.CountTask()
	}
	return work
}

// NextFunc stores the next task in r.next if it is no Func.
func (r *runner) NextFunc() task.Func {
	next := r.takeFromFastPath()
	fn, isFunc := next.(queue.Func)
	if !isFunc {
		r.next = next
	}
	return fn
}

// lockAfterTask acquires the lock, and returns the time for finishLocked.
func (r *runner) lockAfterTask() time.Duration {
	now := r.assignment.ReadFinishTime()
	r.pool.LockWithBackoff()
	return now
}

func (r *runner) finishLocked(now time.Duration) {
	r.subject.Reset()
	r.pool.Queue.Finish(&r.assignment, now)
}

// HandleFailure keeps a group from running on while the error handler does.
func (r *runner) HandleFailure(o *task.Outcome) {
	if j := r.assignment.Job; j != nil {
		j.HandleFailure(o)
	}
}

func (r *runner) DescribeTask() task.Description {
	a := &r.assignment
	d := r.DescribeRunningTask()
	d.ExecutorName = a.Work.Context().ExecutorName()
	if !r.Outcome.HasStarted {
		d.Function = a.Work.Function()
	}
	if a.IsCallback() {
		d.QueuedFor = r.Env.Now() - a.AcceptedAt
	}
	return d
}

// DescribeRunningTask implements watchdog.Describer.
func (r *runner) DescribeRunningTask() task.Description {
	d := task.Description{ExecutorName: r.ExecutorName(), Function: r.Function()}
	if keys := r.assignment.Node.Keys(); keys != nil {
		d.Key = keys
	}
	return d
}

// hasTaskLocked reports whether r has a task. Its work may be changing without the lock.
func (r *runner) hasTaskLocked() bool { return r.assignment.Node != nil }

func (p *Pool) assignmentsLocked(yield func(*queue.Assignment) bool) {
	for r := range p.runners.All {
		if !yield(&r.assignment) {
			return
		}
	}
}

func (p *Pool) watchedSubjectsLocked(yield func(*watchdog.Subject, watchdog.Describer) bool) {
	for r := range p.runners.All {
		if r.hasTaskLocked() && !yield(&r.subject, r) {
			return
		}
	}
}
