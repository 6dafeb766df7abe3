//go:build interleave

package interleave

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	mu     sync.Mutex
	delays *rand.Rand // nil outside Explore
)

// Explore runs test once for each seed below rounds, in a synctest bubble. There
// each Point sleeps for a time that the seed picks. A bubble's clock moves only
// while all its goroutines are blocked, so the seed picks the order of their
// steps, whatever the machine is doing.
func Explore(t *testing.T, rounds uint64, test func(t *testing.T)) {
	defer use(nil)
	for seed := range rounds {
		use(rand.New(rand.NewPCG(seed, 0)))
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("the seed was %d", seed)
				}
			}()
			test(t)
		})
	}
}

func use(r *rand.Rand) {
	mu.Lock()
	defer mu.Unlock()
	delays = r
}

// Point sleeps for up to 4 µs. The times are spread over orders of magnitude, so
// that one goroutine often stands still for many steps of another.
func Point() {
	var delay time.Duration
	mu.Lock()
	if delays != nil {
		delay = time.Duration(1 + delays.IntN(1<<delays.IntN(13)))
	}
	mu.Unlock()
	time.Sleep(delay)
}

// Mutex is a lock whose waiters count as blocked in a bubble, which those of a
// sync.Mutex do not.
type Mutex struct {
	mu    sync.Mutex
	freed sync.Cond
	held  bool
}

// Lock is a Point, and then takes the lock.
func (m *Mutex) Lock() {
	Point()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.freed.L == nil {
		m.freed.L = &m.mu
	}
	for m.held {
		m.freed.Wait()
	}
	m.held = true
}

// TryLock always fails, so that every caller proceeds to Lock.
func (*Mutex) TryLock() bool { return false }

// Unlock releases the lock.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = false
	m.freed.Signal()
}
