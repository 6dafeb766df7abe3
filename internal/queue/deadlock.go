package queue

import (
	"errors"
	"time"

	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// ErrDeadlock is factory.ErrDeadlock.
var ErrDeadlock = errors.New("ctxpool: deadlock: a task is waiting for its own pool, which cannot proceed until that task does")

// deadlockSearchDelay is the longest that a change goes without a search while a task is suspended.
const deadlockSearchDelay = 250 * time.Millisecond

// deadlockDetection decides when to search. A search takes time in proportion to the number of
// waits, so it runs from a timer unless it is almost certain to find something.
type deadlockDetection struct {
	timer       locktimer.Timer
	isCurrent   bool // nothing has changed since the last search
	isSuspected bool // a task has begun to wait for its own ordered key
	skipCount   int  // searches to skip, which amortizes one that found nothing
}

// waitsPerSkip is how many waits a search may visit for each occasion that it answers.
const waitsPerSkip = 16

// ResolveEvidentDeadlocks searches if every task is suspended and none can start, or if
// a deadlock is suspected. It reports whether it has changed anything.
func (q *Queue) ResolveEvidentDeadlocks() bool {
	d := &q.deadlock
	if d.isCurrent || !d.isSuspected && !q.Scheduler.IsBlocked() {
		return false
	}
	if !d.isSuspected && d.skipCount > 0 {
		d.skipCount--
		return false
	}
	d.isSuspected = false
	if q.resolveDeadlocks() {
		return true
	}
	d.skipCount = q.Scheduler.WaitCount() / waitsPerSkip
	return false
}

// ScheduleDeadlockSearch is called before the lock is released, while any task is suspended.
func (q *Queue) ScheduleDeadlockSearch() {
	if !q.deadlock.isCurrent {
		q.deadlock.timer.Arm(deadlockSearchDelay)
	}
}

// resolveAllDeadlocks searches until it finds nothing. Each release of the lock starts the
// work that the last search has made startable.
func (q *Queue) resolveAllDeadlocks() {
	for q.resolveDeadlocks() || q.resolveCapacityWaitsAcrossPools() {
		q.hooks.Lock.Unlock()
		q.hooks.Lock.Lock()
	}
	q.deadlock.isCurrent, q.deadlock.skipCount = true, 0
}

// resolveDeadlocks searches once, and reports whether it found a deadlock.
func (q *Queue) resolveDeadlocks() bool {
	if q.state == Stopped && q.Scheduler.Root.QueuedCount() > 0 { // those are about to be aborted
		return false
	}
	victims := q.Scheduler.FindDeadlocks(cancellations{})
	for _, victim := range victims {
		switch w := waitOf(victim); {
		case w.HasEnded:
		case w.submission != nil:
			q.resolveBlocked(w)
		default:
			q.endWait(w, ErrDeadlock)
		}
	}
	return len(victims) > 0
}

// resolveCapacityWaitsAcrossPools makes each task that is blocked for capacity await a queued task,
// if any task is waiting on another pool. The search assumes that such a task will finish, but
// it may depend on the blocked one. It reports whether it has changed anything.
func (q *Queue) resolveCapacityWaitsAcrossPools() bool {
	if q.RemoteWaitCount.Load() == 0 {
		return false
	}
	var waits []*Wait
	for request := range q.Admission.Blocked {
		if w := request.Owner.(*Wait); w.edge.Waiter() != nil && w.edge.AwaitedPartition() == nil {
			waits = append(waits, w)
		}
	}
	for _, w := range waits {
		q.resolveBlocked(w)
	}
	return len(waits) > 0
}

// cancellations implements scheduler.Cancellations.
type cancellations struct{}

func (cancellations) IsWaitEnding(victim *scheduler.Wait) bool {
	w := waitOf(victim)
	return w.Caller.HasEnded() || w.JobParent != nil && w.JobParent.HasEnded() || w.isReady != nil && w.isReady.Load()
}

func (cancellations) IsJobCancelled(job *scheduler.Job) bool {
	j := job.Owner.(*Job)
	return j.err != nil || j.Options.Parent.HasEnded()
}
