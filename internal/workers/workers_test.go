package workers

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// A fixture drives a Set as a pool does, with tasks that sleep for a second.
type fixture struct {
	mu            sync.Mutex
	set           Set
	wakeups       wakeup.List
	queuedCount   int
	finishedCount int
	failureCount  int
}

func (f *fixture) Lock() { f.mu.Lock() }

func (f *fixture) Unlock() {
	f.set.Update(f.queuedCount, f.queuedCount > 0)
	isEmpty, batch := f.wakeups.IsEmpty(), f.wakeups.Take()
	f.mu.Unlock()
	if !isEmpty {
		batch.Send()
	}
}

func (f *fixture) runWorker(w *Worker) {
	f.Lock()
	defer f.Unlock()
	f.set.Activate(w)
	for !w.IsExiting() {
		f.set.EndSearch(w)
		switch {
		case f.set.ShouldExit(w):
			f.set.Exit(w)
		case f.queuedCount > 0:
			f.queuedCount--
			f.Unlock()
			time.Sleep(time.Second)
			f.Lock()
			f.finishedCount++
		default:
			f.set.Park(w)
			f.Unlock()
			w.Sleep()
			f.Lock()
		}
	}
}

func newFixture(t *testing.T, minCount, maxCount int, opener adapter.Opener) *fixture {
	f, start := new(fixture), time.Now()
	err := f.set.Open(Config{
		Min: minCount, Max: maxCount, KeepAlive: time.Minute, Backend: backend.Options{Opener: opener},
		Lock: f, Wakeups: &f.wakeups, Now: func() time.Duration { return time.Since(start) },
		QueuedCount: func() int { return f.queuedCount }, Run: f.runWorker,
		HandleSpawnFailure: func(error, bool) { f.failureCount++ },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		f.Lock()
		f.set.Stop()
		f.Unlock()
		f.set.Close()
	})
	return f
}

func (f *fixture) addTasks(count int) {
	f.Lock()
	defer f.Unlock()
	f.queuedCount += count
}

func (f *fixture) assertAfter(t *testing.T, delay time.Duration, workerCount, finishedCount int) {
	t.Helper()
	synctest.Sleep(delay)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.set.Count() != workerCount || f.finishedCount != finishedCount {
		t.Errorf("%d workers have finished %d tasks, expected %d and %d", f.set.Count(), f.finishedCount, workerCount, finishedCount)
	}
}

func TestWorkerCountFollowsDemandAndKeepAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 2, 20, adapter.Goroutines)
		f.addTasks(0)
		f.assertAfter(t, 0, 2, 0)
		f.addTasks(40)
		f.assertAfter(t, 2*time.Second, 20, 40)
		f.assertAfter(t, time.Minute-1, 20, 40)
		f.assertAfter(t, 1, 2, 40)
		f.assertAfter(t, time.Hour, 2, 40)
	})
}

func TestResizeInterruptsNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, 2, adapter.Goroutines)
		f.addTasks(7)
		if err := f.set.Resize(5); err != nil {
			t.Fatal(err)
		}
		f.assertAfter(t, 0, 5, 0)
		if err := f.set.Resize(1); err != nil {
			t.Fatal(err)
		}
		f.assertAfter(t, 0, 5, 0)
		f.assertAfter(t, 2*time.Second, 1, 6)
		f.assertAfter(t, time.Second, 1, 7)
	})
}

func TestRetryAfterLibraryError(t *testing.T) {
	for err, expectedFailureCount := range map[error]int{adapter.ErrFull: 0, errors.New("library failure"): 3} {
		synctest.Test(t, func(t *testing.T) {
			callCount := 0
			f := newFixture(t, 0, 1, func(int) (adapter.Pool, error) {
				return adapter.Own(func(fn func()) error {
					callCount++
					if callCount <= 3 {
						return err
					}
					go fn()
					return nil
				}, func() {}), nil
			})
			f.addTasks(1)
			f.assertAfter(t, 2*time.Second, 1, 1)
			if f.failureCount != expectedFailureCount {
				t.Errorf("%v: %d failures were reported, expected %d", err, f.failureCount, expectedFailureCount)
			}
		})
	}
}
