package pooltest

import (
	"context"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
)

// A Gauge records the peak number of concurrent tasks.
type Gauge struct {
	mu        sync.Mutex
	now, peak int
}

// Add adds n to the current count, and returns the peak so far.
func (g *Gauge) Add(n int) (peak int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
	return g.peak
}

// Task returns a task that counts as running while it calls f.
func (g *Gauge) Task(f func()) factory.Task {
	return func(context.Context) error {
		g.Add(1)
		defer g.Add(-1)
		f()
		return nil
	}
}
