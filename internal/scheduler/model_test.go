package scheduler

import (
	"fmt"
	"slices"
)

// A model is the specification of the scheduler. It keeps no index or worklist, and answers
// each question by scanning its state.
type model struct {
	partitions []*modelPartition // the root is first
	entries    []*modelEntry     // oldest first
	tasks      []*modelTask
	waits      []*modelWait // oldest first
	isPaused   bool
}

type modelPartition struct {
	*Partition
	id, maxPermits, shareWeight int
	hasOrder                    bool
	path                        []*modelPartition // from the root to itself
	units                       []*modelPermit    // in use
}

// A modelPermit is one unit of a partition's limit. Each holder inherited it from the previous one.
type modelPermit struct{ holders []*modelTask }

type modelJob struct {
	Job
	id          int
	isCancelled bool
}

type modelEntry struct {
	Entry
	leaf      *modelPartition
	group     *modelJob // may be nil
	taskCount int
}

type modelTask struct {
	Execution
	id         int
	leaf       *modelPartition
	group      *modelJob
	units      []*modelPermit // indexed by depth
	needsRoot  bool           // the keepsRootPermit argument of Suspend
	isOccupant bool           // it was started by Occupy
}

type modelWait struct {
	Wait
	id           int
	suspensionID int        // increases with each call of Suspend
	task         *modelTask // nil for an external caller
	targetKind   waitKind
	jobs         []*modelJob // unfinished
	target, full *modelPartition
	oldestTask   *modelTask
	isEnding     bool
}

func (p *modelPartition) String() string { return fmt.Sprint("p", p.id) }
func (j *modelJob) String() string       { return fmt.Sprint("j", j.id) }
func (x *modelTask) String() string      { return fmt.Sprint("x", x.id) }
func (w *modelWait) String() string      { return fmt.Sprint("w", w.id) }

func (p *modelPartition) containsPartition(other *modelPartition) bool {
	return slices.Contains(other.path, p)
}

func (p *modelPartition) isFull() bool { return len(p.units) >= p.maxPermits }

// findQueueOwner returns the outermost ordered partition on the path to p, or else p.
func (p *modelPartition) findQueueOwner() *modelPartition {
	for _, ancestor := range p.path {
		if ancestor.hasOrder {
			return ancestor
		}
	}
	return p
}

