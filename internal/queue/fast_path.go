package queue

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/fastpath"
)

// A fastPath holds plain tasks: those of Go that have no partition and no queue timeout. While
// it is closed, one submission stands for all of them at the front of the root's queue.
type fastPath struct {
	items fastpath.Queue[fastItem]

	// These are under the lock.
	isOpen      bool
	isRequested bool // plain tasks are being submitted or started, so opening may pay
	plainCount  int  // queued in the scheduler
	submission  submission
}

type fastItem struct {
	work       Work
	acceptedAt time.Duration
}

// minFastPathLength is the fewest queued tasks for which the fast path is opened.
const minFastPathLength = 2

// PushFast accepts a plain task, if the fast path is open and not full. It needs no lock.
func (q *Queue) PushFast(work Work) fastpath.Result {
	return q.fastPath.items.Push(fastItem{work, q.Clock.Last()})
}

// TakeFast finishes the task of a, which has succeeded, and returns another that runs on the
// same permit. If it returns nil, it has done nothing. It needs no lock.
func (a *Assignment) TakeFast() Work {
	if !a.isPlain || a.needsLock.Load() {
		return nil
	}
	item, ok := a.queue.fastPath.items.Pop()
	if ok {
		a.setStartedAt(a.queue.Clock.Last())
	}
	return item.work
}

func (q *Queue) closeFastPath() {
	f := &q.fastPath
	f.isOpen = false
	pushedCount, poppedCount := f.items.Close()
	q.counters.Accepted += uint64(pushedCount)
	q.counters.Succeeded += uint64(poppedCount) // each replaced a task that had succeeded
	if count := f.items.Len(); count > 0 {
		f.plainCount = count
		q.Admission.Add(f.submission.claim(), count)
		q.Scheduler.Enqueue(&f.submission.entry, &q.Scheduler.Root, nil, count)
	}
}

// ShouldOpenFastPath reports whether plain tasks are passing through q, and the scheduler has
// nothing to decide about them or about those that follow.
func (q *Queue) ShouldOpenFastPath() bool {
	f, root := &q.fastPath, &q.Scheduler.Root
	isRequested := f.isRequested
	f.isRequested = false
	return isRequested && f.plainCount >= minFastPathLength && f.plainCount == root.QueuedCount() &&
		q.state == Open && q.counters.Blocked == 0 &&
		!q.Scheduler.IsPaused() && !q.Scheduler.HasNesting() && root.HeldCount() <= root.Limit()
}

// OpenFastPath moves the queued tasks to the fast path, if they fit. It may follow ShouldOpenFastPath.
func (q *Queue) OpenFastPath() {
	f, root := &q.fastPath, &q.Scheduler.Root
	capacity := root.Limit() + q.Admission.QueueSize()
	if f.items.Size() == 0 {
		f.items.Allocate(capacity)
		f.submission.entry.Owner, f.submission.node = &f.submission, &q.Tree.Root
	}
	if f.plainCount > f.items.Size() {
		return
	}
	q.Admission.Add(f.submission.claim(), -f.plainCount)
	for e := root.FirstEntry(); e != nil; e = root.FirstEntry() {
		q.Scheduler.SetCount(e, 0)
		if s := submissionOf(e); s != &f.submission {
			f.items.Append(fastItem{s.work, s.acceptedAt})
			q.freeSubmission(s)
		}
	}
	q.Clock.Read() // its expiry closes the fast path, so the items' times stay current
	f.plainCount, f.isOpen = 0, true
	f.items.Open(capacity - root.HeldCount())
}
