package locktimer

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimerFireCountPerArming(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var timer Timer
		fireCount := 0
		timer.Init(&mu, func() { fireCount++ })
		for _, step := range []struct {
			change   func()
			expected int
		}{
			{func() { timer.Arm(time.Second); timer.Arm(time.Hour) }, 1},
			{func() {}, 1},
			{func() { timer.Arm(time.Second) }, 2},
			{func() { timer.Arm(time.Second); timer.Stop() }, 2},
			{func() { timer.Arm(time.Second) }, 2},
		} {
			mu.Lock()
			step.change()
			mu.Unlock()
			synctest.Sleep(time.Second)
			if fireCount != step.expected {
				t.Fatalf("the timer has fired %d times, expected %d", fireCount, step.expected)
			}
		}
	})
}

func TestClockLagAndReadCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var clock Clock
		start, readCount := time.Now(), 0
		clock.Init(&mu, func() time.Duration {
			readCount++
			return time.Since(start)
		})
		for range 100 {
			mu.Lock()
			if lag := time.Since(start) - clock.Read(); lag < 0 || lag >= ClockResolution {
				t.Errorf("the clock is %v behind", lag)
			}
			mu.Unlock()
			synctest.Sleep(ClockResolution / 10)
		}
		synctest.Sleep(time.Hour)
		if readCount != 10 {
			t.Errorf("the real clock was read %d times, expected 10", readCount)
		}
	})
}
