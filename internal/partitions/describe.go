package partitions

import "github.com/ctxpool/ctxpool/internal/partitionkey"

// A Description is a copy of the identity and settings of a partition.
type Description struct {
	Level      *Level // nil for the root; its name and kind never change
	IsKey      bool
	Key        partitionkey.Key
	Limit      int // may be scheduler.Unlimited; the default for its keys, in a keyed level
	Weight     int
	QueueLimit int // may be admission.NoQueueLimit; that of each key, in a keyed level
}

// Describe describes the partition that l has, or would have if it had tasks.
func (l *Level) Describe() Description {
	return Description{Level: l, Limit: l.limit, Weight: l.weight, QueueLimit: l.queueLimit}
}

// IsInUse reports whether l has a partition.
func (l *Level) IsInUse() bool {
	for range l.Nodes {
		return true
	}
	return false
}

// Describe describes n.
func (t *Tree) Describe(n *Node) Description {
	if n.level == nil {
		return Description{Limit: n.Partition.Limit(), Weight: 1, QueueLimit: t.admission.QueueSize()}
	}
	d := n.level.Describe()
	if n.isKey {
		d.IsKey, d.Key, d.Limit, d.Weight = true, n.key, n.Partition.Limit(), n.Partition.Weight()
	}
	return d
}

// Walk calls visit for n and then for each of its descendants, in preorder. The tree may change
// during visit. Children that are added after their parent's visit are skipped, so Walk ends
// however fast keys arrive. The caller must have retained n, unless it is the root.
func (t *Tree) Walk(n *Node, visit func(*Node)) {
	visit(n)
	if n.children.IsEmpty() {
		return
	}
	child, last := n.children.First().Value, n.children.Last().Value
	last.Retain()
	child.Retain()
	for child != last {
		t.Walk(child, visit)
		next := child.inParent.Next().Value
		next.Retain()
		t.Release(child)
		child = next
	}
	t.Release(child)
	t.Walk(last, visit)
	t.Release(last)
}
