package main

import (
	"context"
	"sync"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func submitToPool(v variant, pool *factory.Pool) func(int) {
	return func(taskCount int) {
		for range taskCount {
			requireNoError(pool.Go(submitterContext, v.body.withContext))
		}
	}
}

func submitToExecutor(v variant, pool *factory.Pool) func(int) {
	executor := contextexec.New(pool)
	return func(taskCount int) {
		for range taskCount {
			requireNoError(executor.Go(submitterContext, v.body.withContext))
		}
	}
}

func submitWithoutContext(v variant, submit func(func())) func(int) {
	return func(taskCount int) {
		for range taskCount {
			submit(v.body.withoutContext)
		}
	}
}

func submitWithManualPropagation(v variant, submit func(func())) func(int) {
	task := v.body.withContext
	return func(taskCount int) {
		for range taskCount {
			ctx := context.WithoutCancel(submitterContext)
			submit(func() { runWithManualPropagation(ctx, task) })
		}
	}
}

// mixGoAndCall submits the last task of each batch with Call, and the others with Go.
func mixGoAndCall(v variant, pool *factory.Pool) func(int) {
	executor, submitAsync, fn := contextexec.New(pool), submitToExecutor(v, pool), v.body.withContext
	call := func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }
	return v.splitIntoBatches(func(taskCount int) {
		submitAsync(taskCount - 1)
		requireValue(executor.Call(submitterContext, call))
	})
}

// mixSubmitAndWait is a library's equivalent of mixGoAndCall.
func mixSubmitAndWait(v variant, submit func(func())) func(int) {
	submitAsync, task := submitWithManualPropagation(v, submit), v.body.withContext
	return v.splitIntoBatches(func(taskCount int) {
		submitAsync(taskCount - 1)
		var call sync.WaitGroup
		call.Add(1)
		submit(func() {
			defer call.Done()
			runWithManualPropagation(submitterContext, task)
		})
		call.Wait()
	})
}
