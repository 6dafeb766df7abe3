package pond_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/alitto/pond"

	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/adapters/pond"
)

// A strategy is a custom resizing strategy. pond calls it under its lock.
type strategy func(running int) bool

func (s strategy) Resize(running, _, _ int) bool { return s(running) }

// newPool returns a library pool that is stopped after the pools that borrow it.
func newPool(t *testing.T, size, queue int, s lib.ResizingStrategy) *lib.WorkerPool {
	p := lib.New(size, queue, lib.Strategy(s))
	t.Cleanup(p.StopAndWait)
	return p
}

func TestThreadStartWithSlowStrategy(t *testing.T) {
	for _, queue := range []int{0, 4, 1000} {
		t.Run(fmt.Sprint("queue ", queue), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 4, queue, lib.RatedResizer(32))
				if elapsed := borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, pond.Borrow(p)), 4); elapsed > 10*time.Millisecond {
					t.Errorf("four threads started after %v", elapsed)
				}
				synctest.Wait()
				if p.WaitingTasks() != 0 {
					t.Errorf("%d tasks remain in pond's queue", p.WaitingTasks())
				}
			})
		})
	}
}

func TestThroughputWithSlowStrategy(t *testing.T) {
	for name, slow := range map[string]func() lib.ResizingStrategy{
		"built-in": func() lib.ResizingStrategy { return lib.RatedResizer(32) },
		"custom": func() lib.ResizingStrategy {
			callCount := 0
			return strategy(func(running int) bool { callCount++; return running == 0 || callCount%32 == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				direct := borrowtest.TimeBatch(newPool(t, 4, 1000, slow()).Submit, 200, 10*time.Millisecond)
				pool := borrowtest.OpenPool(t, pond.Borrow(newPool(t, 4, 1000, slow())))
				if borrowed := borrowtest.TimeBatch(borrowtest.NewSubmitFunc(t, pool), 200, 10*time.Millisecond); borrowed > direct+10*time.Millisecond {
					t.Errorf("200 tasks ran for %v, and for %v when submitted directly", borrowed, direct)
				}
			})
		})
	}
}

func TestQueueUsageWithDecliningStrategy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, 20, strategy(func(running int) bool { return running == 0 }))
		submit := borrowtest.NewSubmitFunc(t, borrowtest.OpenPool(t, pond.Borrow(p)))
		for range 4 {
			submit(func() { <-t.Context().Done() })
			synctest.Wait()
		}
		synctest.Sleep(time.Minute)
		for i := range 10 {
			if !p.TrySubmit(func() {}) {
				t.Fatalf("pond's queue of 20 accepted only %d tasks", i)
			}
		}
	})
}

// Every submission to a pool that could grow asks its strategy.
func TestNoSubmissionAfterShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var callCount atomic.Int64
		p := newPool(t, 4, 1000, strategy(func(running int) bool { callCount.Add(1); return running == 0 }))
		pool := borrowtest.OpenPool(t, pond.Borrow(p))
		// The other user's task takes the worker, and surplus tokens wait behind it.
		submit := borrowtest.NewSubmitFunc(t, pool)
		submit(func() { time.Sleep(100 * time.Microsecond) })
		synctest.Wait()
		p.Submit(func() { <-t.Context().Done() })
		submit(func() {})
		borrowtest.RequireNoError(t, pool.Shutdown(context.Background()))
		before := callCount.Load()
		synctest.Sleep(time.Minute)
		if p.WaitingTasks() == 0 || callCount.Load() != before {
			t.Errorf("%d submissions after Shutdown with %d tasks queued, expected none with some", callCount.Load()-before, p.WaitingTasks())
		}
	})
}

// startBlockedSubmitters keeps three of another user's calls blocked in p until ctx ends.
func startBlockedSubmitters(ctx context.Context, p *lib.WorkerPool) (wait func()) {
	var others sync.WaitGroup
	for range 3 {
		others.Go(func() {
			for ctx.Err() == nil {
				p.Submit(func() { time.Sleep(time.Second) })
			}
		})
	}
	synctest.Wait()
	return others.Wait
}

func TestTaskStartWithBlockedSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 2, lib.Eager())
		t.Cleanup(startBlockedSubmitters(t.Context(), p))
		borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, pond.Borrow(p)), 1)
	})
}

func TestStopWithBlockedRequest(t *testing.T) {
	for name, stop := range map[string]func(*lib.WorkerPool){
		"StopAndWait": (*lib.WorkerPool).StopAndWait,
		"Stop":        func(p *lib.WorkerPool) { <-p.Stop().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := lib.New(1, 0)
				ctx, cancel := context.WithCancel(t.Context())
				wait := startBlockedSubmitters(ctx, p)
				pool := borrowtest.OpenPool(t, pond.Borrow(p))
				borrowtest.RequireNoError(t, pool.Go(ctx, func(context.Context) error { return nil }))
				synctest.Wait()
				if p.WaitingTasks() != 4 {
					t.Fatalf("%d calls are blocked, expected the other user's three and ctxpool's one", p.WaitingTasks())
				}
				cancel()
				_ = pool.Shutdown(ctx) // aborts the task
				borrowtest.RequireNoError(t, pool.Shutdown(t.Context()))
				stop(p)
				wait()
			})
		})
	}
}
