package snapshot

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync/atomic"
)

// classifyChain takes time for each layer, and a loop that submits many tasks would
// repeat it on one context. A plain chain never changes, so cache holds the snapshots
// of those that are taken often, by the address of the top layer.
//
// A cached chain is kept alive, so that no other can have its address, but only until
// the next garbage collection. It is not held by a weak pointer: reading one writes to
// a counter that the whole process shares, and costs a quarter of an empty task.
var cache [1 << cacheIndexBits]cacheSlot

const (
	cacheIndexBits = 8

	// One offer in samplingInterval is sampled, and a chain is cached when it has been sampled
	// twice. So most contexts, which are submitted only a few times, never are.
	samplingInterval = 64
)

type cacheSlot struct {
	lastSampled atomic.Uintptr // an address
	entry       atomic.Pointer[cacheEntry]
}

type cacheEntry struct {
	address uintptr
	Snapshot
}

func findCacheSlot(address uintptr) *cacheSlot {
	const multiplier = 0x9e3779b97f4a7c15 // Fibonacci hashing
	return &cache[uint64(address)*multiplier>>(64-cacheIndexBits)]
}

// lookUpCache returns the cached snapshot of the chain that begins at top, or nil.
func lookUpCache(top reflect.Value) *Snapshot {
	if top.Kind() != reflect.Pointer {
		return nil
	}
	address := top.Pointer()
	if entry := findCacheSlot(address).entry.Load(); entry != nil && entry.address == address {
		return &entry.Snapshot
	}
	return nil
}

// offerToCache sometimes records that s is the snapshot of the plain chain that begins at address.
func offerToCache(address uintptr, s Snapshot) {
	if rand.Uint32()%samplingInterval != 0 {
		return
	}
	slot := findCacheSlot(address)
	if slot.lastSampled.Swap(address) == address {
		slot.entry.Store(&cacheEntry{address, s})
		runtime.AddCleanup(new(*cacheSlot), (*cacheSlot).evictEntry, slot) // on an object that is garbage at once
	}
}

func (s *cacheSlot) evictEntry() { s.entry.Store(nil) }
