package scheduler

import "github.com/ctxpool/ctxpool/internal/list"

// An Entry stands in a queue for one task, or for consecutive tasks of one submission. The
// caller allocates it, and may reuse it once its Count is zero.
type Entry struct {
	Owner any // for the caller

	partition   *Partition
	flow        *flow // nil if its tasks belong to no job
	count       int
	servedCount int  // tasks started since it joined the back of the queue
	isDeferred  bool // it is in its flow, and not yet in the queue
	inQueue     list.Node[*Entry]
	inFlow      list.Node[*Entry]
}

// Count returns the number of queued tasks that e stands for.
func (e *Entry) Count() int { return e.count }

// A Job is a set of tasks that is awaited as a whole. The zero Job is empty.
type Job struct {
	Owner any // for the caller

	flows           list.List[*flow]
	flowByPartition map[*Partition]*flow // nil until the job has two flows at once
	started         list.List[*Execution]
	edges           list.List[*edge] // from the waits for it
	awaiterCount    int              // edges from suspended tasks
}

// A flow is the queued tasks of one job in one partition. So that a long job delays a short
// one by one round at most, no more of its entries are in the queue than the root has
// permits. The rest are deferred.
type flow struct {
	job           *Job
	entries       list.List[*Entry] // oldest first
	firstDeferred *Entry
	visibleCount  int       // entries that are not deferred
	candidate     candidate // its partition is the flow's; unused in an ordered partition
	isAwaited     bool
	inJob         list.Node[*flow]
	inOrdered     list.Node[*flow] // in awaitedFlows
}

// FirstEntry returns one of the oldest entries of j, or nil if j has no queued task.
func (j *Job) FirstEntry() *Entry {
	if j.flows.IsEmpty() {
		return nil
	}
	return j.flows.First().Value.entries.First().Value
}

// Started yields the started tasks of j.
func (j *Job) Started(yield func(*Execution) bool) { j.started.All(yield) }

// HasQueuedTasks reports whether j has a queued task.
func (j *Job) HasQueuedTasks() bool { return !j.flows.IsEmpty() }

// HasStartedTasks reports whether j has a started task.
func (j *Job) HasStartedTasks() bool { return !j.started.IsEmpty() }

// IsAwaited reports whether a suspended task waits for j.
func (j *Job) IsAwaited() bool { return j.awaiterCount > 0 }

// FirstEntry returns the oldest entry of the queue that holds the tasks of p, or nil.
func (p *Partition) FirstEntry() *Entry {
	if p.queueOwner.queue.IsEmpty() {
		return nil
	}
	return p.queueOwner.queue.First().Value
}

// Entries yields the entries of the queue of p, oldest first, each followed by the deferred
// entries that are directly behind it in its job.
func (p *Partition) Entries(yield func(*Entry) bool) {
	for e := range p.queue.All {
		if !yield(e) {
			return
		}
		if e.flow == nil {
			continue
		}
		for node := e.inFlow.Next(); node != nil && node.Value.isDeferred; node = node.Next() {
			if !yield(node.Value) {
				return
			}
		}
	}
}

// Enqueue puts e, which stands for count tasks of job, at the back of the queue of p. job may be nil.
func (s *Scheduler) Enqueue(e *Entry, p *Partition, job *Job, count int) {
	e.partition, e.servedCount = p, 0
	if job != nil {
		s.addToFlow(e, s.findOrAddFlow(job, p))
	}
	if !e.isDeferred {
		p.queueOwner.queue.PushBack(&e.inQueue, e)
	}
	s.SetCount(e, count)
	if job != nil && job.IsAwaited() && !e.flow.isAwaited {
		s.updateFlow(e.flow)
		if p.IsOrdered() { // the awaiters of job now await the tasks ahead of e
			s.retryCandidatesIn(p.queueOwner)
		}
	}
}

// SetCount changes the number of tasks that e, which is queued, stands for. Zero removes e.
func (s *Scheduler) SetCount(e *Entry, count int) {
	p := e.partition
	s.addToCount(e, count-e.count)
	s.updatePath(p)
}

// addToCount must be followed by updatePath.
func (s *Scheduler) addToCount(e *Entry, delta int) {
	owner := e.partition.queueOwner
	owner.directCount += delta
	owner.updateDirectShare()
	for p := e.partition; p != nil; p = p.parent {
		p.queuedCount += delta
	}
	e.count += delta
	if e.count > 0 {
		return
	}
	owner.queue.Remove(&e.inQueue)
	if e.flow != nil {
		s.removeFromFlow(e)
	}
	e.partition = nil
}

// takeTask removes one task from e. It must be followed by updatePath.
func (s *Scheduler) takeTask(e *Entry) {
	s.addToCount(e, -1)
	if e.flow == nil || e.partition.IsOrdered() {
		return
	}
	e.servedCount++
	if e.servedCount >= s.Root.limit {
		e.servedCount = 0
		e.partition.queue.MoveToBack(&e.inQueue)
	}
}

func (s *Scheduler) findOrAddFlow(job *Job, p *Partition) *flow {
	last := job.flows.Last()
	if last != nil && last.Value.candidate.partition == p {
		return last.Value
	}
	if f := job.flowByPartition[p]; f != nil {
		return f
	}
	f := s.freeFlows.Get()
	f.job, f.candidate.partition, f.candidate.flow = job, p, f
	job.flows.PushBack(&f.inJob, f)
	if last != nil {
		if job.flowByPartition == nil {
			job.flowByPartition = map[*Partition]*flow{last.Value.candidate.partition: last.Value}
		}
		job.flowByPartition[p] = f
	}
	return f
}

func (s *Scheduler) addToFlow(e *Entry, f *flow) {
	e.flow = f
	f.entries.PushBack(&e.inFlow, e)
	e.isDeferred = f.firstDeferred != nil || f.visibleCount >= s.Root.limit && !e.partition.IsOrdered()
	if !e.isDeferred {
		f.visibleCount++
	} else if f.firstDeferred == nil {
		f.firstDeferred = e
	}
}

func (s *Scheduler) removeFromFlow(e *Entry) {
	f := e.flow
	if next := f.firstDeferred; next != nil && (next == e || !e.isDeferred) {
		f.firstDeferred, next.isDeferred = nil, false
		if node := next.inFlow.Next(); node != nil {
			f.firstDeferred = node.Value
		}
		if next != e { // it replaces e, at the back of the queue
			next.partition.queue.PushBack(&next.inQueue, next)
		}
	} else if !e.isDeferred {
		f.visibleCount--
	}
	f.entries.Remove(&e.inFlow)
	e.flow, e.isDeferred = nil, false
	if f.entries.IsEmpty() {
		s.removeFlow(f)
	}
}

func (s *Scheduler) removeFlow(f *flow) {
	s.updateFlow(f)
	job := f.job
	job.flows.Remove(&f.inJob)
	if job.flows.IsEmpty() {
		job.flowByPartition = nil
	} else {
		delete(job.flowByPartition, f.candidate.partition)
	}
	f.job, f.candidate.partition = nil, nil
	s.freeFlows.Put(f)
}
