package contextexec

import (
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/list"
)

// An indexAllocator gives out each index below end once.
//
// A task may reserve a range, and take from that without the lock. But the range is not its own:
// any task that takes one index at a time takes from the reserved ranges first. So a range whose
// task has ended, or has met a slow input, delays nothing.
type indexAllocator struct {
	mu        sync.Mutex
	next, end int
	ranges    list.List[*indexRange] // oldest first; some may be empty
}

type indexRange struct {
	next        atomic.Int64
	end         int  // only its task changes it, and under the lock
	isAbandoned bool // its task has finished
	node        list.Node[*indexRange]
}

func (r *indexRange) remaining() int { return max(r.end-int(r.next.Load()), 0) }

func (r *indexRange) take() (int, bool) {
	index := int(r.next.Add(1)) - 1
	return index, index < r.end
}

// take returns an index. If count is more than one, it may reserve more in r, which is empty:
// those of a range that was abandoned, or else count-1 new ones.
func (a *indexAllocator) take(r *indexRange, count int) (index int, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for other := range a.ranges.All {
		switch {
		case other.remaining() == 0:
			a.ranges.Remove(&other.node)
		case count > 1 && other.isAbandoned:
			a.ranges.Remove(&other.node)
			return a.reserve(r, int(other.next.Load()), other.end), true
		case count == 1 || a.next == a.end:
			if index, ok := other.take(); ok {
				return index, true
			}
		}
	}
	if a.next == a.end {
		return 0, false
	}
	index, a.next = a.next, min(a.next+count, a.end)
	return a.reserve(r, index, a.next), true
}

// reserve returns first, and puts the indexes between that and end in r.
func (a *indexAllocator) reserve(r *indexRange, first, end int) int {
	if end > first+1 {
		r.end = end
		r.next.Store(int64(first + 1))
		a.ranges.PushBack(&r.node, r)
	}
	return first
}

func (a *indexAllocator) abandon(r *indexRange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.isAbandoned = true
}

func (a *indexAllocator) remaining() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	count := a.end - a.next
	for r := range a.ranges.All {
		count += r.remaining()
	}
	return count
}
