package pooltest

import (
	"runtime"
	"slices"
	"testing/synctest"
	"time"
)

// Receive waits for c.
func (fx *Fixture) Receive[T any](c <-chan T, description string) T {
	defer fx.TrackWait(description)()
	return <-c
}

// IsClosed reports whether c is closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// WaitUntil waits until reached returns true, by polling.
func (fx *Fixture) WaitUntil(description string, reached func() bool) {
	defer fx.TrackWait(description)()
	for pause := 50 * time.Microsecond; !reached(); pause = min(2*pause, 100*time.Millisecond) {
		if fx.Failed() {
			runtime.Goexit()
		}
		time.Sleep(pause)
	}
}

// WaitForQuiescence lets other goroutines get as far as they can, before a check that
// something has not happened. That is exact in a bubble. On the real clock it
// can let a fault through, but no case needs it in order to pass.
func (fx *Fixture) WaitForQuiescence() {
	if fx.InBubble {
		synctest.Wait()
		return
	}
	for range 2 {
		runtime.Gosched()
		time.Sleep(500 * time.Microsecond)
	}
}

// TrackWait records what the caller is about to wait for, which a hang then reports.
func (fx *Fixture) TrackWait(description string) (untrack func()) {
	fx.Progress.Add(1)
	at := callerPosition()
	fx.mu.Lock()
	defer fx.mu.Unlock()
	wait := at + fx.variant + "hung: expected " + description
	fx.waits = append(fx.waits, wait)
	return func() {
		fx.mu.Lock()
		defer fx.mu.Unlock()
		i := slices.Index(fx.waits, wait)
		fx.waits = slices.Delete(fx.waits, i, i+1)
	}
}