func filterSlice[T any](items []T, matches func(T) bool) (matching []T) {
	for _, item := range items {
		if matches(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

func removeItem[T comparable](items []T, item T) []T {
	return filterSlice(items, func(other T) bool { return other != item })
}

func matchesAll[T any](items []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !matches(item) })
}

func (m *model) isSuspended(x *modelTask) bool {
	return slices.ContainsFunc(m.waits, func(w *modelWait) bool { return w.task == x })
}

func (m *model) findQueue(owner *modelPartition) []*modelEntry {
	return filterSlice(m.entries, func(e *modelEntry) bool { return e.leaf.findQueueOwner() == owner })
}

func (m *model) isJobFinished(job *modelJob) bool {
	return !slices.ContainsFunc(m.entries, func(e *modelEntry) bool { return e.group == job }) &&
		!slices.ContainsFunc(m.tasks, func(x *modelTask) bool { return x.group == job })
}

// awaitsOrderedPartition reports whether w is for a task that is queued in owner, and so for
// the tasks ahead of that one.
func (m *model) awaitsOrderedPartition(w *modelWait, owner *modelPartition) bool {
	if !owner.hasOrder {
		return false
	}
	if w.targetKind == forJobs {
		return slices.ContainsFunc(m.findQueue(owner), func(e *modelEntry) bool { return slices.Contains(w.jobs, e.group) })
	}
	return w.targetKind != forCapacity && w.oldestTask == nil && w.target == owner
}

func (m *model) awaitsTask(w *modelWait, x *modelTask) bool {
	return slices.Contains(w.jobs, x.group) || w.oldestTask == x ||
		w.targetKind == forPartition && w.target.containsPartition(x.leaf) ||
		m.awaitsOrderedPartition(w, x.leaf.findQueueOwner())
}

// findAwaiters returns the tasks that have a matching wait, and those that await them transitively.
func (m *model) findAwaiters(matches func(*modelWait) bool) (awaiters []*modelTask) {
	addWaiters := func(matches func(*modelWait) bool) {
		for _, w := range m.waits {
			if w.task != nil && !slices.Contains(awaiters, w.task) && matches(w) {
				awaiters = append(awaiters, w.task)
			}
		}
	}
	addWaiters(matches)
	for i := 0; i < len(awaiters); i++ {
		addWaiters(func(w *modelWait) bool { return m.awaitsTask(w, awaiters[i]) })
	}
	return awaiters
}

// A startOption is one possible source of the permits of a queued task.
type startOption struct {
	entry    *modelEntry
	donors   []*modelTask
	maxDepth int // of a partition whose permit it may inherit
}

// findStartOptions returns the options of e. The first has no donors. A task that is awaited
// for several reasons inherits through one of them. isFirst says that e is at the front of its queue.
func (m *model) findStartOptions(e *modelEntry, isFirst bool) []startOption {
	options := []startOption{{entry: e}}
	addOption := func(p *modelPartition, matches func(*modelWait) bool) {
		if donors := m.findAwaiters(matches); donors != nil {
			options = append(options, startOption{e, donors, len(p.path) - 1})
		}
	}
	owner := e.leaf.findQueueOwner()
	for _, w := range m.waits {
		if w.targetKind == forOldest && w.oldestTask == nil && w.target == owner && isFirst {
			addOption(owner, func(other *modelWait) bool { return other == w })
		}
	}
	for _, p := range filterSlice(e.leaf.path, m.hasDemand) {
		addOption(p, func(w *modelWait) bool {
			return w.targetKind == forPartition && w.target == p || p == owner && m.awaitsOrderedPartition(w, owner)
		})
	}
	if !owner.hasOrder {
		addOption(owner, func(w *modelWait) bool { return slices.Contains(w.jobs, e.group) })
	}
	return options
}

// findDonors returns the tasks that pass on their permit of p under o, once their heirs have finished.
func (o startOption) findDonors(p *modelPartition) []*modelTask {
	depth := len(p.path) - 1
	return filterSlice(o.donors, func(x *modelTask) bool {
		return depth <= o.maxDepth && !p.hasOrder && p.containsPartition(x.leaf) && (depth > 0 || !x.needsRoot)
	})
}

// findHeirs returns the tasks that hold the permit of p of x after it.
func (x *modelTask) findHeirs(p *modelPartition) []*modelTask {
	holders := x.units[len(p.path)-1].holders
	return holders[slices.Index(holders, x)+1:]
}

func (o startOption) canInherit(p *modelPartition) bool {
	return slices.ContainsFunc(o.findDonors(p), func(x *modelTask) bool { return len(x.findHeirs(p)) == 0 })
}

// findStartableEntry returns an entry whose task could start now, or nil.
func (m *model) findStartableEntry(source rootPermitSource) *modelEntry {
	root := m.partitions[0]
	for _, e := range m.entries {
		for _, o := range m.findStartOptions(e, e.leaf.FirstEntry() == &e.Entry) {
			hasRootPermit := o.canInherit(root)
			if source == takeRootPermit {
				hasRootPermit = !root.isFull() && (!m.isPaused || o.donors != nil)
			}
			if hasRootPermit && matchesAll(e.leaf.path[1:], func(p *modelPartition) bool { return !p.isFull() || o.canInherit(p) }) {
				return e
			}
		}
	}
	return nil
}

// hasDemand reports whether a task of the subtree needs no permit but those of p and its ancestors.
func (m *model) hasDemand(p *modelPartition) bool {
	return m.findQueue(p) != nil ||
		slices.ContainsFunc(m.findChildren(p), func(child *modelPartition) bool { return m.countStartableTasks(child) > 0 })
}

// countStartableTasks returns how many tasks of the subtree could start on its free permits.
func (m *model) countStartableTasks(p *modelPartition) (count int) {
	for _, e := range m.findQueue(p) {
		count += e.taskCount
	}
	for _, child := range m.findChildren(p) {
		count += m.countStartableTasks(child)
	}
	return min(count, max(p.maxPermits-len(p.units), 0))
}

func (m *model) findChildren(p *modelPartition) []*modelPartition {
	return filterSlice(m.partitions, func(child *modelPartition) bool {
		return len(child.path) == len(p.path)+1 && p.containsPartition(child)
	})
}

// A forecast is what happens if every task that is not suspended finishes, and none begins a wait.
type forecast struct {
	*model
	options map[*modelEntry][]startOption
	ends    map[*modelWait]bool
}

// findBlockedWaits returns the waits of tasks that never end, if those that match isEnding do.
func (m *model) findBlockedWaits(isEnding func(*modelWait) bool) (blocked []*modelWait) {
	f := forecast{m, map[*modelEntry][]startOption{}, map[*modelWait]bool{}}
	for _, e := range m.entries {
		// Any entry may reach the front of its queue.
		f.options[e] = m.findStartOptions(e, true)
	}
	blocked = filterSlice(m.waits, func(w *modelWait) bool { return w.task != nil })
	for previousCount := -1; len(blocked) != previousCount; {
		previousCount = len(blocked)
		blocked = filterSlice(blocked, func(w *modelWait) bool {
			f.ends[w] = w.CanEndExternally || w.isEnding || isEnding(w) || f.willEnd(w)
			return !f.ends[w]
		})
	}
	return blocked
}

func (f forecast) willEnd(w *modelWait) bool {
	switch {
	case w.targetKind == forPartition:
		return f.willTaskEndIn(w.target)
	case w.targetKind == forCapacity:
		return !f.isPaused && matchesAll(w.target.path, f.willHaveFreePermit) &&
			(w.full == nil || f.willTaskEndIn(w.full))
	case w.oldestTask != nil:
		return f.willFinish(w.oldestTask)
	case w.targetKind == forOldest:
		return f.willStart(w.target.FirstEntry().Owner.(*modelEntry))
	case w.IsForAny:
		return slices.ContainsFunc(w.jobs, f.willJobFinish)
	}
	return matchesAll(w.jobs, f.willJobFinish)
}

func (f forecast) willTaskEndIn(p *modelPartition) bool {
	return slices.ContainsFunc(f.tasks, func(x *modelTask) bool { return p.containsPartition(x.leaf) && f.willFinish(x) }) ||
		slices.ContainsFunc(f.entries, func(e *modelEntry) bool { return p.containsPartition(e.leaf) && f.willStart(e) })
}

func (f forecast) willJobFinish(job *modelJob) bool {
	return matchesAll(f.tasks, func(x *modelTask) bool { return x.group != job || f.willFinish(x) }) &&
		matchesAll(f.entries, func(e *modelEntry) bool { return e.group != job || job.isCancelled || f.willStart(e) })
}

func (f forecast) willFinish(x *modelTask) bool {
	return matchesAll(f.waits, func(w *modelWait) bool { return w.task != x || f.ends[w] })
}

func (f forecast) willHaveFreePermit(p *modelPartition) bool {
	blocked := filterSlice(p.units, func(unit *modelPermit) bool { return !matchesAll(unit.holders, f.willFinish) })
	return len(blocked) < p.maxPermits
}

func (f forecast) willStart(e *modelEntry) bool {
	return slices.ContainsFunc(f.options[e], func(o startOption) bool {
		return (!f.isPaused || o.donors != nil) && matchesAll(e.leaf.path, func(p *modelPartition) bool {
			return f.willHaveFreePermit(p) ||
				slices.ContainsFunc(o.findDonors(p), func(x *modelTask) bool { return matchesAll(x.findHeirs(p), f.willFinish) })
		})
	})
}
