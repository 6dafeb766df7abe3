package queue

import (
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/task"
)

// batchHints are what a task of a source job reads between inputs. They are written under the lock.
type batchHints struct {
	shouldEnd atomic.Bool               // the pool is pausing, shrinking or stopping
	soleJob   atomic.Pointer[SourceJob] // the source job, if any, whose inputs are all that is queued
}

// UpdateBatchHints is the last call before the lock is released.
func (q *Queue) UpdateBatchHints() {
	if q.mayHaveBatch {
		q.storeBatchHints()
	}
}

func (q *Queue) storeBatchHints() {
	hints, j, root := &q.batchHints, q.lastSourceJob, &q.Scheduler.Root
	shouldEnd := q.Scheduler.IsPaused() || q.state == Stopped || root.HeldCount() > root.Limit()
	if shouldEnd != hints.shouldEnd.Load() {
		hints.shouldEnd.Store(shouldEnd)
	}
	if root.StartedCount() == 0 {
		q.lastSourceJob, q.mayHaveBatch = nil, false
	}
	if q.lastSourceJob == nil || j.unfinishedCount == 0 || j.queuedCount != root.QueuedCount() || q.counters.Blocked > 0 || q.fastPath.isOpen {
		j = nil
	}
	if j != hints.soleJob.Load() {
		hints.soleJob.Store(j)
	}
}

// endBatches makes each running task of a source job return to the scheduler after its current input.
func (q *Queue) endBatches() {
	if !q.mayHaveBatch {
		return
	}
	for a := range q.hooks.Assignments {
		if a.Job != nil && a.Job.sourceJob != nil {
			a.needsLock.Store(true)
		}
	}
}

// A Batch lets the running task of a source job go on to further inputs without returning to the
// pool, which costs far more than a very short input does. Its methods need no lock.
type Batch struct {
	assignment *Assignment
	sourceJob  *SourceJob
}

// BatchOf returns the Batch of t, which is a running task of a source job.
func BatchOf(t *task.Task) Batch {
	a := AssignmentOf(t)
	return Batch{a, a.Job.sourceJob}
}

// ShouldEnd reports whether the task has to return to the pool now.
func (b Batch) ShouldEnd() bool {
	a := b.assignment
	return a.queue.batchHints.shouldEnd.Load() || a.needsLock.Load() || a.runner.IsRetired() || b.sourceJob.hasFailed.Load()
}

// IsUncontended reports whether no other work is waiting for the pool.
func (b Batch) IsUncontended() bool {
	return b.assignment.queue.batchHints.soleJob.Load() == b.sourceJob
}

// MayTakeLaterInputs reports whether the task may take inputs that arrived after it started.
// In an ordered key other tasks may be ahead of them, and an heir's donor is about to resume.
func (b Batch) MayTakeLaterInputs() bool {
	return !b.assignment.isHeir && !b.assignment.Node.Partition.IsOrdered()
}

// CountInput records that an input has succeeded, and that the task has taken another.
func (b Batch) CountInput() {
	a := b.assignment
	a.batchedCount++
	if a.queue.env.HungThreshold > 0 {
		a.runner.AdvanceProgress()
	}
}
