package queue

import (
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A TaskSource is the inputs of a Map or a Stream. Its methods may be called under the lock.
type TaskSource interface {
	// UnstartedCount counts the inputs that no task has taken.
	UnstartedCount() int
	// Claim returns a task that has taken the oldest of them, or nil if there is none.
	Claim() Work
	// Function returns the address of the user's function.
	Function() uintptr
}

// A SourceJob is a job whose tasks are made only when they start. It is admitted once, and then
// the scheduler has all its inputs. Only as many as could run at once count as accepted and
// hold queue slots, and fewer while submitters are blocked.
type SourceJob struct {
	Group
	source TaskSource

	// These are under the lock.
	node          *partitions.Node // retained from admission until it is closed
	claim         admission.Claim
	queuedCount   int             // inputs in the scheduler; batches may have taken some since
	slotCount     int             // those that hold a slot
	hasBacklog    bool            // it is a Map, and others hold none
	creditCount   int             // inputs that count as accepted, and not yet as started
	acceptedTimes []time.Duration // of those, if there are listeners

	stream streamState
}

// streamState is the part of a SourceJob whose inputs are still to come.
type streamState struct {
	seal         func() // makes the source refuse further inputs; nil for a Map
	wakeReader   func() // makes the source read Capacity again
	isFollowUp   bool
	needsRefresh atomic.Bool  // the pool must learn of the next input at once
	capacity     atomic.Int64 // see Capacity
	inQueue      list.Node[*SourceJob]
}

// Init is Job.Init for the inputs of source.
func (j *SourceJob) Init(q *Queue, caller *task.Caller, executorName string, source TaskSource) {
	j.Group.Init(q, caller, executorName)
	j.sourceJob, j.source = j, source
}

// NoteLimitChange applies a new limit of a partition, or of the root, to the source jobs. Their
// tasks and readers otherwise go on without the lock.
func (q *Queue) NoteLimitChange() {
	q.endBatches()
	for j := range q.streams.All {
		j.Refresh()
		j.stream.wakeReader()
	}
}

// accept admits j, which has at least one input, through s.
func (j *SourceJob) accept(s *submission) {
	j.node, j.claim = s.node, s.claim()
	j.node.Retain()
	j.queuedCount = max(j.source.UnstartedCount(), 1)
	slotCount := max(j.grantableSlots(), 1)
	j.enqueue(s, j.queuedCount)
	j.addSlots(slotCount)
	j.Refresh()
}

func (j *SourceJob) grantableSlots() int {
	missing := min(j.queuedCount, j.node.Partition.Concurrency()) - j.slotCount
	if missing <= 0 {
		return 0
	}
	return min(missing, j.queue.Admission.FreeSlots(j.claim))
}

func (j *SourceJob) addSlots(count int) {
	q := j.queue
	j.slotCount += count
	q.Admission.Add(j.claim, count)
	j.addCredit()
}

// addCredit counts an input as accepted for each slot.
func (j *SourceJob) addCredit() {
	q := j.queue
	count := max(j.slotCount-j.creditCount, 0)
	j.creditCount += count
	q.counters.Accepted += uint64(count)
	for i := 0; i < count && q.env.Listeners != nil; i++ {
		j.acceptedTimes = append(j.acceptedTimes, q.env.Now())
	}
}

// spendCredit records that count inputs have started. Those that had no slot count as
// accepted now.
func (j *SourceJob) spendCredit(count int) {
	spent := min(count, j.creditCount)
	j.creditCount -= spent
	j.queue.counters.Accepted += uint64(count - spent)
}

// abortCredit is called when j has no unfinished task. Credit is left only after a failure.
func (j *SourceJob) abortCredit() {
	j.queue.counters.Aborted += uint64(j.creditCount)
	j.creditCount = 0
}

// claimInput returns the task for the input that the scheduler has just removed from s, or nil.
func (j *SourceJob) claimInput(s *submission) Work {
	q := j.queue
	s.stopQueueTimer()
	if s.entry.Count() == 0 {
		q.freeSubmission(s)
	}
	j.queuedCount--
	if j.slotCount > 0 {
		j.addSlots(-1)
	}
	work := j.source.Claim()
	if work != nil {
		j.spendCredit(1)
		if len(j.acceptedTimes) > 0 {
			work.Context().SetAcceptedAt(j.acceptedTimes[0])
			j.acceptedTimes = j.acceptedTimes[1:]
		}
	}
	q.lastSourceJob, q.mayHaveBatch = j, true
	j.Refresh()
	return work
}

func (j *SourceJob) finishBatch(batchedCount int) {
	j.spendCredit(batchedCount)
	j.Refresh()
	if j.stream.seal != nil {
		j.endReadyWaits()
	}
}

// Refresh brings the scheduler's count and the slots of j in line with its source.
func (j *SourceJob) Refresh() {
	q := j.queue
	for j.err == nil && j.node != nil {
		count := j.source.UnstartedCount()
		if count > j.queuedCount && q.state == Stopped {
			j.setError(ErrNotStarted)
			break
		}
		j.setQueuedCount(count)
		if q.Admission.BlockedCount() == 0 || j.claim.ExemptDepth > 0 {
			if granted := j.grantableSlots(); granted > 0 {
				j.addSlots(granted)
			}
		}
		j.addCredit()
		// An input that came just before the flag was raised has caused no Refresh.
		if j.stream.seal == nil || !j.updateNeedsRefresh() {
			break
		}
	}
	j.updateBacklog()
}

// updateBacklog keeps the permits under a queue limit for the inputs of a Map that hold no slot.
// Those of a stream may never end, so blocked submitters would starve behind them.
func (j *SourceJob) updateBacklog() {
	hasBacklog := j.queuedCount > j.slotCount && j.stream.seal == nil
	if hasBacklog && !j.hasBacklog {
		j.queue.Admission.AddBacklog(j.claim.Scope, 1)
	} else if !hasBacklog && j.hasBacklog {
		j.queue.Admission.AddBacklog(j.claim.Scope, -1)
	}
	j.hasBacklog = hasBacklog
}

func (j *SourceJob) setQueuedCount(count int) {
	q := j.queue
	for j.queuedCount != count {
		e, delta := j.FirstEntry(), count-j.queuedCount
		if delta > 0 && (e == nil || j.node.Partition.IsOrdered()) {
			s := q.freeSubmissions.Get()
			s.entry.Owner, s.job, s.node, s.acceptedAt = s, &j.Job, j.node, q.Clock.Read()
			j.node.Retain()
			j.enqueue(s, delta)
		} else {
			delta = max(delta, -e.Count())
			j.unfinishedCount += delta
			q.Scheduler.SetCount(e, e.Count()+delta)
			if e.Count() == 0 {
				q.freeSubmission(submissionOf(e))
			}
		}
		j.queuedCount += delta
	}
	if j.slotCount > count {
		j.addSlots(count - j.slotCount)
	}
	if count == 0 {
		j.updateWatch()
		q.endUnsatisfiableWaits(j.node)
	}
}

// dropInputs removes the queued inputs of j, which has failed.
func (j *SourceJob) dropInputs() {
	j.setQueuedCount(0)
	j.updateBacklog()
	j.updateWaits()
}

func (j *SourceJob) release() {
	q := j.queue
	q.streams.Remove(&j.stream.inQueue)
	if q.lastSourceJob == j {
		q.lastSourceJob = nil
	}
	if j.node != nil {
		q.Tree.Release(j.node)
		j.node = nil
	}
}
