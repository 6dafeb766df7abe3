package manual

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type tenantKey struct{}

func getTenant(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

func withTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

func makeTenantNames(prefix string, count int) []string {
	names := make([]string, count)
	for index := range names {
		names[index] = fmt.Sprint(prefix, "-", index)
	}
	return names
}

// runOnPool runs a subtest in a synctest bubble, and then forces its pool to shut down.
func runOnPool(t *testing.T, name, spec string, test func(*testing.T, *factory.Pool)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ignoreAborts := factory.WithErrorHandler(func(context.Context, error) {})
			pool, err := factory.New(t.Context(), ignoreAborts).Open(t.Context(), spec)
			requireNoError(t, err)
			t.Cleanup(func() {
				_ = pool.Shutdown(t.Context()) // it has ended, so the error counts the cancelled tasks
				requireNoError(t, pool.Shutdown(context.Background()))
			})
			test(t, pool)
		})
	})
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertFigure logs a figure of the manual, and checks that it lies between low and high inclusive.
func assertFigure[T cmp.Ordered](t *testing.T, name string, actual, low, high T) {
	t.Helper()
	t.Logf("%s: %v", name, actual)
	if actual < low || actual > high {
		t.Errorf("%s is %v, expected %v to %v", name, actual, low, high)
	}
}

// newTimedTask returns a task that takes duration, unless its context ends first.
func newTimedTask(duration time.Duration) factory.Task {
	return func(ctx context.Context) error {
		select {
		case <-time.After(duration):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// addResult adapts task to Call and TryCall.
func addResult(task factory.Task) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return "reply", task(ctx) }
}

func submitCopies(t *testing.T, exec *contextexec.ContextExecutor, tenant string, count int, task factory.Task) {
	t.Helper()
	for range count {
		requireNoError(t, exec.TryGo(withTenant(t.Context(), tenant), task))
	}
}

// A loadResult describes the requests that were sent in the measured interval.
type loadResult struct {
	successRate       int // per second
	maxSuccessLatency time.Duration
	maxFailureLatency time.Duration
}

// sendRequests calls request rate times a second with a timeout of 1 s, whether or not earlier
// calls have returned. It measures the calls of 4 s, after 4 s in which the backlog builds up.
// The load continues until the last of them has returned.
func sendRequests(ctx context.Context, rate int, request factory.Task) (result loadResult) {
	const warmUpSeconds, measuredSeconds = 4, 4
	var clients sync.WaitGroup
	var mutex sync.Mutex
	successCount := 0
	for index := range (warmUpSeconds + measuredSeconds + 1) * rate {
		clients.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			startTime := time.Now()
			err := request(ctx)
			if second := index / rate; second < warmUpSeconds || second >= warmUpSeconds+measuredSeconds {
				return
			}
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				result.maxFailureLatency = max(result.maxFailureLatency, time.Since(startTime))
				return
			}
			successCount++
			result.maxSuccessLatency = max(result.maxSuccessLatency, time.Since(startTime))
		})
		time.Sleep(time.Second / time.Duration(rate))
	}
	clients.Wait()
	result.successRate = successCount / measuredSeconds
	return result
}
