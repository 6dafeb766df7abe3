// Package backoff is what a goroutine does when another core has won a race for shared state.
//
// Two cores that alternate on the same cache lines are several times slower than one that has
// them to itself, so the loser pauses. It spins, because yielding takes tens of milliseconds
// in a busy process, and is very slow on a locked OS thread.
package backoff

import "runtime"

const (
	pauseIterations = 10_000 // of an empty loop, which take about 3 µs
	shortPauseCount = 4
	spinAttempts    = 2000 // of a few nanoseconds each
)

// Pause spins for a few microseconds, without touching shared memory.
func Pause() { spin(pauseIterations) }

// PauseAfter is a Pause that is short after the first failed attempt, which is 0, and doubles
// with each. The winner may be about to run a long task, and then a whole Pause would be wasted.
func PauseAfter(attempt int) { spin(pauseIterations >> max(shortPauseCount-attempt, 0)) }

func spin(iterationCount int) {
	for range iterationCount {
		continue
	}
}

// Retry is for a loop that waits for another goroutine to execute its next few instructions.
// It yields only after so many attempts that the other seems to have been descheduled.
func Retry(attempt int) {
	if attempt >= spinAttempts {
		runtime.Gosched()
	}
}
