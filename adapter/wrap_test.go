package adapter_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
)

func spawnGoroutine(fn func()) error {
	go fn()
	return nil
}

func expectError(t *testing.T, what string, got, expected error) {
	t.Helper()
	if !errors.Is(got, expected) {
		t.Errorf("%s: got %v, expected %v", what, got, expected)
	}
}

func TestOwnCloseWithRunningFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stopCount atomic.Int64
		p := adapter.Own(spawnGoroutine, func() { stopCount.Add(1) })
		expectError(t, "Submit", p.Submit(func() { time.Sleep(time.Minute) }), nil)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expectError(t, "Close with a function running", p.Close(ctx), context.DeadlineExceeded)
		expectError(t, "Submit", p.Submit(func() {}), adapter.ErrClosed)
		if stopCount.Load() != 0 {
			t.Error("the library was stopped with a function running")
		}
		expectError(t, "a second Close", p.Close(t.Context()), nil)
		expectError(t, "a third Close", p.Close(t.Context()), nil)
		if n := stopCount.Load(); n != 1 {
			t.Errorf("the library was stopped %d times, expected once", n)
		}
	})
}

// A permit that is not released causes a deadlock, which fails the bubble.
func TestLimitAfterRejectionAndGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := true
		p := adapter.Own(adapter.Limit(1, func(fn func()) error {
			if full {
				return adapter.ErrFull
			}
			return spawnGoroutine(fn)
		}), func() {})
		expectError(t, "Submit", p.Submit(func() {}), adapter.ErrFull)
		full = false
		expectError(t, "Submit after a rejection", p.Submit(runtime.Goexit), nil)
		expectError(t, "Submit after a Goexit", p.Submit(func() {}), nil)
		if p.Submit(nil) == nil {
			t.Error("Submit(nil) returned no error")
		}
		expectError(t, "Close", p.Close(t.Context()), nil)
	})
}

func TestBorrowedCloseWithDroppedFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stopped atomic.Bool
		p, err := adapter.Borrow(func(func()) error { return nil }, func() int { return 1 }, stopped.Load)(1)
		if err != nil {
			t.Fatal(err)
		}
		expectError(t, "Submit", p.Submit(func() {}), nil)
		time.AfterFunc(2*time.Second, func() { stopped.Store(true) })
		for _, expected := range []error{context.DeadlineExceeded, nil} {
			ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
			expectError(t, "Close", p.Close(ctx), expected)
			cancel()
		}
	})
}
