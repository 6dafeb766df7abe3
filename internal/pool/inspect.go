package pool

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/queue"
)

// These bound what Inspect copies in one hold of the lock.
const (
	maxInspectedRunners = 4096 // not counting the hung ones
	maxInspectedBlocked = 1024
	maxInspectedLevels  = 256
	maxInspectedEntries = 2048 // of one queue
	inspectionBatchSize = 4096 // partitions and entries
)

// An Overview is what Inspect copies besides the partitions.
type Overview struct {
	Stats              Stats
	IsPaused, IsClosed bool
	Running, Blocked   []queue.TaskRecord
	IsRunningSampled   bool
	// NamedLevels has each registered level, preceded by its outer levels.
	NamedLevels [][]LevelRecord
}

// A LevelRecord is a copy of the state of a level.
type LevelRecord struct {
	partitions.Description
	IsInUse bool
}

// A PartitionRecord is a copy of the state of a partition.
type PartitionRecord struct {
	partitions.Description
	Depth                     int
	RunningCount, QueuedCount int
	QueueLength               int                // the tasks in its own queue
	Entries                   []queue.TaskRecord // the front of that queue, without Keys
}

// RegisterLevel has Inspect report l even while it has no task.
func (p *Pool) RegisterLevel(l *partitions.Level) { p.namedLevels.Add(l) }

// Inspect copies the state of p. It passes the partitions to consume in preorder, in batches that
// are valid only during the call. It releases the lock for each call, so no hold of the lock
// grows with the number of keys or queued tasks.
func (p *Pool) Inspect(consume func([]PartitionRecord)) Overview {
	levels := p.namedLevels.List(maxInspectedLevels)
	var batch []PartitionRecord
	var entries []queue.TaskRecord
	p.workers.PollBackend()
	p.Lock()
	now := p.env.Now()
	overview := p.copyOverviewLocked(levels, now)
	p.Queue.Tree.Walk(&p.Queue.Tree.Root, func(n *partitions.Node) {
		firstIndex := len(entries)
		entries = p.Queue.AppendEntries(entries, n, maxInspectedEntries, now)
		record := PartitionRecord{
			Description: p.Queue.Tree.Describe(n), Depth: n.Partition.Depth(),
			QueueLength: n.Partition.QueueLength(), Entries: entries[firstIndex:],
		}
		record.RunningCount, record.QueuedCount = p.Queue.CountTasks(n)
		batch = append(batch, record)
		if len(batch)+len(entries) >= inspectionBatchSize {
			p.Unlock()
			consume(batch)
			batch, entries = batch[:0], entries[:0]
			p.Lock()
		}
	})
	p.Unlock()
	consume(batch)
	return overview
}

func (p *Pool) copyOverviewLocked(levels []*partitions.Level, now time.Duration) Overview {
	o := Overview{Stats: p.statsLocked(), IsPaused: p.lifecycle.pauseCount > 0, IsClosed: p.lifecycle.phase != open}
	o.Running, o.IsRunningSampled = p.copyRunningLocked(o.Stats.Hung, now)
	o.Blocked = p.Queue.DescribeBlocked(maxInspectedBlocked)
	for _, level := range levels {
		o.NamedLevels = append(o.NamedLevels, copyLevelPathLocked(level))
	}
	return o
}

func copyLevelPathLocked(l *partitions.Level) []LevelRecord {
	if l == nil {
		return nil
	}
	return append(copyLevelPathLocked(l.Outer()), LevelRecord{l.Describe(), l.IsInUse()})
}

// copyRunningLocked looks beyond maxInspectedRunners only until it has found hungCount hung
// tasks. That costs less than the watchdog's sample that detected them.
func (p *Pool) copyRunningLocked(hungCount int, now time.Duration) (records []queue.TaskRecord, isSampled bool) {
	visitedCount := 0
	for r := range p.runners.All {
		visitedCount++
		isOverLimit, isHung := visitedCount > maxInspectedRunners, r.subject.IsHung()
		if isOverLimit && (hungCount <= 0 || len(records) == 2*maxInspectedRunners) {
			break
		}
		if !r.hasTaskLocked() || isOverLimit && !isHung {
			continue
		}
		if isHung {
			hungCount--
		}
		record := r.assignment.DescribeTask(now)
		record.IsHung = isHung
		records = append(records, record)
	}
	return records, visitedCount > maxInspectedRunners && len(records) < p.Queue.Scheduler.Root.StartedCount()
}
