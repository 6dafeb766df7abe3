package partitions

import (
	"cmp"
	"slices"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/freelist"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/partitionkey"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// A Tree is the partitions that a pool has now.
type Tree struct {
	Root      Node
	scheduler *scheduler.Scheduler
	admission *admission.Controller
	free      freelist.List[nodeStorage]
}

// A Node is one partition.
type Node struct {
	Partition *scheduler.Partition
	Scope     *admission.Scope

	parent         *Node
	level          *Level // nil for the root
	isKey          bool
	key            partitionkey.Key
	referenceCount int // calls of Acquire and Retain that are not released, and children
	children       list.List[*Node]
	byKey          partitionkey.Map[*Node] // the children, in a keyed level
	inParent       list.Node[*Node]
	storage        *nodeStorage
}

// nodeStorage makes a Node one allocation.
type nodeStorage struct {
	node      Node
	partition scheduler.Partition
	scope     admission.Scope
}

// Init makes t a tree that has only the root.
func (t *Tree) Init(s *scheduler.Scheduler, a *admission.Controller) {
	t.scheduler, t.admission = s, a
	t.Root = Node{Partition: &s.Root, Scope: &a.Root, referenceCount: 1}
}

// Acquire returns the partition that r names, which stays in the tree until Release.
func (t *Tree) Acquire(r *Route) *Node {
	n := &t.Root
	if r.level != nil {
		n = t.resolve(r, r.level)
	}
	n.Retain()
	return n
}

// Retain keeps n in the tree until one more call of Release.
func (n *Node) Retain() { n.referenceCount++ }

// Release undoes one Acquire or Retain, and removes the partitions that are no longer in use.
func (t *Tree) Release(n *Node) {
	n.referenceCount--
	if n.referenceCount == 0 {
		t.remove(n)
	}
}

func (t *Tree) resolve(r *Route, l *Level) *Node {
	n := l.only
	if n == nil {
		parent := &t.Root
		if l.outer != nil {
			parent = t.resolve(r, l.outer)
		}
		n = l.byParent.Get(parent)
		if n == nil {
			n = t.addLevelNode(parent, l)
		}
	}
	if l.keys == nil {
		return n
	}
	key := r.keyAt(l)
	if child := n.byKey.Get(key); child != nil {
		return child
	}
	return t.addKeyNode(n, key)
}

func (t *Tree) addLevelNode(parent *Node, l *Level) *Node {
	n := t.addNode(parent, l)
	limit, queueLimit := l.limit, l.queueLimit
	if l.keys != nil {
		limit, queueLimit = scheduler.Unlimited, admission.NoQueueLimit
	}
	n.Partition.Init(parent.Partition, limit, l.weight, false)
	n.Scope.Init(n.Partition, parent.Scope, queueLimit, false)
	if l.outer == nil || l.outer.keyCount == 0 {
		l.only = n
	} else {
		l.byParent.Set(parent, n)
	}
	return n
}

func (t *Tree) addKeyNode(parent *Node, key partitionkey.Key) *Node {
	l := parent.level
	n := t.addNode(parent, l)
	n.isKey, n.key = true, key
	limit, weight := l.settingsOf(key)
	n.Partition.Init(parent.Partition, limit, weight, l.isOrdered)
	n.Scope.Init(n.Partition, parent.Scope, l.queueLimit, true)
	parent.byKey.Set(key, n)
	return n
}

func (l *Level) settingsOf(key partitionkey.Key) (limit, weight int) {
	o := l.overrides.Get(key)
	return cmp.Or(o.limit, l.limit), max(o.weight, 1)
}

func (t *Tree) addNode(parent *Node, l *Level) *Node {
	storage := t.free.Get()
	n := &storage.node
	n.storage, n.Partition, n.Scope = storage, &storage.partition, &storage.scope
	n.parent, n.level = parent, l
	parent.Retain()
	parent.children.PushBack(&n.inParent, n)
	return n
}

func (t *Tree) remove(n *Node) {
	switch l := n.level; {
	case n.isKey:
		n.parent.byKey.Delete(n.key)
	case l.only == n:
		l.only = nil
	default:
		l.byParent.Delete(n.parent)
	}
	parent := n.parent
	parent.children.Remove(&n.inParent)
	n.parent, n.level, n.isKey, n.key = nil, nil, false, partitionkey.Key{}
	t.free.Put(n.storage)
	t.Release(parent)
}

// Level returns the level that n belongs to, or nil for the root.
func (n *Node) Level() *Level { return n.level }

// IsKey reports whether n is the partition of one key.
func (n *Node) IsKey() bool { return n.isKey }

// Children yields the children of n, oldest first.
func (n *Node) Children(yield func(*Node) bool) { n.children.All(yield) }

// Keys returns the keys on the path to n, outermost first.
func (n *Node) Keys() (keys Keys) {
	for ; n != nil; n = n.parent {
		if n.isKey {
			keys = append(keys, n.key)
		}
	}
	slices.Reverse(keys)
	return keys
}
