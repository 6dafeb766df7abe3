// Package pooltest is the test support that package conformance shares with the
// tests of packages factory and contextexec. It uses only their public API.
//
// A test's body receives a [Fixture], which creates factories and pools, shuts
// them down afterwards, and fails the test if a task has no outcome or an error
// report was not consumed. A body that hangs fails with the description of each
// pending wait and the stacks of its goroutines.
//
//	func TestFutureOfFailingTask(t *testing.T) {
//		pooltest.Run(t, func(fx *pooltest.Fixture) {
//			p := fx.NewPool(1)
//			fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.FailingTask), pooltest.ErrTask, "the outcome")
//		}, pooltest.Borrowed)
//	}
package pooltest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
)

// TestTimeout is how much real time a body may spend without progress in [Run]
// and [RunOnRealClock].
const TestTimeout = time.Minute

// A Mode is an additional configuration in which a test's body is repeated.
type Mode struct {
	name      string
	configure func(*Runner)
}

var (
	// Borrowed runs each pool on an [adapter.Shared].
	Borrowed = Mode{"borrowed", func(r *Runner) { r.Opener, r.LibraryConstructor = nil, newGoroutineLibrary }}
	// Partitioned sets [Runner.Partitioned].
	Partitioned = Mode{"partitioned", func(r *Runner) { r.Partitioned = true }}
	// RealClock runs outside a bubble, for code that reacts to elapsed time or to preemption.
	RealClock = Mode{"real clock", func(r *Runner) { r.InBubble = false }}
)

// Run runs body on the goroutine adapter in a [testing/synctest] bubble, and then
// in a subtest for each of modes.
func Run(t *testing.T, body func(*Fixture), modes ...Mode) {
	t.Helper()
	runInModes(t, Runner{Opener: adapter.Goroutines, Timeout: TestTimeout, InBubble: true}, body, modes)
}

// RunOnRealClock is [Run] without the bubble.
func RunOnRealClock(t *testing.T, body func(*Fixture), modes ...Mode) {
	t.Helper()
	runInModes(t, Runner{Opener: adapter.Goroutines, Timeout: TestTimeout}, body, modes)
}

func runInModes(t *testing.T, base Runner, body func(*Fixture), modes []Mode) {
	t.Helper()
	base.Run(t, body)
	if t.Failed() {
		return // the modes would repeat the failure
	}
	for _, mode := range modes {
		runner := base
		mode.configure(&runner)
		t.Run(mode.name, func(t *testing.T) { runner.Run(t, body) })
	}
}

// newGoroutineLibrary returns a library that runs up to size functions at once,
// each on a new goroutine.
func newGoroutineLibrary(size int) (Library, error) {
	var stopped atomic.Bool
	submit := adapter.Limit(size, func(fn func()) error {
		go fn()
		return nil
	})
	return Library{
		Borrow: adapter.Borrow(submit, func() int { return size }, stopped.Load),
		Submit: submit,
		Stop:   func() { stopped.Store(true) },
	}, nil
}
