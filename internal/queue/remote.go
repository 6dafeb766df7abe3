package queue

import "github.com/ctxpool/ctxpool/internal/task"

// This file lets the caller follow waits from one queue to another.

// An Awaiter is a caller that is waiting for a task, directly or through other waits.
type Awaiter struct {
	Identity       task.Identity
	HasAlternative bool // one of those waits is for any of several tasks
}

// AppendAwaiters appends the callers of the waits for self, which is the task of a.
func (a *Assignment) AppendAwaiters(awaiters []Awaiter, self Awaiter) []Awaiter {
	if AssignmentOf(self.Identity) != a || a.execution.Partition() == nil {
		return awaiters
	}
	for w := range a.execution.DependentWaits {
		if identity := waitOf(w).Caller.Identity; identity != nil {
			awaiters = append(awaiters, Awaiter{identity, self.HasAlternative || w.IsForAny})
		}
	}
	if a.execution.Partition().IsOrdered() {
		for w := range a.queue.taskWaits.All { // the key's queue may be far longer
			if w.edge.AwaitsJobBehind(&a.execution) {
				awaiters = append(awaiters, Awaiter{w.Caller.Identity, self.HasAlternative || w.edge.IsForAny})
			}
		}
	}
	if a.queue.counters.Blocked > 0 {
		for w := range a.queue.taskWaits.All { // a submitter at a queue limit awaits any task there
			if w.submission != nil && w.isAtQueueLimitOf(a) {
				awaiters = append(awaiters, Awaiter{w.Caller.Identity, true})
			}
		}
	}
	if a.Job == nil {
		return awaiters
	}
	// A submitter that is blocked for capacity awaits any started task of its own job.
	for w := range a.Job.blocked.All {
		if identity := w.Caller.Identity; identity != nil {
			awaiters = append(awaiters, Awaiter{identity, true})
		}
	}
	return awaiters
}

// isAtQueueLimitOf reports whether w was blocked by the queue limit of a partition that the task of a is in.
func (w *Wait) isAtQueueLimitOf(a *Assignment) bool {
	return w.fullPartition != nil && a.execution.Partition() != nil && w.fullPartition.Contains(a.execution.Partition())
}

// AttributedWaits yields the waits of remote callers that count as waits by the task of a.
func (a *Assignment) AttributedWaits(yield func(*Wait) bool) {
	for edge := range a.execution.Waits {
		if w := waitOf(edge); w.RemoteCaller != nil && !yield(w) {
			return
		}
	}
}

// FindAwaited returns the started tasks that w awaits or awaited, directly or through other
// waits on q. It skips those in visited, and adds the others.
func (q *Queue) FindAwaited(w *Wait, visited map[*Assignment]bool) (found []*Assignment) {
	add := func(a *Assignment) {
		if !visited[a] {
			visited[a], found = true, append(found, a)
		}
	}
	q.visitAwaited(w, add)
	for i := 0; i < len(found); i++ {
		for next := range found[i].execution.Waits {
			q.visitAwaited(waitOf(next), add)
		}
	}
	return found
}

func (q *Queue) visitAwaited(w *Wait, visit func(*Assignment)) {
	if w.fullPartition != nil {
		for a := range q.hooks.Assignments {
			if w.isAtQueueLimitOf(a) {
				visit(a)
			}
		}
	}
	if oldest := w.edge.Oldest(); oldest != nil {
		visit(assignmentOf(oldest))
	}
	if w.targetJob != nil {
		for x := range w.targetJob.Started {
			visit(assignmentOf(x))
		}
	}
	for _, j := range w.jobs {
		for x := range j.AwaitedTasks {
			visit(assignmentOf(x))
		}
	}
}

// SetWaiter makes w, which has a remote caller, a wait by awaiter if that is a task of q, and
// otherwise by none.
func (q *Queue) SetWaiter(w *Wait, awaiter Awaiter) {
	a := q.findTask(awaiter.Identity)
	if w.HasEnded || a != nil && w.edge.Waiter() == &a.execution {
		return
	}
	q.detach(w)
	if a != nil && w.submission != nil {
		q.readmit(w, a)
	}
	if a != nil && !w.HasEnded {
		w.edge.CanEndExternally = w.edge.CanEndExternally || awaiter.HasAlternative
		q.suspend(w, a)
	}
}
