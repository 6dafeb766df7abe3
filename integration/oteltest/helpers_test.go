package oteltest

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/ctxpool/ctxpool/factory"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func succeedingTask(context.Context) error { return nil }

func openPool(t *testing.T, spec string, opts ...factory.Option) *factory.Pool {
	t.Helper()
	opts = append(opts, factory.WithErrorHandler(func(context.Context, error) {}))
	threads := factory.New(context.Background(), opts...)
	t.Cleanup(func() { requireNoError(t, threads.Shutdown(context.Background())) })
	pool, err := threads.Open(t.Context(), spec)
	requireNoError(t, err)
	return pool
}

// occupyThread keeps one of pool's threads busy until release is called, or the test
// ends.
func occupyThread(t *testing.T, pool *factory.Pool) (release func()) {
	t.Helper()
	occupied, release := context.WithCancel(t.Context())
	started := make(chan struct{})
	requireNoError(t, pool.Go(t.Context(), func(context.Context) error {
		close(started)
		<-occupied.Done()
		return nil
	}))
	<-started
	return release
}

// waitUntilCollected reports whether the garbage collector can free what ref points to.
func waitUntilCollected[T any](ref weak.Pointer[T]) bool {
	return collectGarbageUntil(func() bool { return ref.Value() == nil })
}

// collectGarbageUntil reports whether running the garbage collector makes condition true.
func collectGarbageUntil(condition func() bool) bool {
	for start := time.Now(); !condition(); runtime.GC() {
		if time.Since(start) > 10*time.Second {
			return false
		}
	}
	return true
}
