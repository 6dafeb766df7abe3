package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/sync/errgroup"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type mapFunc = func(ctx context.Context, input int) (int, error)

// A mapper calls fn on each input, and returns the outputs in input order.
type mapper func(ctx context.Context, inputs []int, fn mapFunc) ([]int, error)

func newMapMapper(executor *contextexec.ContextExecutor) mapper {
	return executor.Map[int, int]
}

func newGroupMapper(executor *contextexec.ContextExecutor) mapper {
	return func(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
		group, outputs := contextexec.NewGroup(ctx, executor), make([]int, len(inputs))
		for i, input := range inputs {
			requireNoError(group.Go(ctx, func(ctx context.Context) (err error) {
				outputs[i], err = fn(ctx, input)
				return err
			}))
		}
		return outputs, group.Wait()
	}
}

// mapWithErrgroup sets no limit, which is errgroup's fastest configuration.
func mapWithErrgroup(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
	group, ctx := errgroup.WithContext(ctx)
	outputs := make([]int, len(inputs))
	for i, input := range inputs {
		group.Go(func() (err error) {
			outputs[i], err = fn(ctx, input)
			return err
		})
	}
	return outputs, group.Wait()
}

// mapSequentially runs the tasks on the caller's goroutine. With more submitters
// than cores, its elapsed time is the tasks' CPU time divided by the core count.
func mapSequentially(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
	outputs := make([]int, len(inputs))
	for i, input := range inputs {
		outputs[i] = requireValue(fn(ctx, input))
	}
	return outputs, nil
}

// A fanOut returns a driver's submit function that runs its tasks through a mapper.
type fanOut func(variant, mapper) func(taskCount int)

func timeExecutorFanOut(run fanOut, newMapper func(*contextexec.ContextExecutor) mapper) func(adapterName string) contender {
	return timeClient(func(v variant, pool *factory.Pool) func(int) { return run(v, newMapper(contextexec.New(pool))) })
}

func timePeerFanOut(name string, run fanOut, mapInputs mapper) contender {
	return timeThroughput(implementation{name, func(v variant) driver { return driver{submit: run(v, mapInputs)} }})
}

// splitIntoBatches returns a driver's submit function that calls runBatch with
// batch sizes in the variant's range. The last batch may be smaller.
func (v variant) splitIntoBatches(runBatch func(taskCount int)) func(int) {
	return func(taskCount int) {
		for taskCount > 0 {
			size := v.batchSize
			if v.minBatchSize > 0 {
				size -= rand.IntN(v.batchSize - v.minBatchSize + 1)
			}
			runBatch(min(size, taskCount))
			taskCount -= size
		}
	}
}

// newMapFunc returns a function that runs the task and returns its input.
func newMapFunc(body taskBody) mapFunc {
	return func(ctx context.Context, input int) (int, error) { return input, body.withContext(ctx) }
}

func makeIndexes(count int) []int {
	indexes := make([]int, count)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func requireIndexes(outputs []int, expectedCount int) {
	requireEqual("the output count", len(outputs), expectedCount)
	for i, output := range outputs {
		if output != i {
			panic(fmt.Sprintf("output %d is %d, expected its index", i, output))
		}
	}
}

// runRequests maps each batch under its own deadline, as a server's handler does.
func runRequests(v variant, mapInputs mapper) func(int) {
	inputs, fn := makeIndexes(v.batchSize), newMapFunc(v.body)
	return v.splitIntoBatches(func(taskCount int) {
		ctx, cancel := context.WithTimeout(submitterContext, time.Minute)
		defer cancel()
		requireIndexes(requireValue(mapInputs(ctx, inputs[:taskCount], fn)), taskCount)
	})
}

// runTrees maps recursively, with up to 8 children per node. Each leaf is a task.
func runTrees(v variant, mapInputs mapper) func(int) {
	var countLeaves mapFunc
	countLeaves = func(ctx context.Context, leafCount int) (int, error) {
		if leafCount == 1 {
			return 1, v.body.withContext(ctx)
		}
		subtreeSizes := make([]int, min(leafCount, 8))
		for i := range subtreeSizes {
			subtreeSizes[i] = (leafCount + i) / len(subtreeSizes)
		}
		counts, err := mapInputs(ctx, subtreeSizes, countLeaves)
		total := 0
		for _, count := range counts {
			total += count
		}
		return total, err
	}
	return v.splitIntoBatches(func(leafCount int) {
		requireEqual("the leaf count", requireValue(countLeaves(submitterContext, leafCount)), leafCount)
	})
}

// timeConcMap measures conc's Map, whose function takes no context and returns
// no error. A limit of 0 selects conc's default of one goroutine per core.
func timeConcMap(name string, getLimit func(variant) int) contender {
	return timeThroughput(implementation{name, func(v variant) driver {
		concMapper, inputs := iter.Mapper[int, int]{MaxGoroutines: getLimit(v)}, makeIndexes(v.batchSize)
		fn := func(input *int) int { v.body.withoutContext(); return *input }
		return driver{submit: v.splitIntoBatches(func(taskCount int) {
			requireIndexes(concMapper.Map(inputs[:taskCount], fn), taskCount)
		})}
	}})
}
