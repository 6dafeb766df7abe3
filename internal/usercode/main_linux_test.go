package usercode

import (
	"os"
	"syscall"
	"testing"
)

var startedOn, ranOn int

// Only init is sure to be on the main thread, which is where the choice is made.
func init() {
	startedOn = syscall.Gettid()
	done := make(chan struct{})
	runOnOwnOSThread(func() {}, func() {
		ranOn = syscall.Gettid()
		close(done)
	})
	<-done
}

func TestOwnOSThreadFromMainThread(t *testing.T) {
	if startedOn != os.Getpid() || ranOn == startedOn {
		t.Errorf("began on thread %d and ran on %d, expected to begin on %d and run on another", startedOn, ranOn, os.Getpid())
	}
}
