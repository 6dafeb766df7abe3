package contextexec_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// startUnrelatedTraffic runs short tasks on pool until the test ends. Two clients
// overlap, so that the pool is never idle.
func startUnrelatedTraffic(t *testing.T, pool *factory.Pool) {
	exec := contextexec.New(pool)
	for range 2 {
		go func() {
			for exec.Run(t.Context(), newSleepingTask(70*time.Millisecond)) == nil {
			}
		}()
		synctest.Sleep(30 * time.Millisecond)
	}
}

// A tenantLoad is one tenant's endless sequence of tasks.
type tenantLoad struct {
	exec         *contextexec.ContextExecutor
	tenant       string
	taskDuration time.Duration
}

// measureRunTimeShares keeps every load backlogged for duration. It returns the run
// time of each as a fraction of the pool's Max times duration.
func measureRunTimeShares(t *testing.T, pool *factory.Pool, duration time.Duration, loads ...tenantLoad) []float64 {
	permitCount := pool.Stats().Max
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	shares := make([]float64, len(loads))
	var mutex sync.Mutex
	var clients sync.WaitGroup
	for range permitCount + 2 {
		for index, load := range loads {
			task := func(ctx context.Context) error {
				start := time.Now()
				err := sleepOrCancel(ctx, load.taskDuration)
				mutex.Lock()
				defer mutex.Unlock()
				shares[index] += float64(time.Since(start)) / float64(duration) / float64(permitCount)
				return err
			}
			clients.Go(func() {
				for load.exec.Run(pooltest.WithUser(ctx, load.tenant), task) == nil {
				}
			})
		}
		synctest.Wait()
	}
	clients.Wait()
	return shares
}

// assertShare checks that actual is within 10% of expected.
func assertShare(t *testing.T, subject string, actual, expected float64) {
	t.Helper()
	assertInRange(t, "share of "+subject, actual, 0.9*expected, 1.1*expected)
}
