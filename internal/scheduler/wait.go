package scheduler

import "github.com/ctxpool/ctxpool/internal/list"

// A Wait is one blocking call. The caller allocates it, says what it is for with one of the
// Await methods, calls Suspend if a task made the call, and ends it with EndWait. It may
// then be reused. The scheduler never ends a wait by itself.
type Wait struct {
	Owner any // for the caller

	IsForAny            bool // one finished job ends it, and not only all of them
	CanEndExternally    bool // something outside the pool may end it, so it is never deadlocked
	IsExemptFromFailure bool // it cannot return an error, so FindDeadlocks never chooses it

	kind      waitKind
	edges     list.List[*edge] // to its unfinished jobs
	firstEdge edge

	partition     *Partition // of the kinds other than forJobs
	fullPartition *Partition // of forCapacity; may be nil
	oldest        *Execution // of forOldest, once that task has started
	candidate     candidate  // of forOldest, until then

	waiter                          *Execution // nil unless a task is suspended by it
	sequence                        uint64
	inWaiter, inScheduler, inTarget list.Node[*Wait]
}

type waitKind uint8

const (
	forJobs      waitKind = iota
	forPartition          // any task of a partition
	forOldest             // the oldest task of a queue
	forCapacity           // no task in particular
)

// An edge connects a wait to one of its jobs.
type edge struct {
	wait          *Wait
	job           *Job
	inWait, inJob list.Node[*edge]
}

// Waiter returns the task that w suspends, or nil.
func (w *Wait) Waiter() *Execution { return w.waiter }

// AwaitJob adds job to what w is for. w must not suspend a task yet.
func (w *Wait) AwaitJob(job *Job) {
	e := &w.firstEdge
	if e.wait != nil {
		e = new(edge)
	}
	e.wait, e.job = w, job
	w.edges.PushBack(&e.inWait, e)
	job.edges.PushBack(&e.inJob, e)
}

// AwaitPartition says that w is for the end of any task of the subtree of p.
func (w *Wait) AwaitPartition(p *Partition) { w.kind, w.partition = forPartition, p.queueOwner }

// AwaitOldest says that w is for the next task to start from the front of the queue of p.
func (w *Wait) AwaitOldest(p *Partition) { w.kind, w.partition = forOldest, p.queueOwner }

// AwaitCapacity says that w is for capacity to submit to p. Nothing inherits through such a
// wait. full, if not nil, is a partition in which a task must end first.
func (w *Wait) AwaitCapacity(p, full *Partition) {
	w.kind, w.partition, w.fullPartition = forCapacity, p, full
}

// AwaitedPartition returns the partition that was given to AwaitPartition, or nil.
func (w *Wait) AwaitedPartition() *Partition {
	if w.kind != forPartition {
		return nil
	}
	return w.partition
}

// IsForOldest reports whether AwaitOldest was called last.
func (w *Wait) IsForOldest() bool { return w.kind == forOldest }

// Waits yields the waits for j. The loop may end the current one, unless it is for j twice.
func (j *Job) Waits(yield func(*Wait) bool) { j.visitWaits(yield) }

func (j *Job) visitWaits(visit func(*Wait) bool) bool {
	for e := range j.edges.All {
		if !visit(e.wait) {
			return false
		}
	}
	return true
}

// NextCompletedWait is for a job that has finished. It disconnects the job from its waits,
// and returns one that the caller should now end, or nil if none is left.
func (s *Scheduler) NextCompletedWait(job *Job) *Wait {
	for !job.edges.IsEmpty() {
		e := job.edges.First().Value
		w := e.wait
		if w.waiter != nil {
			job.awaiterCount--
		}
		e.disconnect()
		if w.IsForAny || w.edges.IsEmpty() {
			return w
		}
	}
	return nil
}

// UnsatisfiableOldestWait returns a wait for the oldest task of the queue of p if that queue
// is empty, and otherwise nil.
func (p *Partition) UnsatisfiableOldestWait() *Wait {
	owner := p.queueOwner
	if owner.waitState == nil || owner.directCount > 0 || owner.waitState.oldestWaits.IsEmpty() {
		return nil
	}
	return owner.waitState.oldestWaits.First().Value
}

