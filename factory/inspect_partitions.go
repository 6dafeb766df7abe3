package factory

import (
	"cmp"
	"slices"
	"time"

	"github.com/ctxpool/ctxpool/internal/partitionkey"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

const (
	maxInspectedChildren   = 40
	maxInspectedPartitions = 500
)

// A partitionTreeBuilder receives a pool's partitions in preorder, and keeps the busiest.
type partitionTreeBuilder struct {
	path   []*partitionNode // from the root to the last partition received
	keys   partitions.Keys  // on that path
	queued taskGrouper
}

type partitionNode struct {
	partitions.Description
	runningCount, queuedCount int
	oldestWait                time.Duration
	children                  []*partitionNode
	omittedCount              int
}

func (b *partitionTreeBuilder) addBatch(batch []pool.PartitionRecord) {
	for i := range batch {
		record := &batch[i]
		b.truncatePath(record.Depth)
		n := &partitionNode{Description: record.Description, runningCount: record.RunningCount, queuedCount: record.QueuedCount}
		for _, entry := range record.Entries {
			n.oldestWait = max(n.oldestWait, entry.Age)
		}
		b.path = append(b.path, n)
		if n.IsKey {
			b.keys = append(b.keys, n.Key)
		}
		b.queued.addQueue(record, b.keys)
	}
}

// truncatePath completes the nodes of the path from index length on, and adds each to its parent.
func (b *partitionTreeBuilder) truncatePath(length int) {
	for len(b.path) > length {
		last := len(b.path) - 1
		n, parent := b.path[last], b.path[last-1]
		b.path = b.path[:last]
		if n.IsKey {
			b.keys = b.keys[:len(b.keys)-1]
		}
		n.keepBusiestChildren()
		parent.oldestWait = max(parent.oldestWait, n.oldestWait)
		parent.children = append(parent.children, n)
		if len(parent.children) == 8*maxInspectedChildren {
			parent.keepBusiestChildren()
		}
	}
}

// keepBusiestChildren selects by two orders, so that neither the children that hold permits nor
// those with long queues can displace the others.
func (n *partitionNode) keepBusiestChildren() {
	if len(n.children) <= maxInspectedChildren {
		return
	}
	slices.SortStableFunc(n.children, compareByRunningCount)
	slices.SortStableFunc(n.children[maxInspectedChildren/2:], compareByUnfinishedCount)
	n.truncateChildren(maxInspectedChildren)
}

func (n *partitionNode) truncateChildren(length int) {
	n.omittedCount += len(n.children) - length
	n.children = slices.Delete(n.children, length, len(n.children))
}

func compareByRunningCount(a, b *partitionNode) int {
	return cmp.Or(b.runningCount-a.runningCount, b.queuedCount-a.queuedCount, cmp.Compare(b.oldestWait, a.oldestWait))
}

func compareByUnfinishedCount(a, b *partitionNode) int {
	return cmp.Or(b.runningCount+b.queuedCount-a.runningCount-a.queuedCount, compareByRunningCount(a, b))
}

// build returns the root, once every batch has been added.
func (b *partitionTreeBuilder) build(namedLevels [][]pool.LevelRecord) PartitionInfo {
	b.truncatePath(1)
	root := b.path[0]
	for _, path := range namedLevels {
		root.addIdleLevels(path)
	}
	included := []*partitionNode{root} // in breadth-first order
	for i := 0; i < len(included); i++ {
		n := included[i]
		n.keepBusiestChildren()
		slices.SortStableFunc(n.children, compareByUnfinishedCount)
		n.truncateChildren(min(len(n.children), maxInspectedPartitions-len(included)))
		included = append(included, n.children...)
	}
	return root.toInfo()
}

// addIdleLevels adds the levels of path that have no partition. Each is inside the one before.
func (n *partitionNode) addIdleLevels(path []pool.LevelRecord) {
	for _, level := range path {
		child := n.findLevel(level.Level)
		if child == nil && level.IsInUse { // it has been omitted
			return
		}
		if child == nil {
			child = &partitionNode{Description: level.Description}
			n.children = append(n.children, child)
		}
		n = child
	}
}

// findLevel returns a partition of level that is directly inside n or one of its keys, or nil.
func (n *partitionNode) findLevel(level *partitions.Level) *partitionNode {
	for _, child := range n.children {
		if child.Level == level {
			return child
		}
		if child.IsKey {
			if found := child.findLevel(level); found != nil {
				return found
			}
		}
	}
	return nil
}

func (n *partitionNode) toInfo() PartitionInfo {
	info := PartitionInfo{
		IsKey: n.IsKey, Key: n.Key.String(), Limit: n.Limit, Weight: n.Weight, QueueLimit: n.QueueLimit,
		Running: n.runningCount, Queued: n.queuedCount, OldestWait: n.oldestWait, OmittedCount: n.omittedCount,
	}
	if n.Limit == scheduler.Unlimited {
		info.Limit = 0
	}
	if l := n.Level; l != nil {
		info.Executor, info.Keyed, info.Ordered = partitionkey.TruncateText(l.Name), l.IsKeyed() && !n.IsKey, l.IsOrdered()
	}
	for _, child := range n.children {
		info.Children = append(info.Children, child.toInfo())
	}
	// The keys of a level have the same name, and so stay busiest first.
	slices.SortStableFunc(info.Children, func(a, b PartitionInfo) int {
		return cmp.Or(compareTrueFirst(a.IsKey, b.IsKey), cmp.Compare(a.Executor, b.Executor))
	})
	return info
}
