package queue

import (
	"slices"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// A Wait is one goroutine's wait on one queue, for jobs or for admission. It is ended exactly
// once, and that adds its Wakeup to Queue.Wakeups. It may be reused after Reset.
type Wait struct {
	Owner  any // for the caller
	Wakeup wakeup.Signal

	edge        scheduler.Wait
	request     admission.Request
	inTaskWaits list.Node[*Wait]
	WaitState
}

// WaitState is what Reset clears. The waiter may read it once it has been woken.
type WaitState struct {
	Caller task.Caller
	// RemoteCaller is set if the caller is a task of another queue. See Queue.SetWaiter.
	RemoteCaller *Assignment
	// JobParent is that of a blocked submitter's job. Its end should end the wait.
	JobParent *task.Cancellation

	HasEnded   bool
	IsComplete bool // its jobs have finished, and Err is that of the last
	Err        error

	jobs      []*Job
	firstJob  [1]*Job      // the storage of jobs
	closesJob bool         // it is the Wait of its job
	isReady   *atomic.Bool // ends a wait for a stream

	// For a blocked submitter.
	submission    *submission
	targetJob     *Job                 // of submission, if any; it stays set when the wait has ended
	fullPartition *scheduler.Partition // the outermost whose queue limit blocked it, if any; likewise
	isFollowUp    bool
	isAwaited     bool // see Request
	hasSlot       bool // it holds the slot of the task that it awaits
	inJob         list.Node[*Wait]
}

// Init prepares w.
func (w *Wait) Init(owner any, signal wakeup.Signal) {
	w.Owner, w.Wakeup, w.edge.Owner, w.request.Owner = owner, signal, w, w
}

// Reset prepares w, which has ended, for its next use.
func (w *Wait) Reset() { w.WaitState = WaitState{} }

func waitOf(w *scheduler.Wait) *Wait { return w.Owner.(*Wait) }

// AwaitClose makes w a wait for the unfinished tasks of j, after which j is closed. If isFinal
// is set, only running tasks are left, and w never gets ErrDeadlock.
func (q *Queue) AwaitClose(w *Wait, j *Job, isFinal bool) {
	w.closesJob, w.edge.IsExemptFromFailure = true, isFinal
	q.await(w, j)
}

// AwaitResult makes w a wait for the only task of j, which is unfinished.
func (q *Queue) AwaitResult(w *Wait, j *Job) { q.await(w, j) }

// AwaitResults makes w a wait for all of jobs, or for any one. It may end w at once.
// hasAlternative says that something outside q may end it too.
func (q *Queue) AwaitResults(w *Wait, jobs []*Job, isForAny, hasAlternative bool) {
	count := len(jobs)
	jobs = slices.DeleteFunc(jobs, (*Job).IsFinished)
	if len(jobs) == 0 || isForAny && len(jobs) < count {
		w.IsComplete = true
		q.endWait(w, nil)
		return
	}
	for _, j := range jobs {
		q.cancelWatcher.WatchNow(&j.watchItem)
	}
	w.edge.IsForAny, w.edge.CanEndExternally = isForAny, hasAlternative
	q.await(w, jobs...)
}

func (q *Queue) await(w *Wait, jobs ...*Job) {
	w.jobs = append(w.firstJob[:0], jobs...)
	for _, j := range jobs {
		w.edge.AwaitJob(&j.Job)
	}
	q.attributeWait(w)
}

// attributeWait suspends the task that has called w, if it is one of q.
func (q *Queue) attributeWait(w *Wait) {
	a := AssignmentOf(w.Caller.Identity)
	if a == nil || a.isCallback {
		return
	}
	q.taskWaits.PushBack(&w.inTaskWaits, w)
	if a.queue == q {
		q.suspend(w, a)
	} else {
		w.RemoteCaller = a
	}
}

// suspend makes w a wait by the task of a.
func (q *Queue) suspend(w *Wait, a *Assignment) {
	a.needsLock.Store(true)
	if w.submission != nil && !q.chooseBlockedTarget(w, a) {
		return
	}
	if a.execution.Partition() == nil { // the thread is initializing or restoring, and blocks its worker
		q.Scheduler.Occupy(&a.execution)
	}
	q.Scheduler.Suspend(&w.edge, &a.execution, a.Node == nil || a.runner.HasThreadState())
	q.deadlock.isSuspected = q.deadlock.isSuspected || w.edge.AwaitsOwnOrderedPartition()
	for _, j := range w.jobs {
		q.acceptAwaitedSubmitter(j)
	}
}

// resume undoes suspend, if that was called.
func (q *Queue) resume(w *Wait) {
	x := w.edge.Waiter()
	if x == nil {
		return
	}
	q.Scheduler.Resume(&w.edge)
	if assignmentOf(x).Node == nil && !x.IsSuspended() {
		q.Scheduler.Finish(x, 0)
	}
}

// DetachWaits resets the state that a has in q. The waits of goroutines that have outlived its
// task, or its thread's initialization, become like any external caller's.
func (q *Queue) DetachWaits(a *Assignment) {
	for w := range a.execution.Waits {
		q.detach(waitOf(w))
	}
	a.overflowCount, a.shouldDrain = 0, false
	a.needsLock.Store(false)
}

func (q *Queue) detach(w *Wait) {
	q.resume(w)
	if w.submission != nil && !w.request.IsBlocked() { // only a task can await the oldest task
		q.acceptAfterOldest(w)
	}
}

// Cancel ends w with err, unless it has ended.
func (q *Queue) Cancel(w *Wait, err error) {
	if w.submission != nil {
		q.refuse(w, err)
	} else if !w.HasEnded {
		q.endWait(w, err)
	}
}

func (q *Queue) endWait(w *Wait, err error) {
	q.resume(w)
	q.Scheduler.EndWait(&w.edge)
	q.taskWaits.Remove(&w.inTaskWaits)
	w.HasEnded, w.Err = true, err
	q.Wakeups.Add(w.Wakeup)
}
