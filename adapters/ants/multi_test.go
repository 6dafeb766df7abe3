package ants_test

import (
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/conformance"
)

// Pools of one worker make the MultiPool pick a busy one most often.
func TestSharedMulti(t *testing.T) {
	for name, c := range map[string]struct {
		strategy    lib.LoadBalancingStrategy
		nonblocking bool
	}{"round robin": {lib.RoundRobin, false}, "least tasks, non-blocking": {lib.LeastTasks, true}} {
		t.Run(name, func(t *testing.T) {
			conformance.RunShared(t, func(size int) (conformance.Library, error) {
				// LeastTasks counts an idle worker as a task until it expires.
				p, err := lib.NewMultiPool(size, 1, c.strategy, lib.WithNonblocking(c.nonblocking), lib.WithExpiryDuration(5*time.Millisecond))
				if err != nil {
					return conformance.Library{}, err
				}
				open := ants.BorrowMulti(p)
				// A direct Submit can block while another pool has an idle worker, which the suite's
				// other users do not expect. They go through a view of their own.
				other, err := open(size)
				if err != nil {
					return conformance.Library{}, err
				}
				return conformance.Library{Borrow: open, Submit: other.Submit, Stop: func() { _ = p.ReleaseTimeout(time.Minute) }}, nil
			})
		})
	}
}

func newMultiPool(t *testing.T, pools, size int, strategy lib.LoadBalancingStrategy) *lib.MultiPool {
	p, err := lib.NewMultiPool(pools, size, strategy)
	borrowtest.RequireNoError(t, err)
	t.Cleanup(func() {
		synctest.Wait()
		_ = p.ReleaseTimeout(time.Minute)
	})
	return p
}

func TestMultiWithOneIdleWorker(t *testing.T) {
	for name, strategy := range map[string]lib.LoadBalancingStrategy{"round robin": lib.RoundRobin, "least tasks": lib.LeastTasks} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// Either strategy comes back to the first pool, which stays busy.
				p := newMultiPool(t, 2, 1, strategy)
				borrowtest.RequireNoError(t, p.Submit(func() { <-t.Context().Done() }))
				borrowtest.RequireNoError(t, p.Submit(func() {}))
				synctest.Wait()
				borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, ants.BorrowMulti(p)), 1)
			})
		})
	}
}

func TestMultiStaleCallsWithBusyPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, submit := newMultiWithBusyPool(t)
		for start := time.Now(); time.Since(start) < 10*time.Second; time.Sleep(2 * time.Millisecond) {
			borrowtest.TimeBatch(submit, 1, time.Millisecond)
		}
		if n := p.Waiting(); n > 200 {
			t.Errorf("%d calls are blocked in ants after ten seconds, expected at most 200", n)
		}
	})
}

// newMultiWithBusyPool returns a function that submits to a MultiPool whose first pool never has a free worker.
func newMultiWithBusyPool(t *testing.T) (*lib.MultiPool, func(func())) {
	p := newMultiPool(t, 2, 1, lib.RoundRobin)
	borrowtest.RequireNoError(t, p.Submit(func() { <-t.Context().Done() }))
	return p, borrowtest.NewSubmitFunc(t, borrowtest.OpenPool(t, ants.BorrowMulti(p)))
}

func TestMultiLatencyWithBusyPool(t *testing.T) {
	for _, gap := range []time.Duration{0, 2 * time.Millisecond, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			_, submit := newMultiWithBusyPool(t)
			for i := range 300 {
				if elapsed := borrowtest.TimeBatch(submit, 1, time.Millisecond); elapsed > 5*time.Millisecond {
					t.Fatalf("with gaps of %v, task %d of 1 ms finished after %v, expected at most 5 ms", gap, i, elapsed)
				}
				time.Sleep(gap)
			}
		})
	}
}

func TestMultiRetentionWithNewSubmitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, submit := newMultiWithBusyPool(t)
		for range 1000 {
			borrowtest.TimeBatch(submit, 1, time.Millisecond)
		}
		served := make(chan struct{}, 2)
		for range 2 { // one goes to each pool
			go func() { _ = p.Submit(func() { served <- struct{}{} }) }()
		}
		select {
		case <-served:
		case <-time.After(5 * time.Millisecond):
			t.Error("the other user has no worker after 5 ms")
		}
	})
}

func TestMultiRetentionWithBlockedSubmitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, submit := newMultiWithBusyPool(t)
		submitToEachPool := func(fn func()) {
			for range 2 {
				go func() { _ = p.Submit(fn) }()
				synctest.Wait()
			}
		}
		for range 50 { // each adds a stale call
			borrowtest.TimeBatch(submit, 1, time.Millisecond)
			time.Sleep(time.Minute)
		}
		release, served := make(chan struct{}), make(chan struct{}, 2)
		submitToEachPool(func() { <-release })
		submit(func() {})
		synctest.Sleep(time.Second)
		submitToEachPool(func() { served <- struct{}{} })
		close(release)
		select {
		case <-served:
		case <-time.After(5 * time.Millisecond):
			t.Error("the other user has no worker after 5 ms")
		}
	})
}

func TestMultiCap(t *testing.T) {
	for name, c := range map[string]struct{ size, tuned, expected int }{
		"the sum of its pools": {2, 2, 6},
		"after Tune":           {2, 4, 12},
		"unlimited":            {0, 0, 500},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newMultiPool(t, 3, c.size, lib.RoundRobin)
				pool := borrowtest.OpenPool(t, ants.BorrowMulti(p))
				p.Tune(c.tuned)
				borrowtest.StartBlockingTasks(t, pool, c.expected)
				if got := pool.Stats().Max; c.size > 0 && got != c.expected {
					t.Errorf("Max is %d, expected %d", got, c.expected)
				}
			})
		})
	}
}
