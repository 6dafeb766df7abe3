package main

import (
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
)

func TestContendersRunEveryTask(t *testing.T) {
	const taskCount = 300
	for _, w := range listWorkloads(t) {
		if w.sampleDuration == 0 {
			continue
		}
		for _, s := range newResult(w, adapter.Names()).comparisons[0].listSeries() {
			var runCount atomic.Int64
			v := s.variant
			v.body = newTaskBody(func() { runCount.Add(1) })
			v.submitterCount = 3
			s.measure(v, taskCount)
			if actual := runCount.Load(); actual != taskCount {
				t.Errorf("%s: %s ran %d tasks, expected %d", w.name, s.name, actual, taskCount)
			}
		}
	}
}

// A task body panics if its result is incorrect.
func TestTaskBodiesSucceed(t *testing.T) {
	for _, body := range []taskBody{doneTask, jsonTask, templateTask, regexpTask} {
		if err := body.withContext(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestBatchSizesCoverRange(t *testing.T) {
	var sizes []int
	variant{minBatchSize: 5, batchSize: 20}.splitIntoBatches(func(size int) { sizes = append(sizes, size) })(100_000)
	isUsed := make(map[int]bool)
	for _, size := range sizes[:len(sizes)-1] {
		if size < 5 || size > 20 {
			t.Fatalf("a batch has %d tasks, expected 5 to 20", size)
		}
		isUsed[size] = true
	}
	if len(isUsed) != 16 {
		t.Errorf("%d distinct batch sizes, expected 16", len(isUsed))
	}
}
