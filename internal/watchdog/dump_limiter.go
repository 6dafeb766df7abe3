package watchdog

import (
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/internal/stacks"
)

// dumpIntervalFactor is the time from one dump to the next, as a multiple of its duration.
const dumpIntervalFactor = 200

// A DumpLimiter keeps the dumps of all goroutines, which stop the process, below 1% of the
// time. The zero value is ready for concurrent use.
type DumpLimiter struct {
	mu          sync.Mutex
	nextAllowed time.Time
}

// dump is stacks.Dump, but returns nil if the last dump was too recent.
func (l *DumpLimiter) dump(tags []*stacks.Tag) map[*stacks.Tag][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := time.Now()
	if start.Before(l.nextAllowed) {
		return nil
	}
	found := stacks.Dump(tags)
	l.nextAllowed = start.Add(dumpIntervalFactor * time.Since(start))
	return found
}
