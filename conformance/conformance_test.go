package conformance

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// The suites run concurrently, so each also runs among another test's goroutines.
func TestUnusualValidAdapters(t *testing.T) {
	stop := t.Context().Done()
	startBackgroundGoroutine := sync.OnceFunc(func() { go func() { <-stop }() })
	for name, open := range map[string]adapter.Opener{
		"returns ErrFull": openNonBlocking(func(func()) error { return adapter.ErrFull }),
		"starts functions late and keeps a goroutine per process": func(size int) (adapter.Pool, error) {
			startBackgroundGoroutine()
			if err := adapter.CheckSize(size); err != nil {
				return nil, err
			}
			return adapter.Own(adapter.Limit(size, func(fn func()) error {
				time.AfterFunc(100*time.Microsecond, fn)
				return nil
			}), func() {}), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Run(t, open)
		})
	}
}

// A test that fails has to be another process.
func TestRunWithHangingAdapter(t *testing.T) {
	const child = "CTXPOOL_CONFORMANCE_CHILD"
	if os.Getenv(child) != "" {
		runner := &pooltest.Runner{Opener: replaceSubmit(func(*faultyPool, func()) error { select {} }), Timeout: progressTimeout / 50}
		runSuite(t, runner, submitCases[1:], anyPoolGroups)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestRunWithHangingAdapter$", "-test.v")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	if err == nil || ctx.Err() != nil {
		t.Fatalf("got %v, expected the test to fail by itself:\n%s", err, out)
	}
	for _, expected := range []string{
		"--- FAIL: TestRunWithHangingAdapter/adapter/each_accepted_function_runs_exactly_once",
		"hung: expected",
		"--- SKIP: TestRunWithHangingAdapter/adapter/no_more_than_size_functions_run_at_once",
		"--- SKIP: TestRunWithHangingAdapter/core",
	} {
		if !strings.Contains(string(out), expected) {
			t.Errorf("the output lacks %q:\n%s", expected, out)
		}
	}
}

func TestLeakAndHangDetectionInBubble(t *testing.T) {
	for expected, run := range map[string]func(*pooltest.Fixture){
		"expected no leaked goroutine": func(*pooltest.Fixture) { go func() { select {} }() },
		"hung: expected a value":       func(fx *pooltest.Fixture) { fx.Receive(make(chan int), "a value") },
	} {
		runner := &pooltest.Runner{InBubble: true, Timeout: progressTimeout}
		if got := strings.Join(runner.Execute(t, run), "\n"); !strings.Contains(got, expected) {
			t.Errorf("got failures %q, expected one that says %q", got, expected)
		}
	}
}

func TestBrokenViewDetection(t *testing.T) {
	for expected, view := range map[string]func(p adapter.Pool, closed func() bool) adapter.Opener{
		"Cap: got 0, expected 3": func(p adapter.Pool, closed func() bool) adapter.Opener {
			return adapter.Borrow(p.Submit, func() int { return 0 }, closed)
		},
		"expected Closed to be true": func(p adapter.Pool, _ func() bool) adapter.Opener {
			return adapter.Borrow(p.Submit, func() int { return 3 }, func() bool { return false })
		},
		"is not an adapter.Shared": func(adapter.Pool, func() bool) adapter.Opener { return adapter.Goroutines },
	} {
		runner := &pooltest.Runner{Timeout: progressTimeout / 10, LibraryConstructor: func(size int) (pooltest.Library, error) {
			p, err := adapter.Goroutines(size)
			stopped, stop := context.WithCancel(context.Background())
			context.AfterFunc(stopped, func() { _ = p.Close(context.Background()) })
			return pooltest.Library{Borrow: view(p, func() bool { return stopped.Err() != nil }), Submit: p.Submit, Stop: stop}, err
		}}
		if got := strings.Join(runner.Execute(t, viewCases[0].run), "\n"); !strings.Contains(got, expected) {
			t.Errorf("got failures %q, expected one that says %q", got, expected)
		}
	}
}
