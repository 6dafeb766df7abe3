package queue

import (
	"fmt"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/task"
)

// ErrNotStarted is the outcome of a task that a forced shutdown has aborted.
var ErrNotStarted = fmt.Errorf("%w; the task was not started", adapter.ErrClosed)

// abortBatchSize is how many tasks of a job are removed in one hold of the lock.
const abortBatchSize = 1024

// Aborts are tasks that have left the queue and will never start. Its creator sets Err and
// IsSkipped, and must give it to Hooks.Deliver once it has released the lock.
type Aborts struct {
	Err       error
	IsSkipped bool // their submitter cancelled them, so the error handler is not called

	Tasks   []Claimed
	Running []*task.Task // of a job that has failed, to interrupt
	job     *Job         // has more queued tasks to abort
}

// CountTasks counts Tasks, without the inputs that a batch has taken meanwhile.
func (a *Aborts) CountTasks() (count int) {
	for _, t := range a.Tasks {
		if t.Work != nil {
			count++
		}
	}
	return count
}

func (q *Queue) addToAborts(aborts *Aborts, t Claimed) {
	q.counters.Aborting++
	aborts.Tasks = append(aborts.Tasks, t)
}

// abortOne aborts the next task of s. For a source job it aborts the inputs that count as accepted,
// one for each call, and then drops the others.
func (q *Queue) abortOne(aborts *Aborts, s *submission) {
	if sourceJob := s.sourceJob(); sourceJob != nil {
		hasInput := sourceJob.source.UnstartedCount() > 0 // batches may have taken the rest
		if hasInput {
			sourceJob.setError(aborts.Err)
		}
		if !hasInput || sourceJob.slotCount == 0 {
			sourceJob.dropInputs()
			return
		}
	}
	q.Scheduler.SetCount(&s.entry, s.entry.Count()-1)
	var t Claimed
	q.claim(s, &t)
	q.addToAborts(aborts, t)
}

// AbortNext aborts the task that a worker would start, if there is one.
func (q *Queue) AbortNext(aborts *Aborts) {
	var a Assignment
	a.Init(q, &task.Runner{Env: q.env}, false)
	if q.StartNext(&a, 0) {
		q.releasePermits(&a, 0)
		q.addToAborts(aborts, a.Claimed)
	}
}

// AbortAll aborts every queued task.
func (q *Queue) AbortAll(aborts *Aborts) { q.abortSubtree(aborts, &q.Tree.Root) }

func (q *Queue) abortSubtree(aborts *Aborts, n *partitions.Node) {
	n.Retain()
	defer q.Tree.Release(n)
	for e := n.Partition.FirstEntry(); e != nil; e = n.Partition.FirstEntry() {
		q.abortOne(aborts, submissionOf(e))
	}
	for child := range n.Children {
		q.abortSubtree(aborts, child)
	}
}

// failJob gives j the error of aborts, unless it has one, and cancels all its tasks.
func (q *Queue) failJob(aborts *Aborts, j *Job) {
	if j.isCancelled {
		return
	}
	j.isCancelled = true
	j.setError(aborts.Err)
	aborts.job, aborts.Err, aborts.IsSkipped = j, j.err, true
	for x := range j.Started {
		aborts.Running = append(aborts.Running, assignmentOf(x).Work.Context())
	}
	for !j.blocked.IsEmpty() {
		q.refuse(j.blocked.First().Value, j.err)
	}
	q.AbortMore(aborts)
}

// AbortMore is called when the tasks of aborts have been delivered. It adds the next batch of a
// job that has failed.
func (q *Queue) AbortMore(aborts *Aborts) {
	for aborts.job != nil && len(aborts.Tasks) < abortBatchSize {
		if e := aborts.job.FirstEntry(); e != nil {
			q.abortOne(aborts, submissionOf(e))
		} else {
			aborts.job = nil
		}
	}
}
