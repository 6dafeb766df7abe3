package main

import (
	"iter"

	"github.com/destel/rill"
	"github.com/sourcegraph/conc/stream"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func generateIndexes(count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range count {
			if !yield(i) {
				return
			}
		}
	}
}

func requireIndexSequence(outputs iter.Seq2[int, error], expectedCount int) {
	count := 0
	for output, err := range outputs {
		requireEqual("an output", requireValue(output, err), count)
		count++
	}
	requireEqual("the output count", count, expectedCount)
}

func streamWithExecutor(v variant, pool *factory.Pool) func(int) {
	executor, fn := contextexec.New(pool), newMapFunc(v.body)
	return func(taskCount int) {
		requireIndexSequence(executor.Stream(submitterContext, generateIndexes(taskCount), fn), taskCount)
	}
}

func openConcStream(v variant) driver {
	task := v.body.withoutContext
	return driver{submit: func(taskCount int) {
		tasks, count := stream.New().WithMaxGoroutines(v.threadCount), 0
		for i := range taskCount {
			tasks.Go(func() stream.Callback {
				task()
				return func() {
					requireEqual("an output", i, count)
					count++
				}
			})
		}
		tasks.Wait()
		requireEqual("the output count", count, taskCount)
	}}
}

func openRillStream(v variant) driver {
	fn := func(input int) (int, error) { v.body.withoutContext(); return input, nil }
	return driver{submit: func(taskCount int) {
		inputs := rill.FromSeq(generateIndexes(taskCount), nil)
		requireIndexSequence(rill.ToSeq2(rill.OrderedMap(inputs, v.threadCount, fn)), taskCount)
	}}
}
