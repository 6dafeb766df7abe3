package leak

import (
	"fmt"
	"runtime"
)

// MeasureLiveHeap returns the live bytes. It collects twice, since a sync.Pool's contents
// survive once.
func MeasureLiveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// CheckHeap fails if the live heap grew by more than the runtime's own caches and the
// abandoned pools explain.
func (c *Checker) CheckHeap(before, after int64) error {
	if allowed := 1<<20 + c.AbandonedPools.Load()*4<<10; after-before > allowed {
		return fmt.Errorf("the live heap grew from %d to %d bytes, which is more than %d", before, after, allowed)
	}
	return nil
}
