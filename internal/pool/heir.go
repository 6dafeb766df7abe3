package pool

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/stacks"
)

// spawnHeirLocked starts an awaited task on a goroutine of its own, so that it does not mix
// its panics, labels and stack with its donor's. It reports whether there was one.
func (p *Pool) spawnHeirLocked() bool {
	if !p.Queue.Scheduler.HasAwaitedWork() {
		return false
	}
	r := p.freeHeirs.Get()
	if r.pool == nil {
		r.init(p, false)
	}
	if !p.startAwaitedLocked(r, 0) {
		return false
	}
	go r.runAsHeir()
	return true
}

// startAwaitedLocked gives r an awaited task, or else recycles r.
func (p *Pool) startAwaitedLocked(r *runner, now time.Duration) bool {
	donor := p.Queue.StartAwaited(&r.assignment, p.workers.IsAvailable(), now)
	if donor == nil {
		p.freeHeirs.Put(r)
		return false
	}
	r.thread = donor.Owner.(*runner).thread
	r.thread.heirCount++
	r.ShareThreadContext(&r.thread.Runner)
	p.runners.PushBack(&r.inPool, r)
	return true
}

// runAsHeir runs awaited tasks for as long as there is one when the last has finished.
func (r *runner) runAsHeir() {
	hasReturned := false
	defer func() {
		if !hasReturned { // the task, or its error handler, called Goexit
			r.Retire()
			r.finishAsHeir()
		}
	}()
	stacks.Mark(&r.subject.Tag, func() {
		for hasTask := true; hasTask; hasTask = r.finishAsHeir() {
			r.run()
		}
	})
	hasReturned = true
}

// finishAsHeir finishes the task of r, and reports whether it has started another.
func (r *runner) finishAsHeir() (hasTask bool) {
	p := r.pool
	now := r.lockAfterTask()
	defer p.Unlock()
	r.finishLocked(now)
	p.runners.Remove(&r.inPool)
	r.SetIdle()
	thread := r.thread
	thread.heirCount--
	if thread.heirCount == 0 && thread.heirsFinished != nil {
		p.Queue.Wakeups.Add(thread.heirsFinished)
		thread.heirsFinished = nil
	}
	return !r.IsRetired() && p.startAwaitedLocked(r, now)
}
