// Package model compares a pool, step by step, with a sequential model of its rules.
package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// A model is what a pool should do, without threads or time. Its tasks run until they are
// released, even if their contexts end, and none waits for another.
//
// The rules let the pool make some choices, such as which partition starts a task next. So
// after each step a model has several possible states, and the pool must be in one.
type model struct {
	min, max, queueSize int
	closing, forced     bool
	pauseCount          int
	settings            partition.Settings
	entries             []entry // one for each submission, oldest first
	queue               []int   // the queued entries, in the order accepted
}

type state uint8

const (
	submitted state = iota // not yet accepted, blocked or rejected
	blocked
	rejected
	queued
	aborted
	running
	done
)

func (s state) String() string {
	return [...]string{"submitted", "blocked", "rejected", "queued", "aborted", "running", "done"}[s]
}

// An entry is the model's record of one submission.
type entry struct {
	fixture.SubmissionSpec
	isNested    bool // submitted with a running task's context
	isCancelled bool // its submitter's context has ended
	initFails   bool // the next thread initialization fails, and no thread beyond min is idle
	state       state
	dispatched  bool  // it reached a thread
	err         error // why it was rejected or aborted, or its context was cancelled
}

func (m *model) clone() *model {
	c := *m
	c.entries, c.queue = slices.Clone(m.entries), slices.Clone(m.queue)
	return &c
}

// String identifies the model's state. It omits the order between partitions, on which no rule
// depends.
func (m *model) String() string {
	var b strings.Builder
	for _, e := range m.entries {
		b.WriteString(e.state.String()[:3] + " ")
	}
	getRank := func(i int) int {
		l := m.entries[i].Partition
		return int(l.Level)<<16 | int(l.Tenant)<<8 | int(l.Endpoint)
	}
	return fmt.Sprint(b.String(), slices.SortedStableFunc(slices.Values(m.queue), func(a, b int) int { return cmp.Compare(getRank(a), getRank(b)) }))
}

// countEntries returns how many entries are in state s and pass filter, which may be nil.
func (m *model) countEntries(s state, filter func(entry) bool) (n int) {
	for i := range m.entries {
		if m.entries[i].state == s && (filter == nil || filter(m.entries[i])) {
			n++
		}
	}
	return n
}

func (m *model) countUnfinished() int { return len(m.queue) + m.countEntries(running, nil) }

// newPartitionFilter returns a filter for the entries in l or in a partition inside it.
func newPartitionFilter(l partition.ID) func(entry) bool {
	return func(e entry) bool {
		id := e.Partition
		for id != l && !id.IsDefault() {
			id = id.Parent()
		}
		return id == l && l.IsDefault() == e.Partition.IsDefault()
	}
}

// limitsAllow reports whether each of the partitions can run one more task.
func (m *model) limitsAllow(partitions []partition.ID) bool {
	return !slices.ContainsFunc(partitions, func(l partition.ID) bool {
		limit := m.settings.Limit(l)
		return limit > 0 && m.countEntries(running, newPartitionFilter(l)) >= limit
	})
}

// mayStart reports whether entry i can get a permit, and has no earlier task in its partition.
func (m *model) mayStart(i int) bool {
	l := m.entries[i].Partition
	if first := slices.IndexFunc(m.queue, func(j int) bool { return m.entries[j].Partition == l }); first >= 0 && m.queue[first] != i {
		return false
	}
	return m.pauseCount == 0 && m.countEntries(running, nil) < m.max && m.limitsAllow(l.Path())
}

// needsSlot reports whether e takes a queue slot. A timer's run does not.
func (e entry) needsSlot() bool { return e.Method != fixture.TimerAfter }

// hasOwnAccount reports whether e is the only task of its account.
func (e entry) hasOwnAccount() bool { return e.Partition.IsDefault() && e.Method.IsGrouped() }

// queueLimitsAllow reports whether each partition that contains id can hold one more task.
func (m *model) queueLimitsAllow(id partition.ID) bool {
	return !slices.ContainsFunc(id.Path(), func(l partition.ID) bool {
		if !l.Level.HasQueueLimit() {
			return false
		}
		isInside := newPartitionFilter(l)
		slotCount := m.countEntries(queued, func(e entry) bool { return isInside(e) && e.needsSlot() })
		return m.countEntries(running, isInside)+slotCount >= cmp.Or(m.settings.Limit(l), m.max)+l.Level.QueueLimit()
	})
}

