package scheduler

import (
	"cmp"
	"slices"

	"github.com/ctxpool/ctxpool/internal/list"
)

// inheritance is the worklists of StartAwaited. When they are empty, no awaited task can start
// on an inherited permit of the root.
type inheritance struct {
	pending list.List[*candidate] // have not been tried since something changed
	donors  list.List[*Execution] // have had a permit returned by an heir
	freed   list.List[*Partition] // have both a free permit and a parked candidate

	active                   list.List[*candidate]
	rootParkedCount          int // candidates, whether or not they are in the root's list
	upwardMark, downwardMark uint64
	selectedDonors           []*Execution // a buffer for tryStart
}

// A rootPermitSource says where an awaited task gets its permit of the root.
type rootPermitSource bool

const (
	inheritRootPermit rootPermitSource = true
	takeRootPermit    rootPermitSource = false // the root has a free one, and the task a worker
)

// HasAwaitedWork reports whether StartAwaited has anything to try.
func (s *Scheduler) HasAwaitedWork() bool {
	return !s.pending.IsEmpty() || !s.donors.IsEmpty() || !s.freed.IsEmpty()
}

// StartAwaited starts an awaited task as x, on an inherited permit of the root, and returns
// the entry that it came from, or nil. If isWorkerAvailable is set and the root has a free
// permit, the permits that partitions have freed are left to StartNext and its fair order.
func (s *Scheduler) StartAwaited(x *Execution, isWorkerAvailable bool) (e *Entry) {
	prefersFairOrder := isWorkerAvailable && !s.isPaused && s.Root.startableCount > 0
	for e == nil {
		switch {
		case !s.pending.IsEmpty():
			e = s.tryStart(s.pending.First().Value, x, inheritRootPermit)
		case !s.freed.IsEmpty() && !prefersFairOrder:
			e = s.tryStart(s.freed.First().Value.waitState.parked.First().Value, x, inheritRootPermit)
		case !s.donors.IsEmpty():
			e = s.offerReturnedPermits(s.donors.First().Value, x, inheritRootPermit)
			if e == nil {
				s.forgetReturnedPermits(s.donors.First().Value)
			}
		default:
			return nil
		}
	}
	return e
}

// startAheadOfFairOrder starts as x, on a free permit of the root, an awaited task that fair
// order would start late or never: one that inherits other permits, or any during a pause.
func (s *Scheduler) startAheadOfFairOrder(x *Execution) (e *Entry) {
	if !s.donors.IsEmpty() && !s.donors.First().Value.permits[0].isReturned {
		e = s.offerReturnedPermits(s.donors.First().Value, x, takeRootPermit)
	}
	for parked := &s.Root.waitState.parked; e == nil && !parked.IsEmpty(); {
		e = s.tryStart(parked.First().Value, x, takeRootPermit)
	}
	return e
}

// deferToDonor makes StartAwaited start e, which is next in fair order, if a task that awaits it
// has an inheritable permit of the root. Otherwise the two would hold two permits for one request.
func (s *Scheduler) deferToDonor(e *Entry) (isDeferred bool) {
	var c *candidate
	if owner := e.partition.queueOwner; owner.isOrdered && owner.waitState != nil {
		c = &owner.waitState.candidate
	} else if e.flow != nil {
		c = &e.flow.candidate
	}
	return c != nil && c.isActive && s.findDonor(c, &s.Root) != nil && s.retryCandidate(c)
}

// offerReturnedPermits starts as x a task that donor awaits, and that lacked a permit which has
// been returned to donor.
func (s *Scheduler) offerReturnedPermits(donor, x *Execution, source rootPermitSource) (e *Entry) {
	if !s.mayNeedReturnedPermit(donor) {
		return nil
	}
	s.downwardMark++
	s.visitCandidatesOfTask(donor, func(c *candidate) bool {
		if c = donor.matchReturnedPermit(c); c != nil {
			e = s.tryStart(c, x, source)
		}
		return e == nil
	})
	return e
}

// mayNeedReturnedPermit reports whether any candidate is parked where a permit that has been
// returned to donor could let it start. If not, those of donor need not be visited.
func (s *Scheduler) mayNeedReturnedPermit(donor *Execution) bool {
	for p := donor.partition; p != nil; p = p.parent {
		if donor.permits[p.depth].isReturned && (s.rootParkedCount > 0 || !p.waitState.parked.IsEmpty()) {
			return true
		}
	}
	return false
}

func (s *Scheduler) forgetReturnedPermits(donor *Execution) {
	for depth := range donor.permits {
		donor.permits[depth].isReturned = false
	}
	s.donors.Remove(&donor.inDonors)
}

// matchReturnedPermit returns c or its bundle, if a permit that has been returned to x may let
// that start. Otherwise it returns nil.
func (x *Execution) matchReturnedPermit(c *candidate) *candidate {
	for p := x.partition; p != nil && c.parkedAt != nil; p = p.parent {
		if !x.permits[p.depth].isReturned || !p.Contains(c.partition) {
			continue
		}
		parked := cmp.Or(c.bundle, c)
		// At the root, any inherited permit entitles it to a worker.
		if parked.parkedAt == p || parked.parkedAt != nil && parked.parkedAt.parent == nil {
			return parked
		}
	}
	return nil
}

// tryStart starts the next task of c as x, or else parks c.
func (s *Scheduler) tryStart(c *candidate, x *Execution, source rootPermitSource) *Entry {
	root := &s.Root
	donors := slices.Grow(s.selectedDonors[:0], c.partition.depth+1)[:c.partition.depth+1]
	s.selectedDonors = donors
	defer clear(donors)
	mayOvertake := s.isPaused || c.isBundle() // a member may have a donor further in
	for p := c.partition; p != root; p = p.parent {
		donors[p.depth] = s.findDonor(c, p)
		if donors[p.depth] != nil {
			mayOvertake = true
		} else if !p.hasFreePermit() {
			s.park(c, p)
			return nil
		}
	}
	if source == inheritRootPermit {
		donors[0] = s.findDonor(c, root)
	}
	switch {
	case donors[0] == nil && !mayOvertake:
		s.moveCandidate(c, root, nil)
	case donors[0] == nil && source == inheritRootPermit:
		s.park(c, root)
	case c.isBundle():
		return s.tryStartMembers(c, x, source)
	default:
		return s.startCandidate(c, x, donors)
	}
	return nil
}

// tryStartMembers is for a bundle that has a permit of its partition and of each ancestor.
func (s *Scheduler) tryStartMembers(bundle *candidate, x *Execution, source rootPermitSource) (e *Entry) {
	clear(s.selectedDonors)
	s.moveCandidate(bundle, nil, &s.pending)
	for e == nil && bundle.isBundle() {
		e = s.tryStart(bundle.members.First().Value, x, source)
	}
	return e
}

func (s *Scheduler) startCandidate(c *candidate, x *Execution, donors []*Execution) *Entry {
	var e *Entry
	switch {
	case c.flow != nil:
		e = c.flow.entries.First().Value
	case c.wait != nil:
		e = c.partition.queue.First().Value
		c.partition.waitState.oldestWaits.MoveToFront(&c.wait.inTarget)
	default:
		e = c.partition.selectEntry()
	}
	s.retryCandidate(c) // another donor may have a permit for its next task
	s.start(x, e, donors)
	return e
}
