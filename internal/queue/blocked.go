package queue

import (
	"slices"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/task"
)

// This file is the submitters that wait for capacity. If such a submitter is a task, the pool
// must make sure that capacity can appear. The task first waits like any other. If that would
// be a deadlock, it awaits the oldest task of the queue, and its own is accepted into that slot.

// block makes w the wait of s for capacity.
func (q *Queue) block(w *Wait, s *submission) {
	w.submission, s.blocked, w.fullPartition = s, w, q.Admission.OutermostFullPartition(s.claim())
	q.counters.Blocked++
	if j := s.job; j != nil {
		w.targetJob, w.JobParent = j, &j.Options.Parent
		j.unfinishedCount++
		j.blocked.PushBack(&w.inJob, w)
	}
	q.Admission.Block(&w.request, s.claim())
	q.attributeWait(w)
	if w.submission != nil && s.job != nil {
		q.acceptAwaitedSubmitter(s.job)
	}
}

// unblock ends w with err, and returns its submission.
func (q *Queue) unblock(w *Wait, err error) *submission {
	s := w.submission
	w.submission, s.blocked = nil, nil
	q.counters.Blocked--
	if w.request.IsBlocked() {
		q.Admission.Unblock(&w.request)
	}
	if w.hasSlot {
		q.Admission.Add(s.claim(), -1)
	}
	if j := s.job; j != nil {
		j.unfinishedCount--
		j.blocked.Remove(&w.inJob)
	}
	q.endWait(w, err)
	return s
}

func (q *Queue) refuse(w *Wait, err error) {
	s := q.unblock(w, err)
	j, work := s.job, s.work
	q.freeSubmission(s)
	if j == nil {
		return
	}
	// A wait for j may end before the submitter wakes, and must not report a success.
	if !j.ContinuesOnError || j.Options.Parent.HasEnded() {
		j.setError(err)
	} else if work != nil {
		work.Finish(&task.Outcome{Err: err})
	}
	j.updateWaits()
}

// refuseBlocked refuses the blocked submitters that the state of q excludes.
func (q *Queue) refuseBlocked() {
	for _, request := range slices.Collect(q.Admission.Blocked) {
		if w := request.Owner.(*Wait); w.submission != nil && q.checkAccepting(nil, w.isFollowUp) != nil {
			q.refuse(w, adapter.ErrClosed)
		}
	}
}

// AcceptBlocked accepts the blocked submitters for which there is capacity.
func (q *Queue) AcceptBlocked() {
	if q.counters.Blocked > 0 {
		q.acceptWhileCapacityLasts()
	}
}

func (q *Queue) acceptWhileCapacityLasts() {
	for q.Admission.BlockedCount() > 0 {
		request := q.Admission.Next()
		if request == nil {
			return
		}
		w := request.Owner.(*Wait)
		if w.submission.exemptDepth > 0 && !w.isAwaited {
			q.chargeOverflow(w)
		}
		q.accept(q.unblock(w, nil))
	}
}

// chargeOverflow gives the submission of w a slot if one is free, and otherwise counts
// it against its submitter's allowance.
func (q *Queue) chargeOverflow(w *Wait) {
	claim := w.submission.claim()
	claim.ExemptDepth = 0
	if q.Admission.FreeSlots(claim) > 0 {
		w.submission.exemptDepth = 0
	} else if x := w.edge.Waiter(); x != nil {
		assignmentOf(x).countOverflow()
	}
}

// readmit applies the rules for a task's submission to w, which has turned out to be a
// wait on behalf of a.
func (q *Queue) readmit(w *Wait, a *Assignment) {
	s := w.submission
	s.stopQueueTimer()
	q.Admission.Unblock(&w.request)
	if q.chooseClaim(s, a, w.isAwaited, Blocking) {
		q.accept(q.unblock(w, nil))
	} else {
		q.Admission.Block(&w.request, s.claim())
	}
}

