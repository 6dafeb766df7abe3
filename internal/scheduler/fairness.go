package scheduler

import "time"

// maxCredit bounds how far a partition that had running tasks but no startable one may lag
// its parent's virtual time.
const maxCredit = virtualTime(time.Second)

// virtualTime is run time in nanoseconds, divided by a weight.
type virtualTime float64

// A fairQueue is the state by which a partition chooses among its children and its direct
// tasks, and by which its parent chooses it.
type fairQueue struct {
	share       share // of the whole subtree, compared with those of its siblings
	directShare share // of the tasks in its own queue, compared with those of its children
	heapIndex   int   // in the parent's ready, or -1

	ready        readyHeap   // the children that have a startable task
	clock        virtualTime // the least usage of a child that becomes active
	activeWeight int         // sum of the weights of the active children
	lastSequence uint64
}

// A share is what one competitor has received.
type share struct {
	weight       int
	startedCount int
	rank         int // startedCount divided by weight
	usage        virtualTime
	sequence     uint64 // increases with the time at which it became ready
	isActive     bool   // it has a queued or started task
	isReady      bool   // it has a startable task
}

// updateRank rounds down. Otherwise a heavy partition could hold only one permit when its
// siblings outnumber the permits.
func (a *share) updateRank() {
	a.rank = a.startedCount
	if a.weight > 1 {
		a.rank /= a.weight
	}
}

// precedes is the fair order: fewest started tasks for the weight, then least run time for
// the weight, then first to become ready.
func (a *share) precedes(b *share) bool {
	if a.rank != b.rank {
		return a.rank < b.rank
	}
	if a.usage != b.usage {
		return a.usage < b.usage
	}
	return a.sequence < b.sequence
}

func (q *fairQueue) initShares(weight int) {
	*q = fairQueue{share: share{weight: weight}, directShare: share{weight: 1}, heapIndex: -1, ready: q.ready}
}

// setState records whether the competitor with the given share is active and ready.
func (q *fairQueue) setState(competitor *share, isActive, isReady bool) {
	if isActive && !competitor.isActive {
		q.activeWeight += competitor.weight
		competitor.usage = max(competitor.usage, q.clock) // idle time earns no credit
	} else if !isActive && competitor.isActive {
		q.activeWeight -= competitor.weight
	}
	if isReady && !competitor.isReady {
		q.lastSequence++
		competitor.sequence = q.lastSequence
		competitor.usage = max(competitor.usage, q.clock-maxCredit)
	}
	competitor.isActive, competitor.isReady = isActive, isReady
}

// updateDirectShare is called when the number of queued or started direct tasks has changed.
func (p *Partition) updateDirectShare() {
	p.directShare.rank = p.directShare.startedCount
	p.setState(&p.directShare, p.directCount+p.directShare.startedCount > 0, p.directCount > 0)
}

// updateChild is called when the counts or the share of child have changed.
func (q *fairQueue) updateChild(child *Partition) {
	isReady := child.startableCount > 0
	child.share.updateRank()
	q.setState(&child.share, !child.IsIdle(), isReady)
	switch isInHeap := child.heapIndex >= 0; {
	case isReady && !isInHeap:
		q.ready.push(child)
	case isReady && len(q.ready) > 1:
		q.ready.sift(child, child.heapIndex)
	case !isReady && isInHeap:
		q.ready.remove(child)
	}
}

func (q *fairQueue) setChildWeight(child *Partition, weight int) {
	if child.share.isActive {
		q.activeWeight += weight - child.share.weight
	}
	child.share.weight = weight
	q.updateChild(child)
}

// charge adds a finished task's runTime to the usage of a competitor, which is active.
func (q *fairQueue) charge(competitor *share, runTime time.Duration) {
	competitor.usage += virtualTime(runTime) / virtualTime(competitor.weight)
	q.clock += virtualTime(runTime) / virtualTime(q.activeWeight)
}

// selectEntry returns the entry of the subtree that is next in fair order. p must have demand.
func (p *Partition) selectEntry() *Entry {
	for len(p.ready) > 0 {
		child := p.ready[0]
		if p.directCount > 0 && p.directShare.precedes(&child.share) {
			p.clock = max(p.clock, p.directShare.usage)
			break
		}
		p.clock = max(p.clock, child.share.usage)
		p = child
	}
	return p.queue.First().Value
}
