// Package cputime lets a test check how the cost of a workload grows with its size.
package cputime

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

// AssertLinear checks that runWorkload takes at most 40 times as much CPU time for size as for
// a tenth of it. Quadratic cost would give 100. It compares the minimums of up to five
// measurements, since other load on the machine only ever adds to one.
func AssertLinear(t *testing.T, size int, runWorkload func(size int)) {
	t.Helper()
	const maxRatio = 40
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	measureTime := func(size, repeatCount int) time.Duration {
		runtime.GC()
		start := ReadProcessTime(t)
		for range repeatCount {
			runWorkload(size)
		}
		return (ReadProcessTime(t) - start) / time.Duration(repeatCount)
	}
	smallTime, largeTime := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for range 5 {
		smallTime = min(smallTime, measureTime(size/10, 3))
		largeTime = min(largeTime, measureTime(size, 1))
		if largeTime <= maxRatio*smallTime {
			t.Logf("CPU time: %v for size %d, %v for size %d", smallTime, size/10, largeTime, size)
			return
		}
	}
	t.Errorf("CPU time is %v for size %d and %v for size %d, expected a ratio of at most %d", smallTime, size/10, largeTime, size, maxRatio)
}