// acceptAwaitedSubmitter accepts a blocked task of j if a task awaits j and there is
// nothing else in it. Only an accepted task can inherit that task's permits.
func (q *Queue) acceptAwaitedSubmitter(j *Job) {
	if j.blocked.IsEmpty() || !j.IsAwaited() || j.HasQueuedTasks() || j.HasStartedTasks() || j.err != nil {
		return
	}
	w := j.blocked.First().Value
	s := w.submission
	if !w.request.IsBlocked() || q.state == Stopped {
		return
	}
	if w.edge.AwaitedPartition() != nil && w.Caller.Identity == j.waiter {
		return // that task is blocked at a queue limit, and donates to the tasks there
	}
	q.unblock(w, nil)
	s.exemptDepth = max(s.exemptDepth, 1)
	q.accept(s)
}

// chooseBlockedTarget decides what the task of a awaits while w blocks it. It reports false if it
// has accepted the submission instead.
func (q *Queue) chooseBlockedTarget(w *Wait, a *Assignment) (isBlocked bool) {
	s := w.submission
	if full := q.findFullPartition(s, a.exemptDepthFor(s)); full != nil {
		if a.shouldDrain && s.exemptDepth == 0 { // it takes the slot of whichever task ends there
			q.Admission.Unblock(&w.request)
			s.exemptDepth = a.exemptDepthFor(s)
			q.Admission.Block(&w.request, s.claim())
		}
		w.edge.AwaitPartition(full)
		return true
	}
	if !a.shouldDrain {
		w.edge.AwaitCapacity(s.node.Partition, q.findFullPartition(s, 0))
		return true
	}
	q.Admission.Unblock(&w.request)
	s.exemptDepth = a.exemptDepthFor(s)
	if s.node.Partition.FirstEntry() == nil {
		q.acceptAfterOldest(w)
		return false
	}
	w.edge.AwaitOldest(s.node.Partition)
	return true
}

// findFullPartition returns a partition at minDepth or deeper whose queue limit refuses s, or nil.
func (q *Queue) findFullPartition(s *submission, minDepth int) *scheduler.Partition {
	claim := s.claim()
	claim.ExemptDepth = minDepth
	if scope := q.Admission.FullScope(claim); scope != nil {
		return scope.Partition()
	}
	return nil
}

// resolveBlocked acts on a blocked submitter that nothing can release.
func (q *Queue) resolveBlocked(w *Wait) {
	a, s := assignmentOf(w.edge.Waiter()), w.submission
	awaited, full := w.edge.AwaitedPartition(), q.findFullPartition(s, a.exemptDepthFor(s))
	if w.edge.IsForOldest() || awaited != nil && full != nil && (awaited == full || awaited.IsOrdered() && awaited.Contains(full)) {
		q.refuse(w, ErrDeadlock)
		return
	}
	// If it awaited a partition, then what blocks it has changed since.
	a.shouldDrain = a.shouldDrain || awaited == nil
	q.resume(w)
	q.suspend(w, a)
}

// reserveSlot gives the submission of w the slot of oldest, whose task is about to start.
func (q *Queue) reserveSlot(w *Wait, oldest *submission) {
	s := w.submission
	if oldest.exemptDepth == 0 && oldest.sourceJob() == nil {
		s.exemptDepth = 0
	}
	w.hasSlot = true
	q.Admission.Add(s.claim(), 1)
}

// acceptAfterOldest ends a wait for the oldest task of a queue.
func (q *Queue) acceptAfterOldest(w *Wait) {
	if err := q.checkAccepting(w.submission.job, true); err != nil {
		q.refuse(w, err)
	} else {
		q.accept(q.unblock(w, nil))
	}
}

// endUnsatisfiableWaits is called when the queue of n may have become empty.
func (q *Queue) endUnsatisfiableWaits(n *partitions.Node) {
	for w := n.Partition.UnsatisfiableOldestWait(); w != nil; w = n.Partition.UnsatisfiableOldestWait() {
		q.acceptAfterOldest(waitOf(w))
	}
}
