// Package cancelwatch notices when the context of queued work ends.
//
// Most work starts long before its context ends, and context.AfterFunc costs more than a
// short task does. So an item is only listed at first. The items that are still listed a
// little later get one AfterFunc for each distinct context.
package cancelwatch

import (
	"runtime"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/shrinkmap"
)

const (
	// Delay is the longest that an item is listed without being watched.
	Delay     = 15 * time.Millisecond
	batchSize = 1024 // items for each hold of the lock
)

// A Source is the end of a context.
type Source interface {
	Done() <-chan struct{}
	AfterFunc(f func()) (stop func() bool)
}

// A Target is work that depends on a context.
type Target interface {
	Source() Source
	// HandleCancellation is called without the lock, after the context has ended.
	HandleCancellation()
}

// An Item is the position of a Target in a Watcher. The zero Item is in none.
type Item struct {
	bucket *bucket
	node   list.Node[*Item]
	target Target
}

// A bucket is the items that have the same context.
type bucket struct {
	items list.List[*Item]
	done  <-chan struct{} // nil for the items that are not watched yet
	stop  func() bool
}

// A Watcher is guarded by a lock, which all its methods but Init need.
type Watcher struct {
	lock      sync.Locker
	unwatched bucket
	buckets   shrinkmap.Map[<-chan struct{}, *bucket]
	timer     locktimer.Timer
}

// Init prepares w.
func (w *Watcher) Init(lock sync.Locker) {
	w.lock = lock
	w.timer.Init(lock, w.watchListedItems)
}

// Add has target, whose context can end, watched within Delay. It does nothing if item is listed.
func (w *Watcher) Add(item *Item, target Target) {
	if item.bucket == nil {
		item.target = target
		w.unwatched.add(item)
		w.timer.Arm(Delay)
	}
}

func (b *bucket) add(item *Item) {
	item.bucket = b
	b.items.PushBack(&item.node, item)
}

// WatchNow ends the delay of item, if it is listed.
func (w *Watcher) WatchNow(item *Item) {
	if item.bucket != &w.unwatched {
		return
	}
	w.Remove(item)
	source := item.target.Source()
	done := source.Done()
	b := w.buckets.Get(done)
	if b == nil {
		b = &bucket{done: done}
		b.stop = source.AfterFunc(func() { w.notify(b) })
		w.buckets.Set(done, b)
	}
	b.add(item)
}

// Remove takes item out, if it is listed.
func (w *Watcher) Remove(item *Item) {
	b := item.bucket
	if b == nil {
		return
	}
	item.bucket = nil
	b.items.Remove(&item.node)
	if b.done != nil && b.items.IsEmpty() {
		b.stop()
		w.buckets.Delete(b.done)
	}
}

// Stop stops the timer of w.
func (w *Watcher) Stop() { w.timer.Stop() }

func (w *Watcher) watchListedItems() {
	for count := 1; !w.unwatched.items.IsEmpty(); count++ {
		w.WatchNow(w.unwatched.items.First().Value)
		if count%batchSize == 0 {
			w.lock.Unlock()
			runtime.Gosched()
			w.lock.Lock()
		}
	}
}

// notify handles the targets of b, whose context has ended, one at a time.
func (w *Watcher) notify(b *bucket) {
	isComplete := false
	defer func() {
		if !isComplete { // a target called runtime.Goexit
			go w.notify(b)
		}
	}()
	for target := w.takeTarget(b); target != nil; target = w.takeTarget(b) {
		target.HandleCancellation()
	}
	isComplete = true
}

func (w *Watcher) takeTarget(b *bucket) Target {
	w.lock.Lock()
	defer w.lock.Unlock()
	if b.items.IsEmpty() {
		return nil
	}
	item := b.items.First().Value
	w.Remove(item)
	return item.target
}
