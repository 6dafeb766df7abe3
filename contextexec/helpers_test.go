package contextexec_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// openPool opens a pool that is shut down when the test ends.
func openPool(t testing.TB, spec string, opts ...factory.Option) *factory.Pool {
	t.Helper()
	threads := factory.New(context.Background(), opts...)
	pool, err := threads.Open(t.Context(), spec)
	assertNoError(t, err)
	t.Cleanup(func() { assertNoError(t, threads.Shutdown(context.Background())) })
	return pool
}

// withThreadLocal gives each thread a Local, so that no task donates its permit.
// initialize runs as it is opened.
func withThreadLocal(initialize func() error) factory.Option {
	return factory.WithPropagators(factory.NewLocal(func(context.Context) (int, error) { return 0, initialize() }, nil))
}

// withSlowThreadStart makes each thread take a millisecond to start, so that a task which
// submits and waits gets to its new task before any thread does.
func withSlowThreadStart() factory.Option {
	return factory.WithPropagators(factory.PropagatorFunc(func(context.Context) factory.Apply {
		return func(ctx context.Context) (context.Context, factory.Restore, error) {
			time.Sleep(time.Millisecond)
			return ctx, nil, nil
		}
	}))
}

// virtualTimeout is the virtual time after which a test counts as hung.
const virtualTimeout = 3 * time.Minute

// runOnPool runs test in a synctest bubble, on a pool from openTestPool. Unlike
// pooltest.Run, it lets test return while the pool is under endless load.
func runOnPool(t *testing.T, spec string, test func(*testing.T, *factory.Pool), opts ...factory.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, openTestPool(t, spec, opts...)) })
}

// runSubtestOnPool is runOnPool in a subtest.
func runSubtestOnPool(t *testing.T, name, spec string, test func(*testing.T, *factory.Pool), opts ...factory.Option) {
	t.Helper()
	t.Run(name, func(t *testing.T) { runOnPool(t, spec, test, opts...) })
}

// openTestPool opens a pool on a factory from newTestFactory.
func openTestPool(t *testing.T, spec string, opts ...factory.Option) *factory.Pool {
	t.Helper()
	pool, err := newTestFactory(t, opts...).Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

// newTestFactory returns a factory whose shutdown is forced when the test ends, or
// after virtualTimeout, which fails the test and releases its blocked goroutines.
// Unless opts has an error handler, an error that is reported earlier fails the test.
func newTestFactory(t *testing.T, opts ...factory.Option) *factory.ThreadFactory {
	ctx, cancel := context.WithCancel(t.Context())
	failTest := factory.WithErrorHandler(func(_ context.Context, err error) {
		if ctx.Err() == nil {
			t.Errorf("the error handler received: %v", err)
		}
	})
	threads := factory.New(context.Background(), append([]factory.Option{failTest}, opts...)...)
	var watchdog sync.WaitGroup
	watchdog.Go(func() {
		if sleepOrCancel(ctx, virtualTimeout) == nil {
			t.Errorf("hang: the test had not ended after %v", virtualTimeout)
		}
		cancel()
		_ = threads.Shutdown(ctx) // returns a *ShutdownError if tasks remain
	})
	t.Cleanup(func() {
		watchdog.Wait()
		waitContext, cancelWait := context.WithTimeout(context.Background(), virtualTimeout)
		defer cancelWait()
		assertNoError(t, threads.Shutdown(waitContext))
	})
	return threads
}
