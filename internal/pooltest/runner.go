package pooltest

import (
	"context"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
)

// A Runner runs test bodies on one adapter. It is not safe for concurrent use.
type Runner struct {
	// Opener opens the pools, unless LibraryConstructor is set.
	Opener adapter.Opener
	// LibraryConstructor, if not nil, creates a library for each pool to borrow.
	LibraryConstructor func(size int) (Library, error)
	// InBubble runs each body in a [synctest] bubble.
	InBubble bool
	// Partitioned puts the tasks of each [Pool]'s executor in two nested partitions,
	// whose limits delay no task.
	Partitioned bool
	// Timeout is how much real time a body may spend without progress.
	Timeout time.Duration
	// HangCount is the number of bodies that have exceeded Timeout.
	HangCount int
}

// Run runs body and reports its failures to t.
func (r *Runner) Run(t *testing.T, body func(*Fixture)) {
	t.Helper()
	for _, failure := range r.Execute(t, body) {
		t.Error(failure)
	}
}

var lastFixtureID atomic.Int64

// Execute runs a case and returns its failures. It returns even if the case hangs.
func (r *Runner) Execute(t *testing.T, body func(*Fixture)) []string {
	fx := &Fixture{Runner: r, id: strconv.FormatInt(lastFixtureID.Add(1), 10)}
	labelled := pprof.WithLabels(context.Background(), pprof.Labels(fixtureLabel, fx.id))
	done := make(chan struct{})
	go func() {
		defer close(done)
		pprof.SetGoroutineLabels(labelled)
		if r.InBubble {
			fx.runBodyInBubble(labelled, t, body)
		} else {
			fx.runBody(labelled, body)
		}
	}()
	if !fx.waitWhileProgressing(done) {
		r.HangCount++
		fx.recordHang()
	}
	fx.mu.Lock()
	defer fx.mu.Unlock()
	if fx.skipReason != "" {
		t.Skip(fx.skipReason)
	}
	return slices.Clone(fx.failures)
}

func (fx *Fixture) runBody(ctx context.Context, body func(*Fixture)) {
	defer fx.recoverPanic()
	ctx, end := context.WithCancel(ctx)
	defer end()
	fx.Context, fx.Reports = ctx, make(chan Report, 1024)
	body(fx)
	fx.SetVariant("")
	end()
	for _, cleanup := range slices.Backward(fx.cleanups) {
		cleanup()
	}
	if fx.libraries != nil {
		fx.stopLibraries()
	}
	fx.AssertEqual(fx.Spy.UnclosedPoolCount(), 0, "unclosed library pools after Shutdown")
	if len(fx.Reports) > 0 {
		fx.Errorf("the error handler received %q, expected nothing more", (<-fx.Reports).Err)
	}
}

func (fx *Fixture) runBodyInBubble(ctx context.Context, t *testing.T, body func(*Fixture)) {
	defer func() {
		if v := recover(); v != nil && !fx.Failed() {
			fx.Errorf("expected no leaked goroutine in the bubble: %v\n%s", v, fx.GoroutineStacks())
		}
	}()
	synctest.Test(t, func(*testing.T) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			fx.runBody(ctx, body)
		}()
		select {
		case <-done:
		case <-time.After(time.Hour):
			fx.recordHang()
		}
	})
}

// waitWhileProgressing reports whether done was closed before the case stopped making
// progress. It counts ticks, so that a pause of the whole process is one tick.
func (fx *Fixture) waitWhileProgressing(done <-chan struct{}) bool {
	const ticks = 50
	ticker := time.NewTicker(fx.Timeout / ticks)
	defer ticker.Stop()
	for seen, idleTicks, total := int64(0), 0, 0; idleTicks < ticks && total < 12*ticks; total++ {
		select {
		case <-done:
			return true
		case <-ticker.C:
		}
		if fx.Failed() {
			idleTicks += ticks / 5 // the case has already failed
		} else if n := fx.Progress.Load(); n != seen {
			seen, idleTicks = n, 0
		} else {
			idleTicks++
		}
	}
	return false
}

func (fx *Fixture) recordHang() {
	stacks := fx.GoroutineStacks()
	fx.mu.Lock()
	defer fx.mu.Unlock()
	description := strings.Join(fx.waits, "\n")
	if description == "" {
		description = fx.variant + "hung: expected every call to return"
	}
	fx.failures = append(fx.failures, description+"\nthe case's goroutines:\n"+stacks)
}
