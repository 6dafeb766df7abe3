package main

import (
	"context"
	"sync"

	"github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type partitionKey struct{}

func withKey(key int) context.Context {
	return context.WithValue(submitterContext, partitionKey{}, key)
}

func getKey(ctx context.Context) int {
	return ctx.Value(partitionKey{}).(int)
}

// submitAcrossKeys submits to the variant's keys round-robin. The executor reads
// each key from the context, whereas the peer receives it as an index.
func submitAcrossKeys(v variant, executor *contextexec.ContextExecutor) func(int) {
	contexts := mapSlice(makeIndexes(v.keyCount), withKey)
	return func(taskCount int) {
		for i := range taskCount {
			requireNoError(executor.Go(contexts[i%len(contexts)], v.body.withContext))
		}
	}
}

func submitToOrderedKeys(v variant, pool *factory.Pool) func(int) {
	return submitAcrossKeys(v, contextexec.New(pool, contextexec.WithOrderPerKey(getKey)))
}

// getWeight returns a tenant's weight: 1, 2, 4 or 8.
func getWeight(key int) int {
	return 1 << (key % 4)
}

func submitToWeightedKeys(v variant, pool *factory.Pool) func(int) {
	executor := contextexec.New(pool, contextexec.WithLimitPerKey(getKey, 0))
	for key := range v.keyCount {
		requireNoError(executor.SetKeyWeight(key, getWeight(key)))
	}
	return submitAcrossKeys(v, executor)
}

// computeWeightedLimit approximates a weight with a fixed share of the threads, since pond has no weights.
func computeWeightedLimit(v variant, key int) int {
	totalWeight := 0
	for other := range v.keyCount {
		totalWeight += getWeight(other)
	}
	return max(1, v.threadCount*getWeight(key)/totalWeight)
}

// timeSubpools measures a pond subpool per key, created before the timing starts.
// The queues are unbounded, as by default: a subpool submits to its parent from the
// parent's worker, and would deadlock on a full queue.
func timeSubpools(getLimit func(v variant, key int) int) contender {
	return timeThroughput(implementation{"pond v2 subpools", func(v variant) driver {
		parent := pond.NewPool(v.threadCount)
		subpools := mapSlice(makeIndexes(v.keyCount), func(key int) pond.Pool { return parent.NewSubpool(getLimit(v, key)) })
		var unfinished sync.WaitGroup
		task := func() { v.body.withoutContext(); unfinished.Done() }
		return driver{
			submit: func(taskCount int) {
				unfinished.Add(taskCount)
				for i := range taskCount {
					requireNoError(subpools[i%len(subpools)].Go(task))
				}
			},
			drain: func() {
				unfinished.Wait()
				parent.StopAndWait()
			},
		}
	}})
}
