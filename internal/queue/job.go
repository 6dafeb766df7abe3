package queue

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/cancelwatch"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/task"
)

var errJobClosed = fmt.Errorf("%w: the ctxpool group's Wait has returned", context.Canceled)

// A Job is tasks that are awaited and cancelled together: a future, a Call, a timer's run,
// a Group or a SourceJob. It must not be copied after Init.
type Job struct {
	// These do not change after the first submission.
	queue            *Queue
	Options          task.RunOptions    // for its tasks, whose parent is the job's
	waiter           task.Identity      // on whose behalf Wait waits
	account          *admission.Account // nil if it has only one task
	sourceJob        *SourceJob         // that it is part of, if any
	ContinuesOnError bool               // a task's failure is not the job's

	hasFailed atomic.Bool // err is set, and may be read without the lock

	// These are under the lock.
	isCancelled bool // its tasks have been aborted or interrupted
	isClosed    bool // Wait has returned
	err         error
	scheduler.Job
	unfinishedCount int              // tasks that are blocked, queued or claimed
	blocked         list.List[*Wait] // its submitters
	watchItem       cancelwatch.Item
	onEnd           context.CancelCauseFunc
	done            chan struct{}
}

// A Group is a Job that has any number of tasks.
type Group struct {
	Job
	ownAccount admission.Account
}

// Init makes j a job on q that ends with the caller's context.
func (j *Job) Init(q *Queue, caller *task.Caller, executorName string) {
	j.queue, j.waiter, j.Owner = q, caller.Identity, j
	j.Options.Kind, j.Options.ExecutorName, j.Options.Parent = task.Attached, executorName, caller.Cancellation
}

// Init is Job.Init.
func (g *Group) Init(q *Queue, caller *task.Caller, executorName string) {
	g.Job.Init(q, caller, executorName)
	g.account = &g.ownAccount
}

// Caller returns what Init was given.
func (j *Job) Caller() task.Caller {
	return task.Caller{Cancellation: j.Options.Parent, Identity: j.waiter}
}

// refusal returns why j takes no more tasks, or nil.
func (j *Job) refusal() error {
	if j.err == nil && j.isClosed {
		return errJobClosed
	}
	return j.err
}

func (j *Job) enqueue(s *submission, count int) {
	j.unfinishedCount += count
	j.queue.Scheduler.Enqueue(&s.entry, s.node.Partition, &j.Job, count)
	j.updateWatch()
}

// updateWatch has the parent of j watched for as long as j has queued tasks.
func (j *Job) updateWatch() {
	switch {
	case !j.Options.Parent.CanEnd():
	case j.HasQueuedTasks():
		j.queue.cancelWatcher.Add(&j.watchItem, (*watchedJob)(j))
	default:
		j.queue.cancelWatcher.Remove(&j.watchItem)
	}
}

// A watchedJob implements cancelwatch.Target.
type watchedJob Job

func (j *watchedJob) Source() cancelwatch.Source { return &j.Options.Parent }

func (j *watchedJob) HandleCancellation() {
	pprof.SetGoroutineLabels(context.Background()) // not those of whoever cancelled
	(*Job)(j).AbortIfCancelled()
}

// finishTask finishes a claimed task, whose work may be nil.
func (j *Job) finishTask(work Work, o *task.Outcome, batchedCount int) {
	j.unfinishedCount--
	if j.done != nil { // before the result is visible, so that Done is closed by then
		close(j.done)
		j.done = nil
	}
	if work != nil {
		work.Finish(o)
	}
	if j.sourceJob != nil {
		j.sourceJob.finishBatch(batchedCount)
	}
	j.updateWaits()
}

// updateWaits is called when j has fewer unfinished tasks.
func (j *Job) updateWaits() {
	q := j.queue
	if j.unfinishedCount > 0 {
		q.acceptAwaitedSubmitter(j)
		return
	}
	if j.sourceJob != nil {
		j.sourceJob.abortCredit()
	}
	for next := q.Scheduler.NextCompletedWait(&j.Job); next != nil; next = q.Scheduler.NextCompletedWait(&j.Job) {
		w := waitOf(next)
		if w.closesJob {
			_ = j.Close() // the wait gets that error
		}
		w.IsComplete = true
		q.endWait(w, j.err)
	}
}

// Fail makes err the error of j, unless it has one. It aborts the tasks that are queued, and
// cancels those that run. It must be called without the lock.
func (j *Job) Fail(err error) { j.fail(err, false) }

// AbortIfCancelled fails j if its parent has ended, and that keeps a task from starting. The
// tasks that run end with the parent by themselves. It must be called without the lock.
func (j *Job) AbortIfCancelled() {
	if j.Options.Parent.HasEnded() {
		j.fail(j.Options.Parent.Err(), true)
	}
}

func (j *Job) fail(err error, onlyIfQueued bool) {
	q := j.queue
	aborts := &Aborts{Err: err}
	q.hooks.Lock.Lock()
	if !onlyIfQueued || j.HasQueuedTasks() || !j.blocked.IsEmpty() {
		q.failJob(aborts, j)
	}
	q.hooks.Lock.Unlock()
	q.hooks.Deliver(aborts)
}

// setError keeps j from taking more tasks.
func (j *Job) setError(err error) {
	if j.err == nil {
		j.err = err
		j.hasFailed.Store(true)
		j.notifyEnd()
	}
}

// Close makes j, which is finished, refuse further tasks. It returns the error of j.
func (j *Job) Close() error {
	if !j.isClosed && j.sourceJob != nil {
		j.sourceJob.release()
	}
	j.isClosed = true
	j.notifyEnd()
	return j.err
}

func (j *Job) notifyEnd() {
	if j.onEnd != nil && j.refusal() != nil {
		j.onEnd(j.err)
	}
}

// OnEnd has cancel, which is a standard context's, called with the error of j once that has
// failed or its Wait has returned.
func (j *Job) OnEnd(cancel context.CancelCauseFunc) {
	j.onEnd = cancel
	j.notifyEnd()
}

// Done returns a channel that is closed when the only task of j has finished, or nil if it has.
func (j *Job) Done() <-chan struct{} {
	if j.unfinishedCount > 0 && j.done == nil {
		j.done = make(chan struct{})
		j.queue.cancelWatcher.WatchNow(&j.watchItem)
	}
	return j.done
}

// IsFinished reports whether j has no unfinished task.
func (j *Job) IsFinished() bool { return j.unfinishedCount == 0 }

// Queue returns the queue of j. It needs no lock.
func (j *Job) Queue() *Queue { return j.queue }

// Failure returns the error of j, or nil. It needs no lock.
func (j *Job) Failure() error {
	if !j.hasFailed.Load() {
		return nil
	}
	return j.err
}

// HandleFailure fails j if a task's outcome calls for that. It must be called without the lock.
func (j *Job) HandleFailure(o *task.Outcome) {
	if j.account != nil && (o.IsSkipped || !j.ContinuesOnError) && !j.hasFailed.Load() {
		j.Fail(o.Err)
	}
}
