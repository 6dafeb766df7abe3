package workerpool_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/gammazero/workerpool"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/adapters/workerpool"
	"github.com/ctxpool/ctxpool/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, workerpool.New) }

func TestSynctest(t *testing.T) { conformance.RunSynctest(t, workerpool.New) }

func TestRegistered(t *testing.T) {
	if _, err := adapter.Lookup("workerpool"); err != nil {
		t.Error(err)
	}
}

func TestBorrowNilPool(t *testing.T) {
	if _, err := workerpool.Borrow(nil)(1); err == nil {
		t.Error("got no error for a nil pool")
	}
}

func TestShared(t *testing.T) {
	conformance.RunShared(t, func(size int) (conformance.Library, error) {
		p := lib.New(size)
		return conformance.Library{Borrow: workerpool.Borrow(p), Submit: p.Do, Stop: p.Stop}, nil
	})
}

// timeBatchWithBacklog times a batch of 100 tasks on eight workers, for which another
// user keeps 200 tasks queued. It also returns the longest that one of those
// waited for a worker.
func timeBatchWithBacklog(t *testing.T, submitter func(*testing.T, *lib.WorkerPool) func(func())) (elapsed, waited time.Duration) {
	const taskDuration = 2 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		p := lib.New(8)
		t.Cleanup(p.StopWait)
		var mu sync.Mutex
		var isFinished bool
		var others sync.WaitGroup
		for range 200 {
			others.Go(func() {
				for again := true; again; {
					queued := time.Now()
					p.SubmitWait(func() { time.Sleep(taskDuration) })
					mu.Lock()
					waited, again = max(waited, time.Since(queued)-taskDuration), !isFinished
					mu.Unlock()
				}
			})
		}
		synctest.Wait()
		elapsed = borrowtest.TimeBatch(submitter(t, p), 100, taskDuration)
		mu.Lock()
		isFinished = true
		mu.Unlock()
		others.Wait()
	})
	return elapsed, waited
}

func TestBorrowWithBacklogOfOtherUser(t *testing.T) {
	direct, directWait := timeBatchWithBacklog(t, func(_ *testing.T, p *lib.WorkerPool) func(func()) { return p.Submit })
	borrowed, borrowedWait := timeBatchWithBacklog(t, func(t *testing.T, p *lib.WorkerPool) func(func()) {
		return borrowtest.NewSubmitFunc(t, borrowtest.OpenPool(t, workerpool.Borrow(p)))
	})
	t.Logf("the batch ran for %v, against %v directly; the other user waited %v, against %v", borrowed, direct, borrowedWait, directWait)
	if borrowed > direct*3/2 || borrowedWait > directWait*3/2 {
		t.Error("expected each within 1.5 times")
	}
}

func TestBorrowPausedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := lib.New(2)
		t.Cleanup(p.StopWait)
		pool := borrowtest.OpenPool(t, workerpool.Borrow(p))
		borrowtest.TimeBatch(borrowtest.NewSubmitFunc(t, pool), 4, time.Millisecond)
		paused, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		p.Pause(paused)
		if elapsed := borrowtest.StartBlockingTasks(t, pool, 2); paused.Err() == nil || elapsed > time.Second {
			t.Errorf("the tasks started after %v, expected at the end of the pause of 1s", elapsed)
		}
	})
}
