package partitions

import (
	"slices"
	"sync"
	"weak"
)

// A Registry lists levels whether or not they have tasks, and keeps none of them alive. The
// zero Registry is empty. It is safe for concurrent use.
type Registry struct {
	mu          sync.Mutex
	levels      []weak.Pointer[Level] // oldest first
	pruneLength int                   // the length of levels at which Add prunes it
}

// Add adds l, in amortized constant time.
func (r *Registry) Add(l *Level) {
	reference := weak.Make(l)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.levels) >= r.pruneLength {
		r.pruneLocked()
	}
	r.levels = append(r.levels, reference)
}

// pruneLocked removes the levels that have been garbage collected, and frees their storage.
func (r *Registry) pruneLocked() {
	r.levels = slices.Clone(slices.DeleteFunc(r.levels, func(l weak.Pointer[Level]) bool { return l.Value() == nil }))
	r.pruneLength = 2 * len(r.levels)
}

// List returns the oldest levels that have not been garbage collected, at most maxCount.
func (r *Registry) List(maxCount int) (levels []*Level) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reference := range r.levels {
		if len(levels) == maxCount {
			break
		}
		if l := reference.Value(); l != nil {
			levels = append(levels, l)
		}
	}
	return levels
}
