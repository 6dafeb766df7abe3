package main

import (
	"fmt"
	"time"
)

// A workload is one comparison of ctxpool with its peers.
type workload struct {
	name       string // matched by -run
	title      string // consecutive workloads with equal titles share a table row
	subtitle   string // distinguishes the workloads of one row
	variants   []variant
	ctxpool    func(adapterName string) contender
	peers      []contender
	baseline   *contender           // runs the tasks with no scheduling; may be nil
	formatCost func(float64) string // nil formats the cost as a duration

	// sampleDuration is 0 for a simulation in virtual time, which has a fixed length.
	sampleDuration time.Duration
}

// A variant holds a workload's parameters. Those that do not apply are 0.
type variant struct {
	body           taskBody
	threadCount    int // the pool's concurrency limit
	submitterCount int
	batchSize      int // tasks in one request, Map or tree; the maximum if minBatchSize is set
	minBatchSize   int
	keyCount       int // ordered keys or tenants
	loadPercent    int // offered load, relative to capacity
}

func (v variant) String() string {
	text := fmt.Sprintf("threads=%d", v.threadCount)
	appendParameter := func(name string, value int) {
		if value != 0 {
			text += fmt.Sprintf(" %s=%d", name, value)
		}
	}
	appendParameter("submitters", v.submitterCount)
	appendParameter("min-batch", v.minBatchSize)
	appendParameter("batch", v.batchSize)
	appendParameter("keys", v.keyCount)
	appendParameter("load%", v.loadPercent)
	return text
}

// minTaskCount is the size of the smallest sample. It keeps thread startup from
// dominating, and gives each submitter two batches, or two tasks for each key.
func (v variant) minTaskCount() int {
	return max(256, 10*v.threadCount, 2*max(v.batchSize, v.keyCount)*v.submitterCount)
}

// expand returns a copy of v for each combination of thread count and submitter count.
func (v variant) expand(threadCounts []int, submitterCounts ...int) []variant {
	var variants []variant
	for _, v.threadCount = range threadCounts {
		for _, v.submitterCount = range submitterCounts {
			variants = append(variants, v)
		}
	}
	return variants
}

// A contender is one implementation of a workload.
type contender struct {
	name string
	// measure runs about taskCount tasks. A simulation ignores taskCount.
	measure func(v variant, taskCount int) sample
}

// A sample is the result of one measurement.
type sample struct {
	cost        float64       // lower is better; in nanoseconds unless the workload has a formatCost
	allocations float64       // per task; 0 in a simulation
	elapsed     time.Duration // for all tasks; 0 in a simulation
}
