package scheduler

import (
	"math"

	"github.com/ctxpool/ctxpool/internal/list"
)

// Unlimited is the limit of a partition that only competes for its fair share.
const Unlimited = math.MaxInt32

// A Partition is a queue with a concurrency limit. A task counts against the limit of its
// own partition, and against that of every ancestor.
type Partition struct {
	Owner any // for the caller

	parent *Partition
	// queueOwner has the queue that holds this partition's tasks. It is the outermost
	// ordered partition from the root down to this one, or else this one.
	queueOwner *Partition
	depth      int
	limit      int
	isOrdered  bool // its one permit is never inherited, and nothing overtakes in its queue

	heldCount      int // permits in use; above limit only after the limit was lowered
	queuedCount    int // tasks in this subtree
	directCount    int // tasks that queue stands for
	childDemand    int // sum of the children's startableCount
	startableCount int // min(free permits, Demand)
	queue          list.List[*Entry]
	holder         *Execution // of an ordered partition's permit

	fairQueue
	waitState *partitionWaitState // nil until a wait involves the partition
}

// Init makes p an empty child of parent. p must be new, or have no task and no wait.
func (p *Partition) Init(parent *Partition, limit, weight int, isOrdered bool) {
	p.parent, p.queueOwner, p.limit, p.isOrdered = parent, p, limit, isOrdered
	p.initShares(weight)
	if parent == nil {
		return
	}
	p.depth = parent.depth + 1
	if parent.queueOwner.isOrdered {
		p.queueOwner = parent.queueOwner
	}
}

// Parent returns nil for the root.
func (p *Partition) Parent() *Partition { return p.parent }

// Depth returns the number of ancestors of p.
func (p *Partition) Depth() int { return p.depth }

// Limit returns the number of permits of p.
func (p *Partition) Limit() int { return p.limit }

// Weight returns the share of p, relative to those of its siblings.
func (p *Partition) Weight() int { return p.share.weight }

// IsOrdered reports whether p is an ordered partition, or is inside one.
func (p *Partition) IsOrdered() bool { return p.queueOwner.isOrdered }

// HeldCount returns the number of permits in use. A donor and its heir count once.
func (p *Partition) HeldCount() int { return p.heldCount }

// FreeCount returns the number of free permits.
func (p *Partition) FreeCount() int { return max(p.limit-p.heldCount, 0) }

// StartedCount returns the number of started tasks in the subtree, suspended ones included.
func (p *Partition) StartedCount() int { return p.share.startedCount }

// QueuedCount returns the number of queued tasks in the subtree.
func (p *Partition) QueuedCount() int { return p.queuedCount }

// QueueLength returns the number of tasks that [Partition.Entries] stands for.
func (p *Partition) QueueLength() int { return p.directCount }

// Demand returns how many queued tasks of the subtree need no permit but those of p and its
// ancestors.
func (p *Partition) Demand() int { return p.directCount + p.childDemand }

// StartableCount returns how many queued tasks of the subtree need no permit but those of
// the ancestors of p.
func (p *Partition) StartableCount() int { return p.startableCount }

// IsIdle reports whether the subtree has no queued or started task.
func (p *Partition) IsIdle() bool { return p.queuedCount+p.share.startedCount == 0 }

// Concurrency returns the lowest limit from p up to the root.
func (p *Partition) Concurrency() int {
	lowest := p.limit
	for p = p.parent; p != nil; p = p.parent {
		lowest = min(lowest, p.limit)
	}
	return lowest
}

// Contains reports whether other is p or a descendant of p.
func (p *Partition) Contains(other *Partition) bool {
	for other.depth > p.depth {
		other = other.parent
	}
	return other == p
}

func (p *Partition) hasFreePermit() bool { return p.heldCount < p.limit }

// SetLimit changes the limit of p. Started tasks keep their permits.
func (s *Scheduler) SetLimit(p *Partition, limit int) {
	p.limit = limit
	s.updatePath(p)
}

// SetWeight changes the weight of p, which is not the root.
func (s *Scheduler) SetWeight(p *Partition, weight int) { p.parent.setChildWeight(p, weight) }

// updatePath recomputes all that is derived from the counts of p and of its ancestors.
func (s *Scheduler) updatePath(p *Partition) {
	for ; ; p = p.parent {
		previous := p.startableCount
		p.startableCount = min(p.FreeCount(), p.Demand())
		if p.parent == nil {
			return
		}
		p.parent.childDemand += p.startableCount - previous
		p.parent.updateChild(p)
		if p.waitState != nil {
			s.updateWaitState(p)
		}
	}
}
