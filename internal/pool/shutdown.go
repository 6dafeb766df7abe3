package pool

import (
	"context"
	"sync"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/stacks"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Wait is factory.Pool.Wait.
func (p *Pool) Wait(ctx context.Context) error {
	caller, err := p.readExternalCaller(ctx)
	if err == nil && !caller.WaitFor(p.Idle()) {
		err = caller.Err()
	}
	return err
}

// Idle returns a channel that is closed when the pool next has no unfinished task.
func (p *Pool) Idle() <-chan struct{} {
	p.Lock()
	defer p.Unlock()
	return p.lifecycle.idle.subscribe()
}

// Pause is factory.Pool.Pause.
func (p *Pool) Pause(ctx context.Context) (resume func(), err error) {
	caller, err := p.readExternalCaller(ctx)
	if err != nil {
		return nil, err
	}
	p.Lock()
	if p.lifecycle.phase != open {
		p.Unlock()
		return nil, adapter.ErrClosed
	}
	p.setPauseCountLocked(p.lifecycle.pauseCount + 1)
	noneRunning := p.lifecycle.noneRunning.subscribe()
	p.Unlock()

	resume = sync.OnceFunc(func() {
		p.Lock()
		defer p.Unlock()
		p.setPauseCountLocked(max(p.lifecycle.pauseCount-1, 0)) // a shutdown has resumed for everybody
	})
	if !caller.WaitFor(noneRunning) {
		resume()
		return nil, caller.Err()
	}
	if p.IsClosing() {
		return nil, adapter.ErrClosed
	}
	return resume, nil
}

func (p *Pool) setPauseCountLocked(count int) {
	p.lifecycle.pauseCount = count
	p.Queue.Scheduler.SetPaused(count > 0)
}

// readExternalCaller reads the context of a call that would wait for ever if it came from one
// of the pool's own tasks.
func (p *Pool) readExternalCaller(ctx context.Context) (caller task.Caller, err error) {
	err = p.env.ReadCaller(ctx, &caller)
	if err == nil && p.IsRunning(&caller) {
		err = queue.ErrDeadlock
	}
	return caller, err
}

// IsRunning reports whether caller is one of the pool's tasks or callbacks.
func (p *Pool) IsRunning(caller *task.Caller) bool {
	a := queue.AssignmentOf(caller.Identity)
	return a != nil && a.Queue() == &p.Queue
}

// Restrict refuses work from anybody but the factory's running tasks and daemons.
func (p *Pool) Restrict() { p.enterPhase(restricted) }

// Close is like Restrict, and also has the pool close once it is idle.
func (p *Pool) Close() { p.enterPhase(draining) }

// Stop refuses all work and starts no more. Force must follow.
func (p *Pool) Stop() { p.enterPhase(stopped) }

// IsClosing reports whether the pool has begun to refuse work.
func (p *Pool) IsClosing() bool { return p.lifecycle.accepting.Err() != nil }

// Closed returns a channel that is closed when nothing is left of the pool.
func (p *Pool) Closed() <-chan struct{} { return p.lifecycle.closed }

// Forced says what a forced stop found.
type Forced struct {
	AbortedCount, RunningCount int
	Functions                  []uintptr // of the tasks that are running
	HasOtherCode               bool      // other code of users' is running, or is about to
}

// Force stops the pool, cancels its running tasks and adds to the totals. The caller must call
// deliver, which reports the tasks that were queued.
func (p *Pool) Force(totals *Forced) (deliver func()) { return p.force(queue.ErrNotStarted, totals) }

func (p *Pool) force(err error, totals *Forced) (deliver func()) {
	l, aborts := &p.lifecycle, &queue.Aborts{Err: err}
	p.Lock()
	p.enterPhaseLocked(stopped)
	isFirst := l.abortsReported == nil
	if isFirst {
		l.abortsReported = make(chan struct{})
		p.Queue.AbortAll(aborts)
		p.env.InterruptFutureTasks(adapter.ErrClosed)
	}
	totals.AbortedCount += aborts.CountTasks()
	totals.HasOtherCode = totals.HasOtherCode || l.callbackCount+p.Queue.Counters().Aborting > 0 || p.workers.Count() > 0 && p.env.Owner.HasApplies()
	running := p.countRunningLocked(totals)
	p.Unlock()
	if !isFirst {
		return func() {}
	}

	// The tasks go first, so that their cause is this one, and not a failing group's.
	for _, t := range running {
		t.Interrupt(adapter.ErrClosed)
	}
	l.stopRunning(adapter.ErrClosed)
	report := func() {
		defer close(l.abortsReported)
		deliverForced(p, aborts)
	}
	if p.env.IsInAcceptedListener() { // as in Pool.deliver
		return func() { go report() }
	}
	return report
}

func (p *Pool) countRunningLocked(totals *Forced) (running []*task.Task) {
	totals.RunningCount += p.Queue.Scheduler.Root.HeldCount()
	for r := range p.runners.All {
		if t := r.RunningTask(); t != nil {
			running = append(running, t)
		}
		if r.hasTaskLocked() && r.IsInTask() {
			totals.Functions = append(totals.Functions, r.Function())
		}
	}
	return running
}

// deliverForced is a function of its own so that WaitForAborts can find it on a stack.
//
//go:noinline
func deliverForced(p *Pool, aborts *queue.Aborts) { p.deliver(aborts) }

// WaitForAborts is called after Force. It waits until the aborted tasks have been reported,
// whoever forced the pool first, unless the caller is one of those reports or a listener that
// they may be waiting for.
func (p *Pool) WaitForAborts(caller *task.Caller) {
	p.mu.Lock()
	reported := p.lifecycle.abortsReported
	p.mu.Unlock()
	if task.IsClosed(reported) || p.env.IsInAcceptedListener() {
		return
	}
	// An error handler need not pass on its context, but it is on the same stack.
	if a := queue.AssignmentOf(caller.Identity); a != nil && a.IsCallback() || stacks.Inside(task.FunctionName(task.AddressOf(deliverForced))) {
		return
	}
	<-reported
}