func (e *edge) disconnect() {
	e.wait.edges.Remove(&e.inWait)
	e.job.edges.Remove(&e.inJob)
	e.job = nil
}

// WaitCount returns the number of waits that suspend a task.
func (s *Scheduler) WaitCount() int { return s.waitCount }

// Suspend makes w a wait by x. If keepsRootPermit is set, the work that x awaits needs a
// permit of the root from elsewhere, until x has no wait left.
func (s *Scheduler) Suspend(w *Wait, x *Execution, keepsRootPermit bool) {
	s.lastSequence++
	w.waiter, w.sequence = x, s.lastSequence
	s.waits.PushBack(&w.inScheduler, w)
	s.waitCount++
	if !x.IsSuspended() {
		s.suspendedCount++
		x.keepsRootPermit = false
	}
	x.waits.PushBack(&w.inWaiter, w)
	x.keepsRootPermit = x.keepsRootPermit || keepsRootPermit
	s.updateSuspension(x)
	s.setAwaited(w, true)
	s.retryCandidatesOf(w)
}

// Resume undoes Suspend, if it was called. The task needs no permit, since it kept its own.
func (s *Scheduler) Resume(w *Wait) {
	x := w.waiter
	if x == nil {
		return
	}
	s.setAwaited(w, false)
	w.waiter = nil
	s.waits.Remove(&w.inScheduler)
	s.waitCount--
	x.waits.Remove(&w.inWaiter)
	if !x.IsSuspended() {
		s.suspendedCount--
		s.updateSuspension(x)
	}
}

// EndWait resumes the waiter of w, and resets w.
func (s *Scheduler) EndWait(w *Wait) {
	s.Resume(w)
	for !w.edges.IsEmpty() {
		w.edges.First().Value.disconnect()
	}
	w.firstEdge.wait, w.kind, w.partition, w.fullPartition = nil, forJobs, nil, nil
	w.IsForAny, w.CanEndExternally, w.IsExemptFromFailure = false, false, false
}

// setAwaited records in the targets of w whether a suspended task awaits them through it.
func (s *Scheduler) setAwaited(w *Wait, isAwaited bool) {
	switch w.kind {
	case forJobs:
		for e := range w.edges.All {
			s.addAwaiter(e.job, isAwaited)
		}
	case forPartition:
		w.partition.ensureWaitState().waits.SetMembership(&w.inTarget, w, isAwaited)
		s.updateWaitState(w.partition)
	case forOldest:
		if w.oldest != nil {
			w.oldest.oldestWait, w.oldest = nil, nil
		}
		w.candidate.partition, w.candidate.wait = w.partition, w
		w.partition.ensureWaitState().oldestWaits.SetMembership(&w.inTarget, w, isAwaited)
		s.setActive(&w.candidate, isAwaited)
		s.updateWaitState(w.partition)
	}
}

func (s *Scheduler) addAwaiter(job *Job, isAdded bool) {
	wasAwaited := job.IsAwaited()
	if isAdded {
		job.awaiterCount++
	} else {
		job.awaiterCount--
	}
	if job.IsAwaited() != wasAwaited {
		for f := range job.flows.All {
			s.updateFlow(f)
		}
	}
}

// updateFlow is called when f may have become awaited, or have ceased to be.
func (s *Scheduler) updateFlow(f *flow) {
	isAwaited := f.job.IsAwaited() && !f.entries.IsEmpty()
	if isAwaited == f.isAwaited {
		return
	}
	f.isAwaited = isAwaited
	owner := f.candidate.partition.queueOwner
	if !owner.isOrdered {
		s.setActive(&f.candidate, isAwaited)
		return
	}
	owner.ensureWaitState().awaitedFlows.SetMembership(&f.inOrdered, f, isAwaited)
	s.updateWaitState(owner)
}

// bindOldestWait makes x, which starts from the front of the queue of p, the task that one
// wait for the oldest task awaits.
func (s *Scheduler) bindOldestWait(p *Partition, x *Execution) {
	waits := &p.waitState.oldestWaits
	if waits.IsEmpty() {
		return
	}
	w := waits.First().Value
	waits.Remove(&w.inTarget)
	s.setActive(&w.candidate, false)
	w.oldest, x.oldestWait = x, w
}
