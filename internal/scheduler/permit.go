package scheduler

import "github.com/ctxpool/ctxpool/internal/list"

// A permit links the tasks that share one unit of a partition's limit. Only the last of them,
// which has no heir, is expected to be running. The unit is free when all have finished.
type permit struct {
	donor, heir   *Execution
	isInheritable bool // its task is suspended, has no heir, and may pass it on
	isReturned    bool // an heir has returned it, and it has not been offered since
	inSuspended   list.Node[*Execution]
}

// updateSuspension is called when x has been suspended or resumed.
func (s *Scheduler) updateSuspension(x *Execution) {
	x.hasLinks = true
	for p := x.partition; p != nil; p = p.parent {
		p.ensureWaitState().suspended.SetMembership(&x.permits[p.depth].inSuspended, x, x.IsSuspended())
		x.updateInheritability(p)
	}
}

// canDonate reports whether x, while it is suspended, passes on its permit of p.
func (x *Execution) canDonate(p *Partition) bool {
	return !p.isOrdered && (p.parent != nil || !x.keepsRootPermit)
}

func (x *Execution) updateInheritability(p *Partition) {
	link := &x.permits[p.depth]
	isInheritable := x.IsSuspended() && link.heir == nil && x.canDonate(p)
	if isInheritable && !link.isInheritable {
		p.waitState.inheritableCount++
	} else if !isInheritable && link.isInheritable {
		p.waitState.inheritableCount--
	}
	link.isInheritable, link.isReturned = isInheritable, isInheritable && link.isReturned
}

func (s *Scheduler) inheritPermit(p *Partition, donor, heir *Execution) {
	heir.permits[p.depth].donor, heir.hasLinks = donor, true
	donor.permits[p.depth].heir = heir
	donor.updateInheritability(p)
}

// passPermit unlinks x from its permit of p. It reports whether another task still holds that.
func (s *Scheduler) passPermit(p *Partition, x *Execution) bool {
	donor, heir := x.permits[p.depth].donor, x.permits[p.depth].heir
	x.permits[p.depth] = permit{}
	if heir != nil {
		heir.permits[p.depth].donor = donor
	}
	if donor != nil {
		link := &donor.permits[p.depth]
		link.heir = heir
		donor.updateInheritability(p)
		if link.isInheritable {
			link.isReturned = true
			s.donors.PushBack(&donor.inDonors, donor)
		}
	}
	return donor != nil || heir != nil
}

// findDonor returns a task that awaits c, directly or through other waits, and whose permit
// of p is inheritable. It prefers a task to those that await it.
func (s *Scheduler) findDonor(c *candidate, p *Partition) (donor *Execution) {
	if p.waitState == nil || p.waitState.inheritableCount == 0 {
		return nil
	}
	s.upwardMark++
	for x := range c.awaiters {
		if donor = s.findDonorFrom(x, p); donor != nil {
			break
		}
	}
	return donor
}

func (s *Scheduler) findDonorFrom(x *Execution, p *Partition) (donor *Execution) {
	if x.upwardMark == s.upwardMark {
		return nil
	}
	x.upwardMark = s.upwardMark
	if p.Contains(x.partition) && x.permits[p.depth].isInheritable {
		return x
	}
	for awaiter := range x.awaiters {
		if donor = s.findDonorFrom(awaiter, p); donor != nil {
			break
		}
	}
	return donor
}
