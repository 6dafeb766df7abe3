package pooltest

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
)

// CheckLabel returns a task that checks its goroutine's label.
func (fx *Fixture) CheckLabel(name string) factory.Task {
	return func(context.Context) error {
		fx.AssertEqual(GoroutineLabel(), name, "the goroutine's label")
		return nil
	}
}

// SkipWithoutOSThreadIDs skips the case where OS threads cannot be identified.
func (fx *Fixture) SkipWithoutOSThreadIDs() {
	if OSThreadID() == 0 {
		fx.Skip("the standard library names OS threads only on Linux")
	}
}

// IsCalledFrom reports whether the named function is on this goroutine's stack.
func IsCalledFrom(function string) bool {
	for frame := range stackFrames {
		if strings.HasSuffix(frame.Function, function) {
			return true
		}
	}
	return false
}

// stackFrames yields the calling goroutine's frames, innermost first.
func stackFrames(yield func(runtime.Frame) bool) {
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for {
		if frame, more := frames.Next(); !yield(frame) || !more {
			return
		}
	}
}

// fixtureLabel is inherited by every goroutine that a case starts, however
// indirectly, which distinguishes them from older ones and from other tests'.
const fixtureLabel = "ctxpool.pooltest"

var profileMu sync.Mutex

// readProfile returns the goroutine profile's records: the caller's and the others.
func readProfile() (own string, others []string) {
	profileMu.Lock()
	defer profileMu.Unlock()
	for record := range strings.SplitSeq(writeProfile(), "\n\n") {
		if strings.Contains(record, "pooltest.writeProfile+") {
			own = record
		} else {
			others = append(others, record)
		}
	}
	return own, others
}

// writeProfile is on one goroutine's stack at a time, and so marks its record.
func writeProfile() string {
	var text strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // a Builder does not fail
	return text.String()
}

// GoroutineStacks returns the stacks of the case's goroutines, except the caller.
// Leak checks use it, not the goroutineleak profile, which omits a goroutine that
// waits on a ticker or on a channel that is still reachable.
func (fx *Fixture) GoroutineStacks() string {
	_, records := readProfile()
	var stacks []string
	for _, record := range records {
		if strings.Contains(record, fmt.Sprintf("%q:%q", fixtureLabel, fx.id)) {
			stacks = append(stacks, record)
		}
	}
	return strings.Join(stacks, "\n\n")
}

var userLabelPattern = regexp.MustCompile(`# labels: .*"user":"([^"]*)"`)

// GoroutineLabel returns the identity that a profiler sees on this goroutine.
func GoroutineLabel() string {
	own, _ := readProfile()
	if match := userLabelPattern.FindStringSubmatch(own); match != nil {
		return match[1]
	}
	return ""
}

// IsLockedToThread reports whether the calling goroutine is locked to its OS thread.
func IsLockedToThread() bool {
	header := make([]byte, 128)
	return strings.Contains(string(header[:runtime.Stack(header, false)]), "locked to thread")
}

// RunWithoutLabels calls f so that the goroutines it starts are not the case's, and
// then puts ctx's labels back.
func RunWithoutLabels(ctx context.Context, f func()) {
	defer pprof.SetGoroutineLabels(ctx)
	pprof.SetGoroutineLabels(context.Background())
	f()
}
