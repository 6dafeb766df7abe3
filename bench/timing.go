package main

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A driver submits a variant's tasks to an open pool.
type driver struct {
	submit func(taskCount int) // called concurrently, once by each submitter
	drain  func()              // waits for the tasks and stops the pool; may be nil
}

// An implementation opens a pool for a variant.
type implementation struct {
	name string
	open func(variant) driver
}

// timeThroughput returns a contender whose cost is the elapsed time per task,
// from the first submission until the pool has drained.
func timeThroughput(impl implementation) contender {
	return contender{impl.name, func(v variant, taskCount int) sample {
		d := impl.open(v)
		tasksPerSubmitter := taskCount / v.submitterCount
		return measurePerTask(tasksPerSubmitter*v.submitterCount, func() {
			var submitters sync.WaitGroup
			for range v.submitterCount {
				submitters.Go(func() { d.submit(tasksPerSubmitter) })
			}
			submitters.Wait()
			if d.drain != nil {
				d.drain()
			}
		})
	}}
}

// timeLatency returns a contender that submits one task at a time. Its cost is
// a percentile of the time from submission until the submitter sees the task end.
func timeLatency(impl implementation, percentile int) contender {
	return contender{impl.name, func(v variant, taskCount int) sample {
		finished := make(chan struct{}, 1)
		body := v.body
		v.body = taskBody{
			withContext:    func(ctx context.Context) error { err := body.withContext(ctx); finished <- struct{}{}; return err },
			withoutContext: func() { body.withoutContext(); finished <- struct{}{} },
		}
		d := impl.open(v)
		defer d.drain()
		latencies := make([]float64, taskCount)
		s := measurePerTask(taskCount, func() {
			for i := range latencies {
				start := time.Now()
				d.submit(1)
				<-finished
				latencies[i] = float64(time.Since(start))
			}
		})
		s.cost = computePercentile(latencies, percentile)
		return s
	}}
}

// measurePerTask returns the duration and allocations of run, divided by taskCount.
func measurePerTask(taskCount int, run func()) sample {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	run()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return sample{
		cost:        float64(elapsed) / float64(taskCount),
		allocations: float64(after.Mallocs-before.Mallocs) / float64(taskCount),
		elapsed:     elapsed,
	}
}

// computePercentile sorts values and returns the given percentile, which must be below 100.
func computePercentile(values []float64, percentile int) float64 {
	slices.Sort(values)
	return values[len(values)*percentile/100]
}
