package scheduler

import "github.com/ctxpool/ctxpool/internal/list"

// A candidate is a source of awaited, queued tasks. It is a flow, the oldest task of a queue,
// a whole partition, or a bundle of other candidates. While it is active it is either pending,
// or parked at a partition whose permit it lacks. One that only lacks a worker, and would inherit
// nothing, is parked at the root but is in no list: fair order starts it.
//
// A task may await thousands of candidates that lack now one permit and now another. So those
// that have the same awaiter and are parked at the same partition move together, as a bundle.
type candidate struct {
	partition *Partition // its tasks are in this subtree
	flow      *flow
	wait      *Wait                 // for the oldest task
	members   list.List[*candidate] // of a bundle

	isActive bool // a bundle never is; its members are
	parkedAt *Partition
	bundle   *candidate             // that it is a member of
	list     *list.List[*candidate] // pending, the parked list of parkedAt, the members of bundle, or nil

	node, inActive list.Node[*candidate]
}

// partitionWaitState is the part of a partition that only waits use.
type partitionWaitState struct {
	suspended        list.List[*Execution] // in the subtree
	inheritableCount int                   // permits

	parked  list.List[*candidate] // can use a free permit of this partition
	inFreed list.Node[*Partition]

	waits        list.List[*Wait] // for any of its tasks
	oldestWaits  list.List[*Wait] // for its oldest task, which has not started
	awaitedFlows list.List[*flow] // in the queue of an ordered partition
	candidate    candidate        // for waits, and in an ordered partition for all its awaiters
}

func (p *Partition) ensureWaitState() *partitionWaitState {
	if p.waitState == nil {
		p.waitState = &partitionWaitState{candidate: candidate{partition: p}}
	}
	return p.waitState
}

// updateWaitState is called when the permits, the demand or the awaiters of p have changed.
func (s *Scheduler) updateWaitState(p *Partition) {
	if p.parent == nil { // only a worker takes a free permit of the root, and nothing awaits it
		return
	}
	state := p.waitState
	isAwaited := !state.waits.IsEmpty() || !state.awaitedFlows.IsEmpty() || p.isOrdered && !state.oldestWaits.IsEmpty()
	s.setActive(&state.candidate, isAwaited && p.Demand() > 0)
	s.updateFreed(p)
}

func (s *Scheduler) updateFreed(p *Partition) {
	if p.parent != nil {
		s.freed.SetMembership(&p.waitState.inFreed, p, p.hasFreePermit() && !p.waitState.parked.IsEmpty())
	}
}

func (s *Scheduler) setActive(c *candidate, isActive bool) {
	if c.isActive == isActive {
		return
	}
	c.isActive = isActive
	s.active.SetMembership(&c.inActive, c, isActive)
	if isActive {
		s.moveCandidate(c, nil, &s.pending)
	} else {
		s.moveCandidate(c, nil, nil)
	}
}

func (s *Scheduler) moveCandidate(c *candidate, parkedAt *Partition, to *list.List[*candidate]) {
	if c.list != nil {
		c.list.Remove(&c.node)
	}
	if bundle := c.bundle; bundle != nil {
		c.bundle = nil
		if bundle.members.IsEmpty() {
			s.moveCandidate(bundle, nil, nil)
		}
	} else if c.parkedAt != nil {
		s.updateFreed(c.parkedAt)
	}
	if c.parkedAt == &s.Root {
		s.rootParkedCount--
	}
	if parkedAt == &s.Root {
		s.rootParkedCount++
	}
	c.parkedAt, c.list = parkedAt, to
	if to != nil {
		to.PushBack(&c.node, c)
	}
}

// park makes c wait for a permit of p. If the last candidate there has the same one awaiter,
// the two are bundled.
func (s *Scheduler) park(c *candidate, p *Partition) {
	parked := &p.ensureWaitState().parked
	if c.list == parked { // it keeps its position
		return
	}
	s.moveCandidate(c, nil, nil)
	awaiter := c.findSoleAwaiter()
	if p.parent == nil || parked.IsEmpty() || c.isBundle() || awaiter == nil || awaiter != parked.Last().Value.findSoleAwaiter() {
		s.moveCandidate(c, p, parked)
		return
	}
	bundle := parked.Last().Value
	if !bundle.isBundle() || bundle.partition != p {
		bundle = &candidate{partition: p}
		s.moveCandidate(bundle, p, parked)
	}
	s.moveCandidate(c, p, &bundle.members)
	c.bundle = bundle
}

func (c *candidate) isBundle() bool { return !c.members.IsEmpty() }

// findSoleAwaiter returns the task that awaits c directly, or nil if there are several.
func (c *candidate) findSoleAwaiter() (sole *Execution) {
	for x := range c.awaiters {
		if sole != nil {
			return nil
		}
		sole = x
	}
	return sole
}

// retryCandidate is a visitor that makes StartAwaited try c.
func (s *Scheduler) retryCandidate(c *candidate) bool {
	if c.isActive && c.list != &s.pending {
		s.moveCandidate(c, nil, &s.pending)
	}
	return true
}

// retryCandidatesOf is called when w has connected new donors to what it awaits.
func (s *Scheduler) retryCandidatesOf(w *Wait) {
	if !s.active.IsEmpty() {
		s.downwardMark++
		s.visitCandidatesOfWait(w, s.retryCandidate)
	}
}

func (s *Scheduler) retryCandidatesIn(p *Partition) {
	s.downwardMark++
	s.visitCandidatesOfPartition(p, s.retryCandidate)
}
