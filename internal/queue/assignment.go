package queue

import (
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/task"
)

// An Assignment is the task that one goroutine of the pool has, and that task's state in the queue.
type Assignment struct {
	Owner any // for the caller

	// These are set under the lock. Its goroutine may replace the work from the fast path, so
	// others read that only if there is a job.
	Claimed
	batchedCount int           // inputs that succeeded before the current one
	timedFrom    time.Duration // 0 if its run time does not matter
	isPlain      bool          // it may be followed by a task from the fast path
	isHeir       bool

	queue      *Queue
	runner     *task.Runner
	isCallback bool
	startedAt  atomic.Int64 // by Queue.Clock
	needsLock  atomic.Bool  // the task must finish under the lock: the fields below have been used, or see endBatches

	execution     scheduler.Execution
	overflowCount int
	shouldDrain   bool // each of its submissions to the full pool awaits a queued task
}

// A Dispatcher is the task.Dispatcher of a runner that has an Assignment.
type Dispatcher interface {
	task.Dispatcher
	Assignment() *Assignment
}

// Init makes a the assignment of runner on q. A callback only reports aborts and errors, so it
// holds no permit, and its waits are like any external caller's.
func (a *Assignment) Init(q *Queue, runner *task.Runner, isCallback bool) {
	a.queue, a.runner, a.isCallback, a.execution.Owner = q, runner, isCallback, a
}

// AssignmentOf returns the assignment, on any queue, that has the given identity, or nil. It
// needs no lock.
func AssignmentOf(identity task.Identity) *Assignment {
	if r := task.RunnerOf(identity); r != nil && r.Dispatcher != nil {
		return r.Dispatcher.(Dispatcher).Assignment()
	}
	return nil
}

// findTask is AssignmentOf for the threads and heirs of q.
func (q *Queue) findTask(identity task.Identity) *Assignment {
	if a := AssignmentOf(identity); a != nil && a.queue == q && !a.isCallback {
		return a
	}
	return nil
}

func assignmentOf(x *scheduler.Execution) *Assignment { return x.Owner.(*Assignment) }

// Queue returns the queue of a. It needs no lock.
func (a *Assignment) Queue() *Queue { return a.queue }

// IsCallback returns what Init was given. It needs no lock.
func (a *Assignment) IsCallback() bool { return a.isCallback }

// IsSuspended reports whether the task of a is waiting on its own pool.
func (a *Assignment) IsSuspended() bool { return a.execution.IsSuspended() }

// StartedAt returns when the task of a started, by Queue.Clock. It needs no lock.
func (a *Assignment) StartedAt() time.Duration { return time.Duration(a.startedAt.Load()) }

func (a *Assignment) setStartedAt(now time.Duration) {
	if now != a.StartedAt() {
		a.startedAt.Store(int64(now))
	}
}

// ReadFinishTime is called without the lock when the task of a has ended. It returns the time
// for Finish, which is 0 if the run time does not matter.
func (a *Assignment) ReadFinishTime() time.Duration {
	if a.timedFrom == 0 {
		return 0
	}
	return a.queue.env.Now()
}

// StartNext gives a, which is a thread's, a task on a free permit. now may be 0.
func (q *Queue) StartNext(a *Assignment, now time.Duration) (hasTask bool) {
	q.AcceptBlocked()
	for {
		e := q.Scheduler.StartNext(&a.execution)
		if e == nil {
			return false
		}
		if q.start(a, submissionOf(e), now) {
			a.isHeir, a.isPlain = false, a.Job == nil && a.Node == &q.Tree.Root
			q.fastPath.isRequested = a.isPlain
			return true
		}
	}
}

// StartAwaited gives a an awaited task, and returns the assignment from which that has inherited
// the pool's permit, or nil. isWorkerAvailable is as for the scheduler.
func (q *Queue) StartAwaited(a *Assignment, isWorkerAvailable bool, now time.Duration) (donor *Assignment) {
	q.AcceptBlocked()
	for q.state != Stopped {
		e := q.Scheduler.StartAwaited(&a.execution, isWorkerAvailable)
		if e == nil {
			break
		}
		donor := assignmentOf(a.execution.RootDonor())
		if q.start(a, submissionOf(e), now) {
			a.isHeir, a.isPlain = true, false
			return donor
		}
	}
	return nil
}

// start is where every task starts. The scheduler has started one of s as the execution of a.
// It reports false if that has turned out to be gone.
func (q *Queue) start(a *Assignment, s *submission, now time.Duration) bool {
	if w := a.execution.OldestWait(); w != nil {
		q.reserveSlot(waitOf(w), s)
	}
	q.claim(s, &a.Claimed)
	if a.Work == nil {
		q.Finish(a, 0)
		return false
	}
	if q.Scheduler.HasCompetition() {
		a.timedFrom = now
		if now == 0 {
			a.timedFrom = q.env.Now()
		}
	}
	a.setStartedAt(q.Clock.Read())
	return true
}

// Finish is where every task finishes, with the outcome that its runner has. That is after its
// error handler and listeners, so that those have returned when the pool is idle.
func (q *Queue) Finish(a *Assignment, now time.Duration) {
	if a.isCallback {
		q.counters.Aborting--
	} else {
		q.releasePermits(a, now)
	}
	t, outcome := a.Claimed, &a.runner.Outcome
	a.Claimed = Claimed{}
	if t.Work != nil {
		q.countOutcome(outcome, a.batchedCount)
	}
	if t.Job != nil {
		t.Job.finishTask(t.Work, outcome, a.batchedCount)
	} else {
		t.Work.Finish(outcome)
	}
	q.Tree.Release(t.Node)
	a.batchedCount = 0
	a.runner.ResetOutcome()
}

func (q *Queue) releasePermits(a *Assignment, now time.Duration) {
	if a.needsLock.Load() {
		q.DetachWaits(a)
	}
	var runTime time.Duration
	if a.timedFrom != 0 {
		runTime = max(now-a.timedFrom, 1)
		a.timedFrom = 0
	}
	oldestWait := a.execution.OldestWait()
	q.Scheduler.Finish(&a.execution, runTime)
	q.Admission.NoteChange(a.Node.Scope)
	if oldestWait != nil {
		q.acceptAfterOldest(waitOf(oldestWait))
	}
}

// countOutcome records the outcome of a task, and the successes of the inputs that it ran first.
func (q *Queue) countOutcome(o *task.Outcome, batchedCount int) {
	c := &q.counters
	c.Succeeded += uint64(batchedCount)
	switch {
	case !o.HasStarted:
		c.Aborted++
	case o.Err != nil:
		c.Failed++
	default:
		c.Succeeded++
	}
}
