package factory

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/partitionkey"
)

// Inspect returns which executors, keys and functions hold the pool, and which wait for it.
// Package pooldebug serves the result as a web page.
//
// It adds no cost to tasks until it is called. It takes time in proportion to the number of keys
// that have tasks, but holds the pool's lock only to copy a few thousand records at a time. So in
// a pool with more keys and queued tasks than that, the counts are from slightly different
// instants. The size of the result is bounded.
func (p *Pool) Inspect() Inspection {
	var tree partitionTreeBuilder
	overview := p.requireCore().Inspect(tree.addBatch)
	return Inspection{
		Name:    partitionkey.TruncateText(p.Name()),
		Paused:  overview.IsPaused,
		Closed:  overview.IsClosed,
		Stats:   Stats(overview.Stats),
		Root:    tree.build(overview.NamedLevels),
		Running: groupTasks(overview.Running, overview.IsRunningSampled),
		Queued:  tree.queued.build(),
		Blocked: groupTasks(overview.Blocked, len(overview.Blocked) < overview.Stats.Blocked),
	}
}

// An Inspection is the result of [Pool.Inspect]. Its names and keys are valid UTF-8, and each is
// truncated after 128 bytes. Its ages may be up to 50 ms too long.
type Inspection struct {
	Name   string
	Paused bool
	Closed bool // a shutdown has begun
	Stats  Stats

	// Root is the whole pool. Its descendants are the executors' levels and their keys.
	Root PartitionInfo

	// Running has the tasks that have started. Of more than 4,096, it has a sample, which
	// includes the hung ones up to at least that number.
	Running TaskSummary
	// Queued has the tasks that wait to start. Unlike Stats.Queued, it counts every input that a
	// Map has yet to start. A queue of more than 2,048 tasks is estimated from those at its front.
	Queued TaskSummary
	// Blocked has the tasks of the submitters that wait for capacity, or of the oldest 1,024.
	// They have no age.
	Blocked TaskSummary
}

// A PartitionInfo describes the whole pool, a level of an executor, or one key of a level.
//
// A level is listed while it has tasks. If the New or With call that added it also gave its
// executor a new name, it is listed until that executor has been garbage collected. That applies
// to the oldest 256 such executors of a pool.
type PartitionInfo struct {
	Executor string // the name of the executor that added the level, if it has one
	Keyed    bool   // it is a level with keys, and Limit and QueueLimit are for each of those
	Ordered  bool   // it is a level of WithOrderPerKey, or one of its keys
	IsKey    bool   // it is one key of its parent
	Key      string // the text of that key

	Limit      int // 0 if it has none
	Weight     int
	QueueLimit int // -1 if it has none

	// These include the descendants. Running and Queued are as in Stats.
	Running    int
	Queued     int
	OldestWait time.Duration // of a queued task; 0 inside an ordered key, which has the queue

	// Children has at most 40 partitions: the 20 with the most running tasks, and the 20 others
	// with the most unfinished tasks. Levels are in order of name, and keys busiest first. The
	// whole tree has at most 500 partitions, and omits the deepest first.
	Children     []PartitionInfo
	OmittedCount int // children that are not in Children
}

// A TaskSummary is tasks, grouped by executor, function and state.
type TaskSummary struct {
	Groups       []TaskGroup // at most 100: the hung ones first, and then the largest
	OmittedCount int         // groups that are not in Groups
	Sampled      bool        // only some of the tasks were examined, so groups may be missing
}

// A TaskGroup is the tasks that have the same executor name, function and state.
type TaskGroup struct {
	Executor  string
	Func      string // for a method value, the method
	File      string // where Func begins; empty for a method value
	Line      int
	Hung      bool // they have passed WithHungThreshold
	Suspended bool // they are waiting for other tasks, or for capacity

	Count     int
	Estimated bool          // Count is extrapolated from the front of a long queue
	OldestAge time.Duration // the longest time since one started or, if queued, was accepted
	OldestKey string        // the keys of that task, with slashes between
}
