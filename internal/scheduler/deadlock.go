package scheduler

import (
	"cmp"
	"slices"
)

// Cancellations reports to FindDeadlocks what is about to end by itself.
type Cancellations interface {
	IsWaitEnding(*Wait) bool
	IsJobCancelled(*Job) bool // its queued tasks are about to be aborted
}

// IsBlocked reports whether some task is suspended, all are, and none can start. That is a
// deadlock unless something outside ends a wait.
func (s *Scheduler) IsBlocked() bool {
	return s.suspendedCount > 0 && s.RunningCount() == 0 && s.WorkerDemand() == 0
}

// AwaitsOwnOrderedPartition reports whether w is for a task that is queued behind its waiter.
func (w *Wait) AwaitsOwnOrderedPartition() bool {
	if w.waiter == nil || !w.waiter.partition.IsOrdered() {
		return false
	}
	return w.AwaitsJobBehind(w.waiter) || w.partition != nil && w.partition.queueOwner == w.waiter.partition.queueOwner
}

// FindDeadlocks returns the waits to end so that the others may proceed. It assumes that
// every task that is not suspended will finish.
//
// A deadlock is a set of waits that depend on each other and on no other deadlock. For each,
// the result has its waits for capacity, which can end without an error. If it has none, the
// result has its newest wait. A wait that only depends on a deadlock is left alone.
func (s *Scheduler) FindDeadlocks(cancellations Cancellations) (victims []*Wait) {
	d := &deadlockSearch{scheduler: s, cancellations: cancellations, nodes: make(map[condition]*conditionNode)}
	for d.hasChanged = true; d.hasChanged; {
		d.pass++
		d.hasChanged = false
		for w := range s.waits.All {
			d.check(condition{kind: waitEnds, wait: w})
		}
	}
	var finder componentFinder
	for w := range s.waits.All {
		if node := d.nodes[condition{kind: waitEnds, wait: w}]; !node.isTrue {
			finder.visit(node)
		}
	}
	for _, waits := range finder.deadlocks {
		victims = append(victims, selectVictims(waits)...)
	}
	return victims
}

func selectVictims(waits []*Wait) []*Wait {
	waits = slices.DeleteFunc(waits, func(w *Wait) bool { return w.IsExemptFromFailure })
	slices.SortFunc(waits, func(a, b *Wait) int { return cmp.Compare(a.sequence, b.sequence) })
	if slices.ContainsFunc(waits, func(w *Wait) bool { return w.kind == forCapacity }) {
		return slices.DeleteFunc(waits, func(w *Wait) bool { return w.kind != forCapacity })
	}
	return waits[max(len(waits)-1, 0):]
}

// A condition is a statement about the future. Which fields it uses depends on its kind.
type condition struct {
	kind      conditionKind
	wait      *Wait
	job       *Job
	candidate *candidate
	execution *Execution
	partition *Partition
}

type conditionKind uint8

const (
	waitEnds        conditionKind = iota
	jobFinishes                   // job
	candidateStarts               // candidate
	queueAdvances                 // a task of partition starts for a wait that is not for its job
	taskEndsIn                    // partition
	permitIsFreed                 // partition
	heirsFinish                   // all that hold execution's permit of partition after it
	permitIsDonated               // execution, or a task that awaits it, donates one of partition
)

// A deadlockSearch computes the least fixed point of the conditions. Each pass is a
// depth-first search in which a condition that is being evaluated counts as false.
type deadlockSearch struct {
	scheduler     *Scheduler
	cancellations Cancellations
	nodes         map[condition]*conditionNode
	candidates    map[*Partition][]*candidate // a cache for findCandidatesIn
	current       *conditionNode
	pass          int
	hasChanged    bool
}

type conditionNode struct {
	wait     *Wait // if its kind is waitEnds
	isTrue   bool
	pass     int              // that last evaluated it
	blockers []*conditionNode // the false conditions that made it false

	// For componentFinder.
	index, lowLink int
	isOnStack      bool
	reachesWait    bool
}

// check reports whether c is known to be true.
func (d *deadlockSearch) check(c condition) bool {
	node, dependent := d.nodes[c], d.current
	if node == nil {
		node = &conditionNode{wait: c.wait}
		d.nodes[c] = node
	}
	if !node.isTrue && node.pass != d.pass {
		node.pass, node.blockers = d.pass, nil
		d.current = node
		node.isTrue = d.evaluate(c)
		d.current = dependent
		d.hasChanged = d.hasChanged || node.isTrue
	}
	if !node.isTrue && dependent != nil {
		dependent.blockers = append(dependent.blockers, node)
	}
	return node.isTrue
}

func (d *deadlockSearch) evaluate(c condition) bool {
	x, p := c.execution, c.partition
	switch c.kind {
	case waitEnds:
		return c.wait.CanEndExternally || d.cancellations.IsWaitEnding(c.wait) || d.evaluateWait(c.wait)
	case jobFinishes:
		return d.evaluateJob(c.job)
	case candidateStarts:
		return d.evaluateCandidate(c.candidate)
	case queueAdvances:
		return d.evaluateQueueAdvance(p)
	case taskEndsIn:
		return d.willStartedTaskEnd(p) || d.willQueuedTaskStart(p)
	case permitIsFreed:
		return d.countBlockedPermits(p) < p.limit
	case heirsFinish:
		heir := x.permits[p.depth].heir
		return heir == nil || d.willRelease(heir, p)
	}
	if p.Contains(x.partition) && x.canDonate(p) && d.check(condition{kind: heirsFinish, execution: x, partition: p}) {
		return true
	}
	return d.willAnyDonate(x.awaiters, p)
}

