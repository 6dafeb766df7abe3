package admission

import (
	"github.com/ctxpool/ctxpool/internal/freelist"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/shrinkmap"
)

// A Request is a blocked submitter. The caller allocates it.
type Request struct {
	Owner any // for the caller

	queue            *requestQueue
	inQueue, inOrder list.Node[*Request]
}

// IsBlocked reports whether r is between Block and Unblock.
func (r *Request) IsBlocked() bool { return r.queue != nil }

// A requestQueue is the requests that have the same claim, and so get capacity under the same
// conditions. Of the queues that have capacity, the one that has waited longest since its last
// admission is next, so that none starves.
type requestQueue struct {
	claim     Claim
	requests  list.List[*Request]
	sequence  uint64 // increases with the time of its creation or last admission
	blockedAt uint64 // Controller.acceptedCount at that time
	leaves    []node // one for each rule that can admit it
}

type blockedRequests struct {
	all          list.List[*Request] // oldest first
	count        int
	lastSequence uint64
	queues       shrinkmap.Map[Claim, *requestQueue]
	free         freelist.List[requestQueue]
}

// BlockedCount returns the number of blocked requests.
func (c *Controller) BlockedCount() int { return c.blocked.count }

// Blocked yields the blocked requests, oldest first. The loop may unblock the current one.
func (c *Controller) Blocked(yield func(*Request) bool) { c.blocked.all.All(yield) }

// Block makes r wait for capacity for claim, which has none now.
func (c *Controller) Block(r *Request, claim Claim) {
	b := &c.blocked
	q := b.queues.Get(claim)
	if q == nil {
		q = b.free.Get()
		q.claim = claim
		b.queues.Set(claim, q)
		q.addLeaves()
		c.moveToBack(q)
	}
	r.queue = q
	q.requests.PushBack(&r.inQueue, r)
	b.all.PushBack(&r.inOrder, r)
	b.count++
}

// Unblock removes r.
func (c *Controller) Unblock(r *Request) {
	b, q := &c.blocked, r.queue
	r.queue = nil
	q.requests.Remove(&r.inQueue)
	b.all.Remove(&r.inOrder)
	b.count--
	if q.requests.IsEmpty() {
		q.removeLeaves()
		b.queues.Delete(q.claim)
		q.claim = Claim{}
		b.free.Put(q)
	}
}

func (c *Controller) moveToBack(q *requestQueue) {
	c.blocked.lastSequence++
	q.sequence, q.blockedAt = c.blocked.lastSequence, c.acceptedCount
	q.attachLeaves()
}

// NoteChange is called when a task of s has finished or the limit of s has changed.
func (c *Controller) NoteChange(s *Scope) {
	if c.blocked.count > 0 {
		s.reattachNodes()
	}
}

func (s *Scope) reattachNodes() {
	for ; s.parent != nil; s = s.parent {
		for _, n := range s.nodes {
			n.updateParent()
		}
	}
}

// NoteResize is called when the limit of the root has changed.
func (c *Controller) NoteResize() {
	for r := range c.blocked.all.All {
		r.queue.attachLeaves()
	}
}

// Next returns a blocked request that has capacity now, or nil. The caller must unblock and
// accept it before it calls Next again.
func (c *Controller) Next() *Request {
	next := c.findOverdue()
	for _, root := range c.Root.nodes {
		if root.oldest == nil || !c.isSatisfied(root) {
			continue
		}
		if q := c.findOldest(root); q != nil && (next == nil || q.sequence < next.sequence) {
			next = q
		}
	}
	if next == nil {
		return nil
	}
	first := next.requests.First()
	if first.Next() != nil { // otherwise Unblock is about to remove the queue
		c.moveToBack(next)
	}
	return first.Value
}

// findOverdue returns a queue that may use the reserve although its account has tasks queued, or
// nil. Many accounts with one task each can keep the queue full for ever, so the oldest may when
// they have turned over the queue and the reserve once, and as long as they are what fills the queue.
func (c *Controller) findOverdue() *requestQueue {
	total := c.slotLimit(emptyQueue)
	if c.usedQueueSlots() >= total || c.Root.slotCount-c.accountCount >= c.queueSize-1 {
		return nil
	}
	q := c.findOldest(c.Root.ensureNode(rule(longQueue)))
	if q == nil || c.acceptedCount-q.blockedAt <= uint64(total) {
		return nil
	}
	return q
}
