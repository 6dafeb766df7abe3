// Package list is an intrusive doubly linked list: its members carry their own links, so
// insertion and removal allocate nothing. container/list allocates for each member.
package list

// A Node is a member's links. It is in at most one list at a time.
type Node[T any] struct {
	previous, next *Node[T]
	Value          T
}

// Next returns the node after n in its list, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// A List is empty when zero. It is not safe for concurrent use.
type List[T any] struct{ first, last *Node[T] }

// IsEmpty reports whether l has no members.
func (l *List[T]) IsEmpty() bool { return l.first == nil }

// First returns the oldest node, or nil.
func (l *List[T]) First() *Node[T] { return l.first }

// Last returns the newest node, or nil.
func (l *List[T]) Last() *Node[T] { return l.last }

// Contains reports whether n is in l. n must not be in another list.
func (l *List[T]) Contains(n *Node[T]) bool { return n.previous != nil || l.first == n }

// PushBack adds n with the given value, unless it is in l already.
func (l *List[T]) PushBack(n *Node[T], value T) {
	if l.Contains(n) {
		return
	}
	n.Value, n.previous = value, l.last
	if l.last == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

// Remove takes n out of l, if it is there.
func (l *List[T]) Remove(n *Node[T]) {
	if !l.Contains(n) {
		return
	}
	if n.previous == nil {
		l.first = n.next
	} else {
		n.previous.next = n.next
	}
	if n.next == nil {
		l.last = n.previous
	} else {
		n.next.previous = n.previous
	}
	n.previous, n.next = nil, nil
}

// SetMembership adds n if isMember is true, and removes it otherwise.
func (l *List[T]) SetMembership(n *Node[T], value T, isMember bool) {
	if isMember {
		l.PushBack(n, value)
	} else {
		l.Remove(n)
	}
}

// MoveToBack makes n, which is in l, its newest node.
func (l *List[T]) MoveToBack(n *Node[T]) {
	if n != l.last {
		l.Remove(n)
		l.PushBack(n, n.Value)
	}
}

// MoveToFront makes n, which is in l, its oldest node.
func (l *List[T]) MoveToFront(n *Node[T]) {
	if n != l.first {
		l.Remove(n)
		n.next, l.first.previous, l.first = l.first, n, n
	}
}

// All yields the values, oldest first. The loop may remove the current one.
func (l *List[T]) All(yield func(T) bool) {
	for n := l.first; n != nil; {
		next := n.next
		if !yield(n.Value) {
			return
		}
		n = next
	}
}