// checkCapacity reports whether the pool may accept e into the queue, and whether it must.
func (m *model) checkCapacity(e entry) (may, must bool) {
	if !e.needsSlot() {
		return true, true
	}
	if !m.queueLimitsAllow(e.Partition) {
		return false, false
	}
	slotCount, accountSlotCount := m.countEntries(queued, entry.needsSlot), 0
	if !e.hasOwnAccount() {
		accountSlotCount = m.countEntries(queued, func(o entry) bool {
			return o.needsSlot() && !o.hasOwnAccount() && getAccount(o.Partition) == getAccount(e.Partition)
		})
	}
	// Tasks that are about to start, or that only a pause blocks, need not count as waiting.
	readyCount := m.countEntries(queued, func(o entry) bool { return m.limitsAllow(o.Partition.Path()) })
	if m.limitsAllow(e.Partition.Path()) {
		readyCount++
	}
	readyCount = min(readyCount, max(m.max-m.countEntries(running, nil), 0))
	slotLimit := m.getSlotLimit(accountSlotCount - readyCount)
	if e.state == blocked { // it may get any slot of the reserve, so that it does not starve
		slotLimit = m.getSlotLimit(0)
	}
	return slotCount-readyCount < slotLimit || m.hasPermitAfterResume(e), slotCount < m.getSlotLimit(accountSlotCount)
}

// hasPermitAfterResume reports whether the pool is paused, and would have a free permit for e
// after starting the tasks that hold a slot.
func (m *model) hasPermitAfterResume(e entry) bool {
	if m.pauseCount == 0 {
		return false
	}
	resumed := m.clone()
	for _, i := range m.queue {
		if o := m.entries[i]; o.needsSlot() && resumed.limitsAllow(o.Partition.Path()) {
			resumed.setState(i, running, nil)
		}
	}
	return resumed.countEntries(running, nil) < m.max && resumed.limitsAllow(e.Partition.Path())
}

// getSlotLimit returns how many slots of the queue and the reserve are open to an account that
// holds accountSlotCount.
func (m *model) getSlotLimit(accountSlotCount int) int {
	switch {
	case accountSlotCount <= 0:
		return 2 * m.queueSize
	case accountSlotCount < min(m.max, m.queueSize):
		return m.queueSize + (m.queueSize+1)/2
	}
	return m.queueSize
}

// getAccount returns the outermost keyed partition that contains l, or else l.
func getAccount(l partition.ID) partition.ID {
	for _, outer := range l.Path() {
		if partition.Levels[outer.Level].KeyKind != partition.Unkeyed {
			return outer
		}
	}
	return l
}

// An observation is the observable state of a submission. It prunes from the search the
// transitions that the pool has not made.
type observation struct {
	dispatched bool
	blocked    bool // its submitter is waiting for a queue slot
}

// getSuccessors returns the models that are one transition away, and whether the pool may also
// stay in this state.
func (m *model) getSuccessors(observed []observation) (next []*model, isStable bool) {
	addTransition := func(f func(*model)) {
		c := m.clone()
		f(c)
		next = append(next, c)
	}
	isStable = true
	for i, e := range m.entries {
		if e.state != submitted && e.state != blocked && e.state != queued {
			continue
		}
		if e.state != queued && e.needsSlot() && !e.hasOwnAccount() && slices.ContainsFunc(m.entries[:i], func(o entry) bool {
			return o.state == blocked && o.Partition == e.Partition && !o.hasOwnAccount()
		}) {
			if e.state == submitted { // an equivalent submitter is blocked ahead of it
				isStable = false
				addTransition(func(c *model) { c.rejectOrBlock(i) })
			}
			continue
		}
		var may, must bool
		if e.state != queued {
			may, must = m.checkCapacity(e)
		}
		switch starts := m.mayStart(i); {
		case starts && e.initFails && m.min == 0 && m.countEntries(running, nil) == 0:
			must = true
			addTransition(func(c *model) { c.setState(i, aborted, fixture.ErrInit) })
		case starts:
			must = true
			if observed[i].dispatched {
				addTransition(func(c *model) { c.start(i) })
			}
		}
		if may && !observed[i].blocked {
			addTransition(func(c *model) { c.enqueue(i) })
		}
		if e.state == submitted && !must {
			addTransition(func(c *model) { c.rejectOrBlock(i) })
		}
		isStable = isStable && !must && e.state != submitted
	}
	return next, isStable
}

