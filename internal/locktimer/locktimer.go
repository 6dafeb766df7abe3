// Package locktimer is a timer for state that a lock guards.
package locktimer

import (
	"sync"
	"time"
)

// A Timer calls a function with a lock held, once each time that it is armed. All its
// methods but Init need that lock.
type Timer struct {
	lock      sync.Locker
	callback  func()
	timer     *time.Timer
	isArmed   bool
	isStopped bool
}

// Init prepares t. callback may release lock, if it acquires it again before it returns.
func (t *Timer) Init(lock sync.Locker, callback func()) { t.lock, t.callback = lock, callback }

// IsArmed reports whether the callback is due.
func (t *Timer) IsArmed() bool { return t.isArmed }

// Arm has the callback called after delay, unless t is armed already or has been stopped.
func (t *Timer) Arm(delay time.Duration) {
	if !t.isArmed {
		t.start(delay)
	}
}

func (t *Timer) start(delay time.Duration) {
	if t.isStopped {
		return
	}
	t.isArmed = true
	if t.timer == nil {
		t.timer = time.AfterFunc(delay, t.fire)
	} else {
		t.timer.Reset(delay)
	}
}

func (t *Timer) fire() {
	t.lock.Lock()
	defer t.lock.Unlock()
	t.isArmed = false
	if !t.isStopped {
		t.callback()
	}
}

// Stop cancels the callback, and makes Arm do nothing from now on.
func (t *Timer) Stop() {
	t.isStopped = true
	if t.timer != nil {
		t.timer.Stop()
	}
}
