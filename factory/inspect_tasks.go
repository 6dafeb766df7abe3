package factory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ctxpool/ctxpool/internal/partitionkey"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

const maxTaskGroups = 100

// A taskGrouper builds a TaskSummary. The zero taskGrouper has no tasks.
type taskGrouper struct {
	groups    map[taskGroupID]*taskGroupTotals
	isSampled bool
}

type taskGroupID struct {
	executorName        string
	function            uintptr
	isHung, isSuspended bool
}

type taskGroupTotals struct {
	count       int
	isEstimated bool
	oldestAge   time.Duration
	oldestKeys  partitions.Keys
}

func groupTasks(records []queue.TaskRecord, isSampled bool) TaskSummary {
	grouper := taskGrouper{isSampled: isSampled}
	for _, record := range records {
		grouper.addTasks(record, false)
	}
	return grouper.build()
}

func (g *taskGrouper) addTasks(record queue.TaskRecord, isEstimated bool) {
	id := taskGroupID{record.ExecutorName, record.Function, record.IsHung, record.IsSuspended}
	totals := g.groups[id]
	if totals == nil {
		if g.groups == nil {
			g.groups = make(map[taskGroupID]*taskGroupTotals)
		}
		totals = new(taskGroupTotals)
		g.groups[id] = totals
	}
	if totals.count == 0 || record.Age > totals.oldestAge {
		totals.oldestAge, totals.oldestKeys = record.Age, slices.Clone(record.Keys)
	}
	totals.count += record.Count
	totals.isEstimated = totals.isEstimated || isEstimated
}

// addQueue adds the queue of a partition that has the given keys. The tasks that were not copied
// are divided evenly among the entries that were, so the total is exact.
func (g *taskGrouper) addQueue(partition *pool.PartitionRecord, keys partitions.Keys) {
	uncopiedCount := partition.QueueLength
	for _, entry := range partition.Entries {
		uncopiedCount -= entry.Count
	}
	isEstimated := uncopiedCount > 0
	g.isSampled = g.isSampled || isEstimated
	for i, entry := range partition.Entries {
		share := uncopiedCount / (len(partition.Entries) - i)
		uncopiedCount -= share
		entry.Count += share
		entry.Keys = keys
		g.addTasks(entry, isEstimated)
	}
}

func (g *taskGrouper) build() TaskSummary {
	ids := slices.SortedFunc(maps.Keys(g.groups), g.compareGroups)
	summary := TaskSummary{OmittedCount: max(len(ids)-maxTaskGroups, 0), Sampled: g.isSampled}
	for _, id := range ids[:len(ids)-summary.OmittedCount] {
		totals := g.groups[id]
		file, line := task.FunctionPosition(id.function)
		summary.Groups = append(summary.Groups, TaskGroup{
			Executor: partitionkey.TruncateText(id.executorName), Func: task.FunctionName(id.function), File: file, Line: line,
			Hung: id.isHung, Suspended: id.isSuspended, Count: totals.count, Estimated: totals.isEstimated,
			OldestAge: totals.oldestAge, OldestKey: totals.oldestKeys.String(),
		})
	}
	return summary
}

func (g *taskGrouper) compareGroups(a, b taskGroupID) int {
	return cmp.Or(
		compareTrueFirst(a.isHung, b.isHung),
		cmp.Compare(g.groups[b].count, g.groups[a].count),
		cmp.Compare(a.executorName, b.executorName),
		cmp.Compare(a.function, b.function),
		compareTrueFirst(a.isSuspended, b.isSuspended),
	)
}

func compareTrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
