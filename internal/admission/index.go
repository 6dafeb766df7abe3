package admission

import "container/heap"

// This file finds the oldest request queue that has capacity, without scanning the others.
//
// For each rule there is a tree of heaps. It has a node for each scope, and the request queues
// are its leaves. The rule admits a queue if each node from there to the root is satisfied.
// A search detaches a node that is not, with all its descendants at once. Whatever may satisfy
// the node attaches it again.

// A rule is one source of capacity. Each also needs the queue limits to allow the task.
//
// rule(t), for a tier t, admits an account of that tier or a lower one to a queue slot.
// permitRule admits a task for which a permit is waiting. permitRule+d admits a task whose
// ExemptDepth is d.
type rule int

const permitRule = rule(tierCount)

// A node belongs to either a scope or a request queue.
type node struct {
	rule    rule
	scope   *Scope   // nil in a leaf
	account *Account // whose tier it checks, or nil

	parent    *node
	children  nodeHeap      // the attached ones, oldest first
	oldest    *requestQueue // among the attached descendants, or nil
	heapIndex int           // in the children of parent, or -1 if it is detached
}

// ensureNode returns the node of s for r, and links it to those of the current ancestors of s.
func (s *Scope) ensureNode(r rule) *node {
	for len(s.nodes) <= int(r) {
		s.nodes = append(s.nodes, &node{rule: rule(len(s.nodes)), scope: s, heapIndex: -1})
	}
	n := s.nodes[r]
	if s.parent != nil {
		n.parent, n.account = s.parent.ensureNode(r), nil
		if s.isInKey && !s.parent.isInKey { // its account is that of the whole subtree
			n.account = s.account
		}
	}
	return n
}

// addLeaves gives q detached leaves for its claim.
func (q *requestQueue) addLeaves() {
	claim := q.claim
	first, last := rule(0), permitRule+rule(claim.ExemptDepth)
	var account *Account
	if claim.ExemptDepth > 0 {
		first = last
	} else if !claim.Scope.isInKey {
		account = claim.Account
		account.queue = q
	}
	for r := first; r <= last; r++ {
		q.leaves = append(q.leaves, node{rule: r, account: account, parent: claim.Scope.ensureNode(r), oldest: q, heapIndex: -1})
	}
}

func (q *requestQueue) attachLeaves() {
	for i := range q.leaves {
		q.leaves[i].updateAncestors()
	}
}

func (q *requestQueue) removeLeaves() {
	for i := range q.leaves {
		q.leaves[i].detach()
	}
	if account := q.claim.Account; account.queue == q {
		account.queue = nil
	}
	clear(q.leaves)
	q.leaves = q.leaves[:0]
}

// isSatisfied reports whether the part of its rule that n stands for holds now.
func (c *Controller) isSatisfied(n *node) bool {
	s, isForSlot := n.scope, n.rule < permitRule
	switch {
	case isForSlot && n.account != nil && c.tierOf(n.account) > tier(n.rule):
		return false
	case s == nil:
		return true
	case isForSlot && s.parent == nil:
		return c.usedQueueSlots() < c.slotLimit(tier(n.rule))
	case n.rule == permitRule && s.headroom() == 0:
		return false
	}
	isExempt := s.partition.Depth() < int(n.rule-permitRule)
	return isExempt || s.queueLimit == NoQueueLimit || c.freeUnderQueueLimit(s) > 0
}

// findOldest returns the oldest queue for which every node below root is satisfied, or nil.
func (c *Controller) findOldest(root *node) *requestQueue {
	for n := root; len(n.children) > 0; {
		n = n.children[0]
		if !c.isSatisfied(n) {
			n.detach()
			n = root
		}
	}
	return root.oldest
}

func (n *node) detach() {
	if n.heapIndex >= 0 {
		heap.Remove(&n.parent.children, n.heapIndex)
		n.parent.updateOldest()
		n.parent.updateAncestors()
	}
}

func (n *node) updateAncestors() {
	for ; n.parent != nil; n = n.parent {
		n.updateParent()
	}
}

// updateParent attaches n if it leads to a queue, and detaches it otherwise. It must be followed
// by the same call on each ancestor but the root.
func (n *node) updateParent() {
	switch isAttached := n.heapIndex >= 0; {
	case n.oldest == nil && !isAttached:
		return
	case n.oldest == nil:
		heap.Remove(&n.parent.children, n.heapIndex)
	case isAttached:
		heap.Fix(&n.parent.children, n.heapIndex)
	default:
		heap.Push(&n.parent.children, n)
	}
	n.parent.updateOldest()
}

func (n *node) updateOldest() {
	n.oldest = nil
	if len(n.children) > 0 {
		n.oldest = n.children[0].oldest
	}
}

// A nodeHeap implements heap.Interface.
type nodeHeap []*node

func (h *nodeHeap) Len() int           { return len(*h) }
func (h *nodeHeap) Less(i, j int) bool { return (*h)[i].oldest.sequence < (*h)[j].oldest.sequence }

func (h *nodeHeap) Swap(i, j int) {
	nodes := *h
	nodes[i], nodes[j] = nodes[j], nodes[i]
	nodes[i].heapIndex, nodes[j].heapIndex = i, j
}

func (h *nodeHeap) Push(item any) {
	n := item.(*node)
	n.heapIndex = len(*h)
	*h = append(*h, n)
}

func (h *nodeHeap) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	n.heapIndex = -1
	(*h)[last] = nil
	*h = (*h)[:last]
	if last == 0 && cap(*h) > 1024 { // the memory of a burst is not kept
		*h = nil
	}
	return n
}
