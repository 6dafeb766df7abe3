package scheduler

import (
	"slices"
	"time"

	"github.com/ctxpool/ctxpool/internal/freelist"
	"github.com/ctxpool/ctxpool/internal/list"
)

// A Scheduler is a tree of partitions, and the waits of the tasks that run in them.
type Scheduler struct {
	Root     Partition
	isPaused bool

	waits          list.List[*Wait] // of suspended tasks, oldest first
	waitCount      int
	suspendedCount int
	lastSequence   uint64 // of a wait

	inheritance
	freeFlows freelist.List[flow]
}

// An Execution is a started task. The caller allocates it, and may reuse it after Finish.
type Execution struct {
	Owner any // for the caller

	partition *Partition // nil unless it is started
	job       *Job
	permits   []permit // one for each partition from the root to its own, indexed by depth
	hasLinks  bool     // permits may have a field that is not zero

	waits           list.List[*Wait]
	keepsRootPermit bool  // while it is suspended, its permit of the root is not inheritable
	oldestWait      *Wait // awaits it as the oldest task of its queue

	upwardMark, downwardMark uint64 // the traversals that last visited it
	inJob, inDonors          list.Node[*Execution]
}

// Partition returns the partition of x, or nil if x is not started.
func (x *Execution) Partition() *Partition { return x.partition }

// RootDonor returns the task from which x has inherited its permit of the root, or nil.
func (x *Execution) RootDonor() *Execution { return x.permits[0].donor }

// OldestWait returns the wait that awaits x as the oldest task of its queue, or nil.
func (x *Execution) OldestWait() *Wait { return x.oldestWait }

// Waits yields the waits by which x is suspended. The loop may end them.
func (x *Execution) Waits(yield func(*Wait) bool) { x.waits.All(yield) }

// IsSuspended reports whether x has a wait.
func (x *Execution) IsSuspended() bool { return !x.waits.IsEmpty() }

// Init gives the root limit permits.
func (s *Scheduler) Init(limit int) {
	s.Root.Init(nil, limit, 1, false)
	s.Root.ensureWaitState()
}

// SetPaused says whether only awaited tasks may start.
func (s *Scheduler) SetPaused(isPaused bool) {
	wasPaused := s.isPaused
	s.isPaused = isPaused
	if isPaused && !wasPaused {
		s.active.All(s.retryCandidate)
	}
}

// IsPaused returns what SetPaused was last given.
func (s *Scheduler) IsPaused() bool { return s.isPaused }

// WorkerDemand returns how many calls of StartNext may succeed. If it is zero, none does.
func (s *Scheduler) WorkerDemand() int {
	demand := s.Root.startableCount
	if s.isPaused {
		demand = 0
	}
	if demand == 0 && s.Root.hasFreePermit() && !s.Root.waitState.parked.IsEmpty() {
		return 1
	}
	return demand
}

// HasCompetition reports whether a partition other than the root has a task. If not, run
// time does not affect the order.
func (s *Scheduler) HasCompetition() bool {
	root := &s.Root
	return root.queuedCount > root.directCount || root.share.startedCount > root.directShare.startedCount
}

// RunningCount returns the number of started tasks that are not suspended.
func (s *Scheduler) RunningCount() int { return s.Root.share.startedCount - s.suspendedCount }

// HasNesting reports whether a task is suspended or a permit of the root is inherited.
func (s *Scheduler) HasNesting() bool {
	return s.waitCount > 0 || s.Root.share.startedCount > s.Root.heldCount
}

// StartNext starts a task as x on a free permit of the root, and returns the entry that it
// came from, or nil. It takes the next in fair order, unless an awaited task can start only
// by inheriting other permits, or the scheduler is paused. If that task can inherit a permit of
// the root, it is left to StartAwaited.
func (s *Scheduler) StartNext(x *Execution) *Entry {
	root := &s.Root
	if !s.active.IsEmpty() && root.hasFreePermit() {
		if e := s.startAheadOfFairOrder(x); e != nil {
			return e
		}
	}
	if s.isPaused || root.startableCount == 0 {
		return nil
	}
	e := root.selectEntry()
	if !s.freed.IsEmpty() && s.deferToDonor(e) {
		return nil
	}
	s.start(x, e, nil)
	return e
}

// Occupy gives x a permit of the root, even if none is free. It is for code that blocks a
// worker without being a task.
func (s *Scheduler) Occupy(x *Execution) {
	s.Root.directShare.startedCount++
	s.Root.updateDirectShare()
	s.acquirePermits(x, &s.Root, nil)
}

// start is where every task starts. donors is indexed by depth, and may be shorter than the path.
func (s *Scheduler) start(x *Execution, e *Entry, donors []*Execution) {
	p := e.partition
	if e.flow != nil {
		x.job = e.flow.job
		x.job.started.PushBack(&x.inJob, x)
	}
	if owner := p.queueOwner; s.waitCount > 0 && owner.waitState != nil && owner.queue.First().Value == e {
		s.bindOldestWait(owner, x)
	}
	p.queueOwner.directShare.startedCount++
	s.takeTask(e)
	s.acquirePermits(x, p, donors)
}

func (s *Scheduler) acquirePermits(x *Execution, leaf *Partition, donors []*Execution) {
	x.partition = leaf
	if len(x.permits) != leaf.depth+1 {
		x.permits = slices.Grow(x.permits[:0], leaf.depth+1)[:leaf.depth+1]
	}
	if leaf.IsOrdered() {
		leaf.queueOwner.holder = x
	}
	for p := leaf; p != nil; p = p.parent {
		p.share.startedCount++
		if p.depth < len(donors) && donors[p.depth] != nil {
			s.inheritPermit(p, donors[p.depth], x)
		} else {
			p.heldCount++
		}
	}
	s.updatePath(leaf)
}

// Finish is where every task finishes. It releases the permits of x, which must have no wait,
// and charges its partitions for runTime.
func (s *Scheduler) Finish(x *Execution, runTime time.Duration) {
	if x.job != nil {
		x.job.started.Remove(&x.inJob)
		x.job = nil
	}
	if x.oldestWait != nil {
		x.oldestWait.oldest, x.oldestWait = nil, nil
	}
	leaf, owner := x.partition, x.partition.queueOwner
	if runTime > 0 {
		owner.charge(&owner.directShare, runTime)
		for p := owner; p.parent != nil; p = p.parent {
			p.parent.charge(&p.share, runTime)
		}
	}
	if owner.isOrdered {
		owner.holder = nil
	}
	owner.directShare.startedCount--
	owner.updateDirectShare()
	for p := leaf; p != nil; p = p.parent {
		p.share.startedCount--
		if !x.hasLinks || !s.passPermit(p, x) {
			p.heldCount--
		}
	}
	if x.hasLinks {
		s.donors.Remove(&x.inDonors)
	}
	x.partition, x.hasLinks = nil, false
	s.updatePath(leaf)
}
