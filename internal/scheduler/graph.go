package scheduler

// This file traverses the wait-for graph. A task awaits the tasks of the jobs that it waits
// for, those ahead of them in an ordered partition, and those of a partition that it waits for.

// awaiters yields the suspended tasks that await the next task of c directly.
func (c *candidate) awaiters(yield func(*Execution) bool) {
	if c.isBundle() {
		c = c.members.First().Value
	}
	switch {
	case c.flow != nil:
		c.flow.job.visitAwaiters(yield)
	case c.wait != nil:
		yield(c.wait.waiter)
	default:
		c.partition.visitAwaiters(yield)
	}
}

// awaiters yields the suspended tasks that await x directly.
func (x *Execution) awaiters(yield func(*Execution) bool) {
	if x.job != nil && !x.job.visitAwaiters(yield) {
		return
	}
	if x.oldestWait != nil && !yield(x.oldestWait.waiter) {
		return
	}
	for p := x.partition; p.parent != nil; p = p.parent {
		if p.waitState != nil && !p.visitAwaiters(yield) {
			return
		}
	}
}

// The visit methods return false as soon as visit does.

func (j *Job) visitAwaiters(visit func(*Execution) bool) bool {
	for node := j.edges.First(); node != nil; node = node.Next() {
		if waiter := node.Value.wait.waiter; waiter != nil && !visit(waiter) {
			return false
		}
	}
	return true
}

// visitAwaiters visits the tasks that await the started tasks of p, and its next task.
func (p *Partition) visitAwaiters(visit func(*Execution) bool) bool {
	for w := range p.waitState.waits.All {
		if !visit(w.waiter) {
			return false
		}
	}
	if !p.isOrdered {
		return true
	}
	for w := range p.waitState.oldestWaits.All {
		if !visit(w.waiter) {
			return false
		}
	}
	for f := range p.waitState.awaitedFlows.All {
		if !f.job.visitAwaiters(visit) {
			return false
		}
	}
	return true
}

// visitCandidatesOfTask visits the candidates that x awaits, directly or through other waits.
// It skips the tasks that have the current downwardMark.
func (s *Scheduler) visitCandidatesOfTask(x *Execution, visit func(*candidate) bool) bool {
	if x.downwardMark == s.downwardMark {
		return true
	}
	x.downwardMark = s.downwardMark
	for node := x.waits.First(); node != nil; node = node.Next() {
		if !s.visitCandidatesOfWait(node.Value, visit) {
			return false
		}
	}
	return true
}

func (s *Scheduler) visitCandidatesOfWait(w *Wait, visit func(*candidate) bool) bool {
	switch {
	case w.kind == forPartition:
		return s.visitCandidatesOfPartition(w.partition, visit)
	case w.oldest != nil:
		return s.visitCandidatesOfTask(w.oldest, visit)
	case w.kind == forOldest:
		return visit(&w.candidate) && (!w.partition.isOrdered || s.visitCandidatesOfPartition(w.partition, visit))
	}
	for node := w.edges.First(); node != nil; node = node.Next() {
		if !s.visitCandidatesOfJob(node.Value.job, visit) {
			for w.edges.First() != node { // the next traversal continues here
				w.edges.MoveToBack(w.edges.First())
			}
			return false
		}
	}
	return true
}

func (s *Scheduler) visitCandidatesOfJob(job *Job, visit func(*candidate) bool) bool {
	for node := job.flows.First(); node != nil; node = node.Next() {
		c := &node.Value.candidate
		if owner := c.partition.queueOwner; owner.isOrdered {
			if !s.visitCandidatesOfPartition(owner, visit) {
				return false
			}
		} else if !visit(c) {
			return false
		}
	}
	for node := job.started.First(); node != nil; node = node.Next() {
		if !s.visitCandidatesOfTask(node.Value, visit) {
			return false
		}
	}
	return true
}

func (s *Scheduler) visitCandidatesOfPartition(p *Partition, visit func(*candidate) bool) bool {
	if !visit(&p.waitState.candidate) {
		return false
	}
	for node := p.waitState.suspended.First(); node != nil; node = node.Next() {
		if !s.visitCandidatesOfTask(node.Value, visit) {
			return false
		}
	}
	return true
}

// The methods below let the caller follow waits that cross from one scheduler to another. So
// they include the waits that suspend no task here.

// AwaitedTasks yields the started tasks that a wait for j awaits directly.
func (j *Job) AwaitedTasks(yield func(*Execution) bool) {
	for x := range j.started.All {
		if !yield(x) {
			return
		}
	}
	for f := range j.flows.All {
		if holder := f.candidate.partition.queueOwner.holder; holder != nil && !yield(holder) {
			return
		}
	}
}

// Jobs yields the unfinished jobs that w is for.
func (w *Wait) Jobs(yield func(*Job) bool) {
	for e := range w.edges.All {
		if !yield(e.job) {
			return
		}
	}
}

// Oldest returns the task that w awaits as the oldest of its queue, if that has started.
func (w *Wait) Oldest() *Execution { return w.oldest }

// DependentWaits yields the waits for the job of x, and that for x as the oldest task.
func (x *Execution) DependentWaits(yield func(*Wait) bool) {
	if x.oldestWait != nil && !yield(x.oldestWait) {
		return
	}
	if x.job != nil {
		x.job.visitWaits(yield)
	}
}

// AwaitsJobBehind reports whether w is for a job that is queued behind x, which is in an ordered partition.
func (w *Wait) AwaitsJobBehind(x *Execution) bool {
	for job := range w.Jobs {
		for f := range job.flows.All {
			if f.candidate.partition.queueOwner == x.partition.queueOwner {
				return true
			}
		}
	}
	return false
}