// findStableStates returns every stable state that is reachable from models.
func findStableStates(models []*model, observed []observation) (stable []*model) {
	visited := make(map[string]bool)
	for todo := slices.Clone(models); len(todo) > 0; todo = todo[1:] {
		m := todo[0]
		if name := m.String(); !visited[name] {
			visited[name] = true
			next, isStable := m.getSuccessors(observed)
			todo = append(todo, next...)
			if isStable {
				for i := range m.entries {
					m.entries[i].initFails = false
				}
				stable = append(stable, m)
			}
		}
	}
	return stable
}

func (m *model) submit(e entry) {
	e.state = submitted
	m.entries = append(m.entries, e)
	switch i := len(m.entries) - 1; {
	case e.isCancelled && e.Method.IsAttached():
		m.setState(i, rejected, fixture.ErrCancelled)
	case m.forced || m.closing && !e.isNested:
		m.setState(i, rejected, factory.ErrClosed)
	}
}

// rejectOrBlock handles an entry for which there is no free capacity.
func (m *model) rejectOrBlock(i int) {
	switch e := &m.entries[i]; {
	case e.Method.IsTry():
		m.setState(i, rejected, factory.ErrFull)
	case e.isCancelled:
		m.setState(i, rejected, fixture.ErrCancelled)
	default:
		e.state = blocked
	}
}

func (m *model) enqueue(i int) {
	m.entries[i].state, m.queue = queued, append(m.queue, i)
}

func (m *model) start(i int) {
	e := &m.entries[i]
	e.dispatched = true
	if e.Fault.IsInApply() {
		m.setState(i, aborted, fixture.ErrApply)
	} else {
		m.setState(i, running, nil)
	}
}

// setState also removes entry i from the queue, if it is there.
func (m *model) setState(i int, s state, err error) {
	m.entries[i].state, m.entries[i].err = s, err
	m.queue = slices.DeleteFunc(m.queue, func(j int) bool { return j == i })
}

// cancel ends a blocked submission, and also an accepted task if task is set.
func (m *model) cancel(i int, cause error, task bool) {
	switch e := &m.entries[i]; {
	case e.state == blocked:
		m.setState(i, rejected, cause)
	case e.state == queued && task:
		m.setState(i, aborted, cause)
	case e.state == running && task && e.Method.IsAttached() && e.err == nil:
		e.err = cause
	}
}

// expire applies the queue timeout of entry i, unless it has started.
func (m *model) expire(i int) {
	if m.entries[i].state != running {
		m.cancel(i, factory.ErrQueueTimeout, true)
	}
}

func (m *model) shutdown(force bool) {
	m.closing, m.forced, m.pauseCount = true, m.forced || force, 0
	for i, e := range m.entries {
		switch {
		case e.state == blocked && (force || e.Method != fixture.StreamOne): // a Stream finishes what it has read
			m.setState(i, rejected, factory.ErrClosed)
		case force && e.state == queued:
			m.setState(i, aborted, factory.ErrClosed)
		case force && e.state == running && e.err == nil:
			m.entries[i].err = factory.ErrClosed
		}
	}
}

// stats returns bounds on the pool's counters. A submission by an opaque method that never got
// a queue slot may or may not count in Rejected and Blocked.
func (m *model) stats() (lowerBound, upperBound factory.Stats) {
	isTransparent := func(e entry) bool { return !e.Method.IsOpaque() }
	lowerBound = factory.Stats{
		Max: m.max, Queue: m.queueSize, Running: m.countEntries(running, nil), Queued: len(m.queue),
		Blocked:   m.countEntries(blocked, isTransparent),
		Rejected:  uint64(m.countEntries(rejected, isTransparent)),
		Succeeded: uint64(m.countEntries(done, func(e entry) bool { return e.Fault.Outcome() == nil })),
		Aborted:   uint64(m.countEntries(aborted, nil)),
	}
	lowerBound.Failed = uint64(m.countEntries(done, nil)) - lowerBound.Succeeded
	lowerBound.Accepted = lowerBound.Succeeded + lowerBound.Failed + lowerBound.Aborted + uint64(m.countUnfinished())
	upperBound = lowerBound
	upperBound.Blocked, upperBound.Rejected = m.countEntries(blocked, nil), uint64(m.countEntries(rejected, nil))
	return lowerBound, upperBound
}
