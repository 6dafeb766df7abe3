package cancelwatch

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// A contextSource counts the functions that are registered with its context.
type contextSource struct {
	context.Context
	registeredCount atomic.Int32
}

func (s *contextSource) AfterFunc(f func()) (stop func() bool) {
	s.registeredCount.Add(1)
	stopFunc := context.AfterFunc(s.Context, f)
	return func() bool {
		s.registeredCount.Add(-1)
		return stopFunc()
	}
}

type fixture struct {
	mu           sync.Mutex
	watcher      Watcher
	source       contextSource
	cancel       func()
	handledCount atomic.Int32
	onHandle     func()
}

func (f *fixture) Source() Source { return &f.source }

func (f *fixture) HandleCancellation() {
	f.handledCount.Add(1)
	f.onHandle()
}

func newFixture(itemCount int) (*fixture, []Item) {
	f, items := &fixture{onHandle: func() {}}, make([]Item, itemCount)
	f.source.Context, f.cancel = context.WithCancel(context.Background())
	f.watcher.Init(&f.mu)
	f.withLock(func() {
		for i := range items {
			f.watcher.Add(&items[i], f)
			f.watcher.Add(&items[i], f)
		}
	})
	return f, items
}

func (f *fixture) withLock(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fixture) assertCounts(t *testing.T, registered, handled int32) {
	t.Helper()
	synctest.Wait()
	if r, h := f.source.registeredCount.Load(), f.handledCount.Load(); r != registered || h != handled {
		t.Errorf("%d functions are registered and %d items handled, expected %d and %d", r, h, registered, handled)
	}
}

func TestAfterFuncCountForItemsOfOneContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, items := newFixture(3 * batchSize)
		f.assertCounts(t, 0, 0)
		synctest.Sleep(Delay)
		f.assertCounts(t, 1, 0)
		f.withLock(func() { f.watcher.Remove(&items[7]) })
		f.cancel()
		f.assertCounts(t, 0, 3*batchSize-1)
	})
}

func TestWatchAfterRemovalOfLastItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, items := newFixture(1)
		f.withLock(func() { f.watcher.WatchNow(&items[0]) })
		f.assertCounts(t, 1, 0)
		f.withLock(func() { f.watcher.Remove(&items[0]) })
		f.cancel()
		f.assertCounts(t, 0, 0)
	})
}

func TestItemsAfterGoexitInHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := newFixture(3)
		f.onHandle = runtime.Goexit
		f.cancel()
		synctest.Sleep(Delay)
		f.assertCounts(t, 0, 3)
	})
}
