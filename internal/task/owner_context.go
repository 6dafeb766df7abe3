package task

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// An ownerContext is the context of one task that runs as the factory's owner. It differs
// from its thread's only in that it loses the runner's identity when the task returns.
type ownerContext struct{ *ownerContextSlab }

// An ownerContextSlab is the contexts for consecutive epochs of a runner, which cost one
// allocation together.
type ownerContextSlab struct {
	runner     *Runner
	thread     *threadContext
	firstEpoch uint64
	contexts   []ownerContext
}

const maxSlabSize = 511

// contextFor returns the context for an epoch, or nil if that is not in s.
func (s *ownerContextSlab) contextFor(epoch uint64) *ownerContext {
	if s == nil || epoch-s.firstEpoch >= uint64(len(s.contexts)) {
		return nil
	}
	return &s.contexts[epoch-s.firstEpoch]
}

// allocateSlab returns the context for the current epoch.
func (r *Runner) allocateSlab() *ownerContext {
	size := 1
	if r.slab != nil {
		size = min(4*len(r.slab.contexts), maxSlabSize)
	}
	s := &ownerContextSlab{r, r.thread.Load(), r.epoch.Load(), make([]ownerContext, size)}
	for i := range s.contexts {
		s.contexts[i].ownerContextSlab = s
	}
	r.slab = s
	return &s.contexts[0]
}

func (c *ownerContext) Runner() *Runner {
	if c.contextFor(c.runner.epoch.Load()) != c {
		return nil
	}
	return c.runner
}

func (c *ownerContext) Snapshot() *snapshot.Snapshot { return &c.thread.values }
func (c *ownerContext) Deadline() (time.Time, bool)  { return c.thread.ctx.Deadline() }
func (c *ownerContext) Done() <-chan struct{}        { return c.thread.ctx.Done() }
func (c *ownerContext) Err() error                   { return c.thread.ctx.Err() }
func (*ownerContext) String() string                 { return "ctxpool.task" }

func (c *ownerContext) Value(key any) any {
	switch key.(type) {
	case identityKey:
		return c
	case *LocalKey:
		if c.Runner() == nil {
			return nil
		}
		return c.thread.ctx.Value(key)
	}
	if key == cancelKey {
		return c.thread.ctx.Value(key)
	}
	return c.thread.values.Value(key)
}
