// Package freelist recycles objects that are used under a lock. It is cheaper there than a
// sync.Pool, which needs no lock.
package freelist

// capacity bounds the memory that a List keeps after a burst.
const capacity = 256

// A List is empty when zero. It is not safe for concurrent use.
type List[T any] struct{ items []*T }

// Get returns an object that was given to Put, unchanged, or else a new one.
func (l *List[T]) Get() *T {
	last := len(l.items) - 1
	if last < 0 {
		return new(T)
	}
	item := l.items[last]
	l.items[last] = nil
	l.items = l.items[:last]
	return item
}

// Put keeps item for a later Get, unless the list is full.
func (l *List[T]) Put(item *T) {
	if len(l.items) < capacity {
		l.items = append(l.items, item)
	}
}
