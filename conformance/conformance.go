// Package conformance checks that a pool library, behind its adapter, meets
// the contract that ctxpool relies on. Call it from the adapter's own test:
//
//	func TestConformance(t *testing.T) { conformance.Run(t, mylib.New) }
//
// Test names show two levels. Cases under "adapter/" call the adapter directly,
// and check the contract of [adapter.Pool]. Cases under "core/" check the
// guarantees that a library can affect, such as contexts, outcomes and shutdown,
// and are skipped if the first level fails.
//
// An adapter may block or return [adapter.ErrFull] when it is full, and may be
// slow: no case measures speed. A case that makes no progress for five seconds
// fails and says what it expected, and after two of those the others are skipped.
// The suite may run in parallel with other tests, whose goroutines it ignores. Run it
// with -race.
//
// Some cases call runtime.Goexit on a worker. A library that does not survive
// that passes, but may keep goroutines until the test binary exits.
package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Run checks an adapter that opens pools of its own, on the real clock.
func Run(t *testing.T, open adapter.Opener) {
	t.Helper()
	if open == nil {
		t.Fatal("conformance: nil opener")
	}
	runner := &pooltest.Runner{Opener: open, Timeout: progressTimeout}
	runSuite(t, runner, slices.Concat(submitCases, closeCases, ownedCases), slices.Concat(anyPoolGroups, ownedPoolGroups, realClockGroups))
}

// RunSynctest checks that an adapter works inside a [testing/synctest] bubble,
// as its users' tests may need. It repeats most of [Run] there, and adds the
// cases that need exact time: timers, timeouts, keep-alive, reports of hung
// tasks, and the utilization of threads.
//
// It is separate from Run because a valid adapter need not pass it. A library that
// passes work to package-level goroutines can crash the test binary in a bubble.
func RunSynctest(t *testing.T, open adapter.Opener) {
	t.Helper()
	if open == nil {
		t.Fatal("conformance: nil opener")
	}
	runner := &pooltest.Runner{Opener: open, Timeout: progressTimeout, InBubble: true}
	runSuite(t, runner, slices.Concat(submitCases, closeCases), slices.Concat(anyPoolGroups, ownedPoolGroups, fakeClockGroups))
}

// A Library is a library's pool as its owner holds it.
type Library struct {
	// Borrow is the adapter's view of the pool. It opens an [adapter.Shared].
	Borrow adapter.Opener
	// Submit passes fn to the pool directly, as its other users do. It may
	// block, or return any error to say that the pool is full.
	Submit func(fn func()) error
	// Stop stops the pool, with the method that drops queued functions if there is
	// one. It may wait for running functions. It is called once.
	Stop func()
	// Resize changes the pool's limit on workers. It is nil if the library
	// cannot do that, and the cases that need it are then skipped.
	Resize func(size int)
}

// RunShared checks an adapter that borrows a pool from its owner. Each case
// calls newLibrary for a fresh pool of size workers.
func RunShared(t *testing.T, newLibrary func(size int) (Library, error)) {
	t.Helper()
	if newLibrary == nil {
		t.Fatal("conformance: nil newLibrary")
	}
	runner := &pooltest.Runner{Timeout: progressTimeout, LibraryConstructor: func(size int) (pooltest.Library, error) {
		library, err := newLibrary(size)
		return pooltest.Library(library), err
	}}
	runSuite(t, runner, slices.Concat(submitCases, closeCases, viewCases), slices.Concat(borrowedPoolGroups, anyPoolGroups))
}

// The groups of cases under "core/", by what they require.
var (
	anyPoolGroups = []caseGroup{
		{"context", contextCases},
		{"outcomes", outcomeCases},
		{"concurrency", concurrencyCases},
		{"partitions", partitionCases},
		{"nested waits", nestedCases},
		{"Close", closeAndDrainCases},
	}
	ownedPoolGroups = []caseGroup{
		{"threads", threadCases},
		{"resize", resizeCases},
		{"shutdown", shutdownCases},
		{"config", configCases},
	}
	realClockGroups = []caseGroup{
		{"labels", labelCases},
		{"OS threads", osThreadCases},
		{"memory", memoryCases},
		{"Goexit", goexitCases},
	}
	fakeClockGroups = []caseGroup{
		{"clock", clockCases},
		{"hung tasks", hungTaskCases},
		{"utilization", utilizationCases},
	}
	borrowedPoolGroups = []caseGroup{
		{"borrowed", borrowedCases},
		{"library resize", libraryResizeCases},
	}
)

type caseGroup struct {
	name  string
	cases []testCase
}

// A testCase is named by the rule that it checks.
type testCase struct {
	name string
	run  func(*pooltest.Fixture)
}

const (
	progressTimeout = 5 * time.Second
	maxHangs        = 2
)

// runSuite runs the adapter's contract, and the core's cases if that passes.
func runSuite(t *testing.T, runner *pooltest.Runner, contract []testCase, core []caseGroup) {
	passed := t.Run("adapter", func(t *testing.T) { runCases(t, runner, contract) })
	t.Run("core", func(t *testing.T) {
		if !passed {
			t.Skip("the adapter violates the contract of adapter.Pool")
		}
		for _, group := range core {
			t.Run(group.name, func(t *testing.T) { runCases(t, runner, group.cases) })
		}
	})
}

func runCases(t *testing.T, runner *pooltest.Runner, cases []testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if runner.HangCount >= maxHangs {
				t.Skip("earlier cases hung")
			}
			runner.Run(t, c.run)
		})
	}
}
