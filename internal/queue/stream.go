package queue

import (
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/partitions"
)

// OpenStream begins a source job whose inputs are still to come. Unless it fails, j must be closed in
// the end. When q will accept no further input it calls seal, with the lock. The inputs that the
// source had until then are finished. When Capacity may have grown it calls wakeReader, likewise.
func (j *SourceJob) OpenStream(route *partitions.Route, seal, wakeReader func()) error {
	q := j.queue
	j.stream.wakeReader = wakeReader
	j.ContinuesOnError, j.stream.seal, j.stream.isFollowUp = true, seal, q.env.IsFactoryWork(j.waiter)
	if err := q.checkAccepting(nil, j.stream.isFollowUp); err != nil {
		return err
	}
	q.streams.PushBack(&j.stream.inQueue, j)
	node := q.Tree.Acquire(route)
	defer q.Tree.Release(node)
	j.stream.capacity.Store(int64(q.Admission.Capacity(node.Scope)))
	return nil
}

// Capacity returns how many inputs may be read ahead. It needs no lock.
func (j *SourceJob) Capacity() int64 { return j.stream.capacity.Load() }

// NeedsRefresh reports whether Refresh must be called for an input that the source has just
// gained. It needs no lock.
func (j *SourceJob) NeedsRefresh() bool { return j.stream.needsRefresh.Load() }

// updateNeedsRefresh reports whether it has raised the flag.
func (j *SourceJob) updateNeedsRefresh() (isRaised bool) {
	s, partition := &j.stream, j.node.Partition
	if capacity := int64(j.queue.Admission.Capacity(j.node.Scope)); capacity != s.capacity.Load() {
		s.capacity.Store(capacity)
	}
	needsRefresh := partition.IsOrdered() || j.queuedCount < partition.Concurrency()
	if needsRefresh == s.needsRefresh.Load() {
		return false
	}
	s.needsRefresh.Store(needsRefresh)
	return needsRefresh
}

// AwaitInput makes w a wait for a task of j, which sets isReady. It does nothing, and reports
// false, if that has happened or j has no unfinished task.
func (j *SourceJob) AwaitInput(w *Wait, isReady *atomic.Bool) bool {
	j.Refresh() // the input may be newer than the last
	if j.IsFinished() || isReady.Load() {
		return false
	}
	w.isReady = isReady
	j.queue.await(w, &j.Job)
	return true
}

// endReadyWaits resumes the loop as soon as its input has finished, so that it does not
// pass its permits to the next input.
func (j *SourceJob) endReadyWaits() {
	for awaiting := range j.Waits {
		if w := waitOf(awaiting); w.isReady != nil && w.isReady.Load() {
			j.queue.endWait(w, nil)
		}
	}
}

// SealStreams ends the input of the open streams, except perhaps those of the factory's
// running work. It queues the inputs that they have read.
func (q *Queue) SealStreams(exceptFollowUps bool) {
	streams := &q.streams
	for j := range streams.All {
		if !exceptFollowUps || !j.stream.isFollowUp {
			streams.Remove(&j.stream.inQueue)
			j.stream.seal()
			j.Refresh()
		}
	}
}
