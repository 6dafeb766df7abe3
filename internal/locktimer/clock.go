package locktimer

import (
	"sync"
	"sync/atomic"
	"time"
)

// ClockResolution is the most by which a Clock is behind.
const ClockResolution = 50 * time.Millisecond

// A Clock caches the time, for timestamps that only diagnostics read. It runs a timer only
// while it is being read.
type Clock struct {
	now    func() time.Duration
	expiry Timer
	_      [64]byte // cached is read without the lock, and seldom written
	cached atomic.Int64
	_      [64]byte
}

// Init prepares c to cache the result of now.
func (c *Clock) Init(lock sync.Locker, now func() time.Duration) {
	c.now = now
	c.expiry.Init(lock, func() {})
}

// Read returns the time. It needs the lock.
func (c *Clock) Read() time.Duration {
	if !c.expiry.IsArmed() {
		c.refresh()
	}
	return c.Last()
}

func (c *Clock) refresh() {
	c.cached.Store(int64(c.now()))
	c.expiry.Arm(ClockResolution)
}

// Last returns the last result of Read, and needs no lock. That is current until the lock
// has next been acquired.
func (c *Clock) Last() time.Duration { return time.Duration(c.cached.Load()) }

// Stop stops the timer of c. It needs the lock.
func (c *Clock) Stop() { c.expiry.Stop() }
