package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
)

const (
	quickTenantKey       = 0
	quickTaskDuration    = time.Millisecond
	quickRequestCount    = 1000
	quickRequestInterval = 10 * time.Millisecond
	slowTaskDuration     = 100 * time.Millisecond
)

// simulateTenants returns the quick tenant's p99 latency. Every other tenant has
// submitterCount clients, each of which always has one slow task outstanding.
func simulateTenants(v variant, srv server) float64 {
	var isFinished atomic.Bool
	var slowClients sync.WaitGroup
	for key := quickTenantKey + 1; key < v.keyCount; key++ {
		for client := range v.submitterCount {
			slowClients.Go(func() {
				random := rand.New(rand.NewPCG(uint64(key), uint64(client)))
				for !isFinished.Load() {
					requireValue(srv.handle(withKey(key), []int{drawDuration(random, slowTaskDuration)}, sleepFor))
				}
			})
		}
	}
	time.Sleep(10 * slowTaskDuration) // reach the steady state
	latencies := make([]float64, quickRequestCount)
	generateArrivals(len(latencies), quickRequestInterval, func(index int) {
		start := time.Now()
		requireValue(srv.handle(withKey(quickTenantKey), []int{int(quickTaskDuration)}, sleepFor))
		latencies[index] = float64(time.Since(start))
	})
	isFinished.Store(true)
	slowClients.Wait()
	return computePercentile(latencies, 99)
}

// limitSlowTenants admits at most threadCount requests per slow tenant to srv. That is
// the lowest limit with which one tenant can still use the whole pool, as it can in ctxpool.
func limitSlowTenants(v variant, srv server) server {
	permits := mapSlice(makeIndexes(v.keyCount), func(int) chan struct{} { return make(chan struct{}, v.threadCount) })
	return server{stop: srv.stop, handle: func(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
		if key := getKey(ctx); key != quickTenantKey {
			permits[key] <- struct{}{}
			defer func() { <-permits[key] }()
		}
		return srv.handle(ctx, inputs, fn)
	}}
}

func newIsolationWorkload(t *testing.T) workload {
	simulate := simulation(simulateTenants)
	return workload{
		name:  "quick-tenant",
		title: "p99 of a tenant's 1 ms tasks, while 1 to 7 others fill the pool with 100 ms tasks (virtual time)",
		variants: mapSlice([]int{2, 4, 8}, func(tenantCount int) variant {
			return variant{threadCount: 16, submitterCount: 32, keyCount: tenantCount}
		}),
		ctxpool: simulate.newExecutorContender(t, contextexec.WithLimitPerKey(getKey, 0)),
		peers: []contender{
			simulate.newContender(t, "ants", func(v variant) server { return limitSlowTenants(v, openAntsServer(v.threadCount)) }),
			simulate.newContender(t, "pond v2", func(v variant) server { return limitSlowTenants(v, openPondServer(v.threadCount)) }),
			simulate.newContender(t, "errgroup with a semaphore", func(v variant) server {
				return limitSlowTenants(v, openSemaphoreServer(v.threadCount, time.Hour))
			}),
		},
	}
}
