package pool

import (
	"context"
	"time"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/stacks"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
	"github.com/ctxpool/ctxpool/internal/workers"
)

// runThread is a thread, from its initialization to its restore.
func (p *Pool) runThread(w *workers.Worker) {
	r := new(runner).init(p, false)
	r.worker, r.thread = w, r
	var o task.Outcome
	defer func() {
		if !o.HasStarted {
			err := workers.NewStartError(o.Err)
			p.Lock()
			p.workers.FailInitialization()
			p.handleStartFailureLocked(err, o.IsThreadStateInvalid)
			p.Unlock()
		} else if o.Err != nil {
			p.env.Report(o.Values(), &r.Runner, o.Err, task.Description{})
		}
	}()
	r.RunWithOwnerContext(p.lifecycle.running, &o, func(context.Context) {
		r.RunTasks(func() { stacks.Mark(&r.subject.Tag, r.serve) })
	})
}

// serve runs tasks until the thread should exit.
func (r *runner) serve() {
	p := r.pool
	defer r.exit()
	p.Lock()
	p.Queue.DetachWaits(&r.assignment)
	p.workers.Activate(r.worker)
	p.runners.PushBack(&r.inPool, r)
	for now := time.Duration(0); r.findTaskAndUnlock(now); now = r.lockAfterTask() {
		if r.assignment.Work != nil {
			r.run()
			continue
		}
		// It sleeps in this frame and no deeper, since each return after a goroutine switch is mispredicted.
		r.worker.Sleep()
		if r.worker.IsExiting() {
			return
		}
	}
}

// findTaskAndUnlock finishes the task of r, if it has one. It then starts the next or parks
// the thread, in the same hold of the lock. It returns false if the thread should exit instead.
func (r *runner) findTaskAndUnlock(now time.Duration) (shouldContinue bool) {
	p := r.pool
	hasWaited := r.finishOwnTaskLocked(now)
	if hasWaited {
		now = 0 // so that the next task is not charged for the run time of the heirs
	}
	p.workers.EndSearch(r.worker)
	shouldContinue = !r.IsRetired() && !p.workers.ShouldExit(r.worker)
	if !shouldContinue {
		p.workers.Exit(r.worker)
	} else if p.Queue.StartNext(&r.assignment, now) {
		r.worker.CountTask()
	} else {
		r.SetIdle()
		p.workers.Park(r.worker)
	}
	p.Unlock()
	return shouldContinue
}

// finishOwnTaskLocked finishes the task of r, if it has one. Heirs run under the thread's
// context, so it then waits for those that are left, and releases the lock meanwhile.
func (r *runner) finishOwnTaskLocked(now time.Duration) (hasWaited bool) {
	p := r.pool
	if r.assignment.Work == nil {
		return false
	}
	r.finishLocked(now)
	if r.heirCount == 0 {
		return false
	}
	r.SetIdle()
	finished := wakeup.NewSignal()
	r.heirsFinished = finished
	p.Unlock()
	<-finished
	p.Lock()
	return true
}

// exit removes the thread. If its task called Goexit, it is still active.
func (r *runner) exit() {
	p := r.pool
	now := r.lockAfterTask()
	defer p.Unlock()
	if !r.worker.IsExiting() {
		r.finishOwnTaskLocked(now)
		p.workers.Exit(r.worker)
	}
	p.runners.Remove(&r.inPool)
}

// handleStartFailureLocked reports a thread that could not be started. If nothing else could
// run the next task, that is aborted, so that nobody waits for ever.
func (p *Pool) handleStartFailureLocked(err error, isCrash bool) {
	shouldReport := isCrash || p.lifecycle.startup == nil && p.lifecycle.phase < stopped
	p.failStartupLocked(err)
	aborts := &queue.Aborts{Err: err}
	if p.lifecycle.phase < stopped && p.workers.IdleCount() == 0 && !p.workers.IsSearching() && p.Queue.Scheduler.RunningCount() == 0 {
		p.Queue.AbortNext(aborts)
	}
	p.startCallbackLocked(func(r *task.Runner) {
		defer p.deliver(aborts)
		if shouldReport {
			p.env.ReportAsOwner(r, err)
		}
	})
}
