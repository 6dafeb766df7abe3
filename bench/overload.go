package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/contextexec"
)

const (
	overloadDuration     = 2 * time.Second
	overloadTaskDuration = 10 * time.Millisecond
	requestTimeout       = 100 * time.Millisecond
	queueTimeout         = requestTimeout / 2
)

// simulateOverload offers loadPercent of the pool's capacity, as requests of batchSize
// tasks. The goodput is the task time of the requests that succeed within
// requestTimeout. It returns the pool's capacity divided by the goodput.
func simulateOverload(v variant, srv server) float64 {
	interval := overloadTaskDuration * time.Duration(100*v.batchSize) / time.Duration(v.loadPercent*v.threadCount)
	var usefulNanoseconds atomic.Int64
	start := time.Now()
	generateArrivals(int(overloadDuration/interval), interval, func(index int) {
		random := rand.New(rand.NewPCG(1, uint64(index)))
		durations := make([]int, v.batchSize)
		total := 0
		for i := range durations {
			durations[i] = drawDuration(random, overloadTaskDuration)
			total += durations[i]
		}
		ctx, cancel := context.WithTimeout(submitterContext, requestTimeout)
		defer cancel()
		if _, err := srv.handle(ctx, durations, sleepFor); err == nil {
			usefulNanoseconds.Add(int64(total))
		}
	})
	return float64(v.threadCount) * float64(time.Since(start)) / float64(usefulNanoseconds.Load())
}

// newOverloadWorkload gives every contender the same bound on queueing time. ants and pond
// have no queue timeout, so their queues hold as many tasks as the pool runs in that time.
func newOverloadWorkload(t *testing.T) workload {
	const threadCount = 16
	const queuedTaskLimit = threadCount * int(queueTimeout/overloadTaskDuration)
	var variants []variant
	for _, loadPercent := range []int{200, 500} {
		for _, batchSize := range []int{1, 8} {
			variants = append(variants, variant{threadCount: threadCount, batchSize: batchSize, loadPercent: loadPercent})
		}
	}
	simulate := simulation(simulateOverload)
	return workload{
		name: "overload", title: "goodput at 2 to 5 times capacity, requests of 1 or 8 tasks (virtual time)",
		variants:   variants,
		formatCost: func(cost float64) string { return fmt.Sprintf("%.0f%% of capacity", 100/cost) },
		ctxpool:    simulate.newExecutorContender(t, contextexec.WithQueueTimeout(queueTimeout)),
		peers: []contender{
			simulate.newContender(t, "ants", func(v variant) server {
				// ants counts blocked submitters, and each has a request's tasks to submit.
				return openAntsServer(v.threadCount, ants.WithMaxBlockingTasks(queuedTaskLimit/v.batchSize))
			}),
			simulate.newContender(t, "pond v2", func(v variant) server {
				return openPondServer(v.threadCount, pond.WithQueueSize(queuedTaskLimit), pond.WithNonBlocking(true))
			}),
			simulate.newContender(t, "errgroup with a semaphore", func(v variant) server {
				return openSemaphoreServer(v.threadCount, queueTimeout)
			}),
		},
	}
}