func (d *deadlockSearch) evaluateWait(w *Wait) bool {
	switch {
	case w.kind == forPartition:
		return d.willTaskEndIn(w.partition)
	case w.kind == forCapacity:
		return !d.scheduler.isPaused && d.willPathBeFreed(w.partition) && (w.fullPartition == nil || d.willTaskEndIn(w.fullPartition))
	case w.oldest != nil:
		return d.willFinish(w.oldest)
	case w.kind == forOldest:
		first := w.partition.FirstEntry()
		return first == nil || d.willQueueAdvance(w.partition) || first.flow != nil && d.willStart(&first.flow.candidate)
	}
	for job := range w.Jobs {
		if d.willJobFinish(job) == w.IsForAny {
			return w.IsForAny
		}
	}
	return !w.IsForAny
}

func (d *deadlockSearch) evaluateJob(job *Job) bool {
	for x := range job.started.All {
		if !d.willFinish(x) {
			return false
		}
	}
	if d.cancellations.IsJobCancelled(job) {
		return true
	}
	for f := range job.flows.All {
		willStart := f.candidate.isActive && d.evaluateCandidate(&f.candidate)
		if !willStart && !d.willQueueAdvance(f.candidate.partition) {
			return false
		}
	}
	return true
}

func (d *deadlockSearch) evaluateCandidate(c *candidate) bool {
	for p := c.partition; p != nil; p = p.parent {
		if !d.willPermitBeFreed(p) && (p.isOrdered || !d.willAnyDonate(c.awaiters, p)) {
			return false
		}
	}
	return true
}

func (d *deadlockSearch) evaluateQueueAdvance(p *Partition) bool {
	for w := range p.ensureWaitState().oldestWaits.All {
		if d.willStart(&w.candidate) {
			return true
		}
	}
	for inner := p; p != nil; p = p.parent {
		if p.waitState == nil || !p.waitState.candidate.isActive {
			continue
		}
		for inner != p && d.willPermitBeFreed(inner) {
			inner = inner.parent
		}
		if inner == p && d.willStart(&p.waitState.candidate) {
			return true
		}
	}
	return false
}

func (d *deadlockSearch) willQueuedTaskStart(p *Partition) bool {
	// Inside an ordered partition, the demand is that partition's.
	hasDemand := p.Demand() > 0 || p.IsOrdered() && p.queuedCount > 0
	return hasDemand && (d.willPathBeFreed(p) || d.willQueueAdvance(p)) || slices.ContainsFunc(d.findCandidatesIn(p), d.willStart)
}

// findCandidatesIn returns the active candidates of the subtree of p, which is not the root.
func (d *deadlockSearch) findCandidatesIn(p *Partition) []*candidate {
	if d.candidates == nil {
		d.candidates = make(map[*Partition][]*candidate)
		for c := range d.scheduler.active.All {
			for outer := c.partition; outer.parent != nil; outer = outer.parent {
				d.candidates[outer] = append(d.candidates[outer], c)
			}
		}
	}
	return d.candidates[p]
}

func (d *deadlockSearch) willStartedTaskEnd(p *Partition) bool {
	blockedCount := 0
	for x := range p.ensureWaitState().suspended.All {
		if d.willFinish(x) {
			return true
		}
		blockedCount++
	}
	return blockedCount < p.StartedCount()
}

// countBlockedPermits counts the permits of p that are not known to be released.
func (d *deadlockSearch) countBlockedPermits(p *Partition) (count int) {
	for x := range p.ensureWaitState().suspended.All {
		donor := x.permits[p.depth].donor
		for donor != nil && !donor.IsSuspended() {
			donor = donor.permits[p.depth].donor
		}
		if donor == nil && !d.willRelease(x, p) { // x is the permit's first suspended holder
			count++
		}
	}
	return count
}

// willJobFinish makes a node only for a job that several waits share, since one wait may be for
// a great many jobs, and a node costs far more than the evaluation.
func (d *deadlockSearch) willJobFinish(job *Job) bool {
	if job.awaiterCount == 1 {
		return d.evaluateJob(job)
	}
	return d.check(condition{kind: jobFinishes, job: job})
}

func (d *deadlockSearch) willFinish(x *Execution) bool {
	for w := range x.waits.All {
		if !d.check(condition{kind: waitEnds, wait: w}) {
			return false
		}
	}
	return true
}

// willRelease reports whether x will finish, and so will all that hold its permit of p after it.
func (d *deadlockSearch) willRelease(x *Execution, p *Partition) bool {
	return d.willFinish(x) && d.check(condition{kind: heirsFinish, execution: x, partition: p})
}

func (d *deadlockSearch) willPermitBeFreed(p *Partition) bool {
	return p.hasFreePermit() || d.check(condition{kind: permitIsFreed, partition: p})
}

func (d *deadlockSearch) willPathBeFreed(p *Partition) bool {
	for p != nil && d.willPermitBeFreed(p) {
		p = p.parent
	}
	return p == nil
}

func (d *deadlockSearch) willStart(c *candidate) bool {
	return c.isActive && d.check(condition{kind: candidateStarts, candidate: c})
}

func (d *deadlockSearch) willQueueAdvance(p *Partition) bool {
	return d.check(condition{kind: queueAdvances, partition: p.queueOwner})
}

func (d *deadlockSearch) willTaskEndIn(p *Partition) bool {
	return d.check(condition{kind: taskEndsIn, partition: p})
}

func (d *deadlockSearch) willAnyDonate(tasks func(yield func(*Execution) bool), p *Partition) bool {
	for x := range tasks {
		if d.check(condition{kind: permitIsDonated, execution: x, partition: p}) {
			return true
		}
	}
	return false
}
