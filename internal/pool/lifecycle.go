package pool

import (
	"context"
	"fmt"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/queue"
)

// A phase is how far a pool is from open. It only advances.
type phase uint8

const (
	open       phase = iota
	restricted       // only the factory's running work may submit
	draining         // the same, and the pool stops once it is idle
	stopped          // nothing is accepted or started, and threads exit
	closing          // nothing is left but to close the library's pools
)

// lifecycle is a pool's progress from open to closed, and who is waiting for what in it.
type lifecycle struct {
	phase         phase
	pauseCount    int
	holdCount     int // timers that closing waits for
	callbackCount int // callback goroutines that the pool is not idle without

	accepting     context.Context // ends with the phase open
	stopAccepting context.CancelFunc
	running       context.Context // what threads run under; it ends on a forced stop
	stopRunning   context.CancelCauseFunc

	startup        chan error    // Start waits here
	noneRunning    event         // no task has started and not finished
	idle           event         // no task is unfinished
	abortsReported chan struct{} // made by a forced stop, and closed when it has reported the queued tasks
	closed         chan struct{} // closed when nothing is left
	onClosed       func(*Pool)
}

// isObserved reports whether advanceLifecycleLocked may have something to do.
func (l *lifecycle) isObserved() bool {
	return l.phase >= draining || l.noneRunning.channel != nil || l.idle.channel != nil || l.startup != nil
}

// An event is the next time that a condition holds.
type event struct{ channel chan struct{} }

func (e *event) subscribe() <-chan struct{} {
	if e.channel == nil {
		e.channel = make(chan struct{})
	}
	return e.channel
}

func (e *event) notify() {
	if e.channel != nil {
		close(e.channel)
		e.channel = nil
	}
}

func (p *Pool) enterPhase(next phase) {
	p.Lock()
	defer p.Unlock()
	p.enterPhaseLocked(next)
}

func (p *Pool) enterPhaseLocked(next phase) {
	l := &p.lifecycle
	if l.phase >= next {
		return
	}
	l.phase = next
	if next == stopped {
		p.Queue.SetState(queue.Stopped)
		p.workers.Stop()
	} else {
		p.Queue.SetState(queue.Restricted)
	}
	p.setPauseCountLocked(0)
	l.stopAccepting()
	l.noneRunning.notify()
	p.workers.BeginShutdown()
	p.failStartupLocked(adapter.ErrClosed)
}

func (p *Pool) isIdleLocked() bool {
	return p.Queue.IsIdle() && p.lifecycle.callbackCount == 0
}

// advanceLifecycleLocked notifies those who wait for the pool's state, and takes a shutdown
// as far as it can go.
func (p *Pool) advanceLifecycleLocked() {
	l := &p.lifecycle
	if p.workers.IsBackendClosed() {
		p.handleClosedBackendLocked()
	}
	if l.startup != nil && p.workers.HasMin() {
		l.startup <- nil
		l.startup = nil
	}
	if p.Queue.Scheduler.Root.StartedCount() == 0 {
		l.noneRunning.notify()
	}
	if l.phase == draining && p.isIdleLocked() {
		p.Queue.SealStreams(false) // which may queue their last inputs
	}
	if !p.isIdleLocked() {
		return
	}
	l.idle.notify()
	if l.phase == draining {
		p.enterPhaseLocked(stopped)
	}
	if l.phase == stopped && p.workers.Count() == 0 && l.holdCount == 0 {
		p.closeLocked()
	}
}

// handleClosedBackendLocked stops the pool once a stopped library has no thread of it left.
func (p *Pool) handleClosedBackendLocked() {
	p.failStartupLocked(backend.ErrStopped)
	if p.workers.LiveCount() > 0 || p.lifecycle.phase >= stopped {
		return
	}
	p.enterPhaseLocked(stopped)
	p.lifecycle.holdCount++
	go func() {
		defer p.Release()
		p.force(fmt.Errorf("%w; the task was not started", backend.ErrStopped), new(Forced))()
	}()
}

func (p *Pool) closeLocked() {
	l := &p.lifecycle
	l.phase = closing
	p.Queue.StopTimers()
	p.watchdog.Stop()
	go func() {
		defer close(l.closed)
		p.workers.Close()
		l.stopRunning(adapter.ErrClosed)
		l.onClosed(p)
	}()
}

// Hold keeps a shutdown from finishing until Release. It returns a context that ends when
// one begins, or ErrClosed if one has.
func (p *Pool) Hold() (accepting context.Context, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifecycle.phase != open {
		return nil, adapter.ErrClosed
	}
	p.lifecycle.holdCount++
	return p.lifecycle.accepting, nil
}

// Release undoes one Hold.
func (p *Pool) Release() {
	p.Lock()
	defer p.Unlock()
	p.lifecycle.holdCount--
}
