// Package borrowtest holds what the adapters' tests of borrowed pools share.
package borrowtest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
)

// RequireNoError ends the test if err is not nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// OpenPool returns a pool with the default Config, which is shut down after the test.
func OpenPool(t *testing.T, open adapter.Opener, opts ...factory.Option) *factory.Pool {
	t.Helper()
	pool, err := factory.New(t.Context(), opts...).NewPool(t.Context(), open, factory.Config{})
	RequireNoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		RequireNoError(t, pool.Shutdown(ctx))
	})
	return pool
}

// StartBlockingTasks submits n tasks that run until the test ends, and returns the time
// until all were running. Call it inside a testing/synctest bubble.
func StartBlockingTasks(t *testing.T, pool *factory.Pool, n int) time.Duration {
	t.Helper()
	var running atomic.Int64
	start, allRunning := time.Now(), make(chan struct{})
	for range n {
		RequireNoError(t, pool.Go(t.Context(), func(context.Context) error {
			if running.Add(1) == int64(n) {
				close(allRunning)
			}
			<-t.Context().Done()
			return nil
		}))
	}
	select {
	case <-allRunning:
	case <-time.After(time.Minute):
		t.Fatalf("%d tasks run at once, expected %d", running.Load(), n)
	}
	return time.Since(start)
}

// NewSubmitFunc returns a function that submits to pool, in the form of a library's own.
func NewSubmitFunc(t *testing.T, pool *factory.Pool) func(func()) {
	return func(fn func()) {
		if err := pool.Go(t.Context(), func(context.Context) error { fn(); return nil }); err != nil {
			t.Error(err)
		}
	}
}

// TimeBatch submits n functions that each sleep for d, and returns the time
// until all had ended. Call it inside a testing/synctest bubble.
func TimeBatch(submit func(func()), n int, d time.Duration) time.Duration {
	start, ended := time.Now(), make(chan struct{}, n)
	for range n {
		submit(func() {
			time.Sleep(d)
			ended <- struct{}{}
		})
	}
	for range n {
		<-ended
	}
	return time.Since(start)
}
