package usercode

import "runtime"

// Go calls f on a new goroutine.
//
// If lock is set, f has an OS thread to itself, which ends when f does and takes any
// changes with it. That is never the process's main thread, which cannot end, and
// whose state is what /proc/self shows.
func Go(lock bool, f func()) {
	if lock {
		go runOnOwnOSThread(func() {}, f)
	} else {
		go f()
	}
}

// RunOnNewGoroutine is like Go, but waits for f. So a Goexit in f does not end the caller.
func RunOnNewGoroutine(lock bool, f func()) {
	done := make(chan struct{})
	Go(lock, func() {
		defer close(done)
		f()
	})
	<-done
}

// runOnOwnOSThread calls onLocked once it has an OS thread, and then f.
func runOnOwnOSThread(onLocked, f func()) {
	runtime.LockOSThread()
	if !isOnMainOSThread() {
		onLocked()
		f()
		return
	}
	// While this goroutine holds the main thread, the next one cannot be scheduled on it.
	defer runtime.UnlockOSThread()
	locked := make(chan struct{})
	go runOnOwnOSThread(func() { close(locked) }, f)
	<-locked
}
