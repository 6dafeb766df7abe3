package scheduler

import "slices"

// A componentFinder runs Tarjan's algorithm for strongly connected components on the false
// conditions of a deadlock search.
type componentFinder struct {
	stack     []*conditionNode
	lastIndex int
	deadlocks [][]*Wait // the waits of each component from which no other wait is reachable
}

func (f *componentFinder) visit(node *conditionNode) {
	if node.index != 0 {
		return
	}
	f.lastIndex++
	node.index, node.lowLink, node.isOnStack = f.lastIndex, f.lastIndex, true
	base := len(f.stack)
	f.stack = append(f.stack, node)
	for _, blocker := range node.blockers {
		f.visit(blocker)
		if blocker.isOnStack {
			node.lowLink = min(node.lowLink, blocker.lowLink)
		}
	}
	if node.lowLink == node.index {
		f.addComponent(f.stack[base:])
		f.stack = f.stack[:base]
	}
}

// addComponent is called after the calls for all the components that are reachable from this one.
func (f *componentFinder) addComponent(component []*conditionNode) {
	var waits []*Wait
	reachesOtherWait := false
	for _, node := range component {
		if node.wait != nil {
			waits = append(waits, node.wait)
		}
		reachesOtherWait = reachesOtherWait || slices.ContainsFunc(node.blockers, func(blocker *conditionNode) bool { return blocker.reachesWait })
	}
	for _, node := range component {
		node.isOnStack, node.reachesWait = false, reachesOtherWait || waits != nil
	}
	if waits != nil && !reachesOtherWait {
		f.deadlocks = append(f.deadlocks, waits)
	}
}
