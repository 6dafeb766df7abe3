// Package bubble runs a function in a testing/synctest bubble, and converts a hang or a leak into
// an error.
package bubble

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/leak"
)

// Run calls run on a fake clock. If run hangs or leaks goroutines, it returns an error with
// their stacks.
func Run(t *testing.T, tracker *fixture.Tracker, run func() error) (err error) {
	abandonedCount := tracker.AbandonedPools.Load()
	defer func() {
		// A bubble panics if goroutines outlive it. If a pool was abandoned, the leak checker verifies
		// later that its goroutines are the only ones.
		if panicValue := recover(); panicValue != nil && err == nil && tracker.AbandonedPools.Load() == abandonedCount {
			err = fmt.Errorf("%v\n\n%s", panicValue, leak.DumpStacks())
		}
	}()
	synctest.Test(t, func(*testing.T) {
		result := make(chan error, 1)
		go func() { result <- run() }()
		select {
		case err = <-result:
			time.Sleep(2 * time.Second) // past the core's timeout for closing an abandoned pool
		case <-time.After(5 * time.Minute):
			err = fmt.Errorf("the function hung%s\n\n%s", tracker.DescribeLatest(), dumpBubbleStacks())
		}
	})
	return err
}

// dumpBubbleStacks omits the goroutines that earlier failures have leaked.
func dumpBubbleStacks() []byte {
	all := bytes.Split(leak.DumpStacks(), []byte("\n\n"))
	bubble := regexp.MustCompile(`synctest bubble \d+\b`).Find(all[0]) // the caller's stack comes first
	return bytes.Join(slices.DeleteFunc(all, func(stack []byte) bool { return !bytes.Contains(stack, bubble) }), []byte("\n\n"))
}
