package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/internal/freelist"
)

// A simulation applies each operation to a scheduler and to a model, as a pool
// would, and checks each of the scheduler's decisions.
type simulation struct {
	model
	t         *testing.T
	seed      int
	random    *rand.Rand
	scheduler Scheduler
	jobs      []*modelJob
	lastID    int
	eventLog  []func() string

	freeTasks freelist.List[modelTask] // a pool reuses these too
	freeWaits freelist.List[modelWait]
}

func newSimulation(t *testing.T, seed int) *simulation {
	return &simulation{t: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// logEvent records a line that is formatted only if the test fails.
func (s *simulation) logEvent(format string, arguments ...any) {
	for i, argument := range arguments {
		switch reused := argument.(type) {
		case *modelTask:
			if reused != nil {
				arguments[i] = reused.String()
			}
		case *modelWait:
			arguments[i] = reused.String()
		}
	}
	s.eventLog = append(s.eventLog, func() string { return fmt.Sprintf(format, arguments...) })
}

func (s *simulation) require(condition bool, format string, arguments ...any) {
	if condition {
		return
	}
	s.t.Helper()
	var events strings.Builder
	for _, formatEvent := range s.eventLog {
		fmt.Fprintln(&events, formatEvent())
	}
	s.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, arguments...), &events)
}

func (s *simulation) allocateID() int {
	s.lastID++
	return s.lastID
}

func (s *simulation) addPartition(parent *modelPartition, limit, weight int, isOrdered bool) {
	p := &modelPartition{id: len(s.partitions), maxPermits: limit, shareWeight: weight, hasOrder: isOrdered}
	if parent == nil {
		s.scheduler.Init(limit)
		p.Partition, p.path = &s.scheduler.Root, []*modelPartition{p}
	} else {
		p.Partition, p.path = new(Partition), append(slices.Clone(parent.path), p)
		p.Init(parent.Partition, limit, weight, isOrdered)
	}
	s.partitions = append(s.partitions, p)
	s.logEvent("partition %v: limit %d, isOrdered %t", p.path, limit, isOrdered)
}

func (s *simulation) addJob() *modelJob {
	job := &modelJob{id: s.allocateID()}
	job.Owner = job
	s.jobs = append(s.jobs, job)
	return job
}

func (s *simulation) enqueueTasks(p *modelPartition, job *modelJob, count int) {
	s.logEvent("enqueue %d in %v for %v", count, p, job)
	e := &modelEntry{leaf: p, group: job, taskCount: count}
	e.Owner = e
	s.entries = append(s.entries, e)
	if job == nil {
		s.scheduler.Enqueue(&e.Entry, p.Partition, nil, count)
	} else {
		s.scheduler.Enqueue(&e.Entry, p.Partition, &job.Job, count)
	}
}

func (s *simulation) setTaskCount(e *modelEntry, count int) {
	s.logEvent("set the count of an entry in %v for %v to %d", e.leaf, e.group, count)
	s.scheduler.SetCount(&e.Entry, count)
	s.addToTaskCount(e, count-e.taskCount)
	s.completeJob(e.group)
}

func (s *simulation) addToTaskCount(e *modelEntry, delta int) {
	e.taskCount += delta
	s.require(e.Count() == e.taskCount, "Count is %d, expected %d", e.Count(), e.taskCount)
	if e.taskCount > 0 {
		return
	}
	s.entries = removeItem(s.entries, e)
	owner := e.leaf.findQueueOwner()
	for w := e.leaf.UnsatisfiableOldestWait(); w != nil; w = e.leaf.UnsatisfiableOldestWait() {
		s.require(s.findQueue(owner) == nil, "%v is unsatisfiable although %v has a queued task", w.Owner, owner)
		s.endWait(w.Owner.(*modelWait))
	}
	for _, w := range s.waits {
		isUnbound := w.targetKind == forOldest && w.oldestTask == nil
		s.require(!isUnbound || s.findQueue(w.target) != nil, "%v awaits the oldest task of an empty queue", w)
	}
}

func (s *simulation) allocateTask() *modelTask {
	x := s.freeTasks.Get()
	x.Owner, x.id, x.units, x.group, x.isOccupant = x, s.allocateID(), nil, nil, false
	return x
}

func (s *simulation) occupyPermit() *modelTask {
	x := s.allocateTask()
	s.scheduler.Occupy(&x.Execution)
	s.logEvent("occupy %v", x)
	x.isOccupant = true
	s.addTask(x, s.partitions[0])
	return x
}

// startTask calls StartAwaited or StartNext, and reports whether that started a task.
func (s *simulation) startTask(source rootPermitSource, isWorkerAvailable bool) bool {
	x := s.allocateTask()
	firstEntries := make([]*Entry, len(s.partitions))
	for i, p := range s.partitions {
		firstEntries[i] = p.FirstEntry()
	}
	var started *Entry
	if source == takeRootPermit {
		started = s.scheduler.StartNext(&x.Execution)
	} else if s.scheduler.HasAwaitedWork() {
		started = s.scheduler.StartAwaited(&x.Execution, isWorkerAvailable)
	}
	if started == nil {
		s.freeTasks.Put(x)
		return false
	}
	e := started.Owner.(*modelEntry)
	s.logEvent("start %v in %v for %v, inheritsRootPermit %t", x, e.leaf, e.group, source)
	s.require(x.Partition() == e.leaf.Partition, "%v is not in the partition of its entry", x)
	s.require((x.RootDonor() != nil) == (source == inheritRootPermit), "%v has the wrong source for its root permit", x)
	isFirst := firstEntries[e.leaf.id] == started
	s.checkPermits(x, e, isFirst)
	s.checkOrder(e)
	s.bindOldestWait(x, e, isFirst)
	x.group = e.group
	s.addTask(x, e.leaf)
	s.addToTaskCount(e, -1)
	return true
}

// checkPermits checks that each permit of x was free, or is inherited from a task that awaits e.
func (s *simulation) checkPermits(x *modelTask, e *modelEntry, isFirst bool) {
	options := s.findStartOptions(e, isFirst)
	isAllowed := slices.ContainsFunc(options, func(o startOption) bool {
		return (!s.isPaused || o.donors != nil) && matchesAll(e.leaf.path, func(p *modelPartition) bool {
			link := x.permits[p.Depth()]
			if link.donor == nil {
				return !p.isFull()
			}
			donor := link.donor.Owner.(*modelTask)
			return slices.Contains(o.findDonors(p), donor) && len(donor.findHeirs(p)) == 0
		})
	})
	s.require(isAllowed, "%v exceeds a limit, inherits from a task that does not await it, or starts during a pause", x)
}

func (s *simulation) checkOrder(e *modelEntry) {
	owner := e.leaf.findQueueOwner()
	queue := s.findQueue(owner)
	isAwaited := len(s.findStartOptions(e, true)) > 1
	for _, older := range queue[:slices.Index(queue, e)] {
		// An entry of a job may have moved to the back, even behind a later one of the same job.
		mayOvertake := !owner.hasOrder && (older.group != nil || e.group != nil && isAwaited)
		s.require(mayOvertake, "a task for %v overtook one for %v in %v", e.group, older.group, owner)
	}
	if isAwaited || owner.hasOrder {
		return
	}
	for depth, p := range e.leaf.path[1:] {
		for _, sibling := range s.findChildren(e.leaf.path[depth]) {
			s.require(s.countStartableTasks(sibling) == 0 || s.computeRank(p) <= s.computeRank(sibling), "%v got the permit of %v", p, sibling)
		}
	}
}

func (s *simulation) computeRank(p *modelPartition) int {
	return len(filterSlice(s.tasks, func(x *modelTask) bool { return p.containsPartition(x.leaf) })) / p.shareWeight
}

func (s *simulation) bindOldestWait(x *modelTask, e *modelEntry, isFirst bool) {
	unbound := filterSlice(s.waits, func(w *modelWait) bool {
		return w.targetKind == forOldest && w.oldestTask == nil && w.target == e.leaf.findQueueOwner()
	})
	s.require((x.OldestWait() != nil) == (isFirst && unbound != nil), "%v has the wrong OldestWait", x)
	if x.OldestWait() != nil {
		w := x.OldestWait().Owner.(*modelWait)
		s.require(slices.Contains(unbound, w) && w.Oldest() == &x.Execution, "%v is bound to the wrong task", w)
		w.oldestTask = x
	}
}

func (s *simulation) addTask(x *modelTask, leaf *modelPartition) {
	x.leaf = leaf
	s.tasks = append(s.tasks, x)
	for depth, p := range leaf.path {
		unit := new(modelPermit)
		if donor := x.permits[depth].donor; donor != nil {
			unit = donor.Owner.(*modelTask).units[depth]
			s.logEvent("  inherits %v from %v", p, donor.Owner)
		} else {
			p.units = append(p.units, unit)
		}
		unit.holders = append(unit.holders, x)
		x.units = append(x.units, unit)
	}
}

func (s *simulation) finishTask(x *modelTask) {
	s.logEvent("finish %v", x)
	s.scheduler.Finish(&x.Execution, time.Duration(s.random.IntN(3))*time.Millisecond)
	s.tasks = removeItem(s.tasks, x)
	for depth, unit := range x.units {
		unit.holders = removeItem(unit.holders, x)
		if p := x.leaf.path[depth]; unit.holders == nil {
			p.units = removeItem(p.units, unit)
		}
	}
	for _, w := range s.waits {
		if w.oldestTask == x || w.targetKind == forPartition && w.target.containsPartition(x.leaf) ||
			w.full != nil && w.full.containsPartition(x.leaf) && s.hasCapacity(w) {
			s.endWait(w)
		}
	}
	s.completeJob(x.group)
	s.freeTasks.Put(x)
}

func (s *simulation) hasCapacity(w *modelWait) bool {
	return !s.isPaused && !slices.ContainsFunc(w.target.path, (*modelPartition).isFull)
}

// completeJob ends the waits that job completes, if it has finished. job may be nil.
func (s *simulation) completeJob(job *modelJob) {
	if job == nil {
		return
	}
	isFinished := s.isJobFinished(job)
	s.require(isFinished == (!job.HasQueuedTasks() && !job.HasStartedTasks()), "%v has the wrong tasks", job)
	if !isFinished {
		return
	}
	s.jobs = removeItem(s.jobs, job)
	var expected []*modelWait
	for _, w := range s.waits {
		if slices.Contains(w.jobs, job) {
			w.jobs = removeItem(w.jobs, job)
			if w.IsForAny || w.jobs == nil {
				expected = append(expected, w)
			}
		}
	}
	for _, w := range expected {
		s.require(s.scheduler.NextCompletedWait(&job.Job) == &w.Wait, "%v did not complete %v", job, w)
		s.endWait(w)
	}
	s.require(s.scheduler.NextCompletedWait(&job.Job) == nil && !job.IsAwaited(), "%v has a wait left", job)
}

func (s *simulation) allocateWait(kind waitKind) *modelWait {
	w := s.freeWaits.Get()
	*w = modelWait{Wait: w.Wait, id: s.allocateID(), targetKind: kind}
	w.Owner = w
	return w
}

// beginWait makes w a wait by x, or by an external caller if x is nil.
func (s *simulation) beginWait(w *modelWait, x *modelTask) {
	s.logEvent("wait %v: kind %d, jobs %v, isForAny %t, partitions %v %v, canEndExternally %t",
		w, w.targetKind, w.jobs, w.IsForAny, w.target, w.full, w.CanEndExternally)
	switch w.targetKind {
	case forJobs:
		for _, job := range w.jobs {
			w.AwaitJob(&job.Job)
		}
	case forPartition:
		w.AwaitPartition(w.target.Partition)
		w.target = w.target.findQueueOwner()
	case forOldest:
		w.AwaitOldest(w.target.Partition)
		w.target = w.target.findQueueOwner()
	case forCapacity:
		var full *Partition
		if w.full != nil {
			full = w.full.Partition
		}
		w.AwaitCapacity(w.target.Partition, full)
	}
	s.waits = append(s.waits, w)
	s.setWaiter(w, x)
}

// setWaiter makes w suspend x, which may be nil, instead of its current task.
func (s *simulation) setWaiter(w *modelWait, x *modelTask) {
	s.scheduler.Resume(&w.Wait)
	w.task = nil
	if x != nil {
		keepsRootPermit := x.isOccupant || s.hasOdds(1+s.seed%8)
		x.needsRoot = keepsRootPermit || x.needsRoot && s.isSuspended(x)
		w.task = x
		w.suspensionID = s.allocateID()
		s.scheduler.Suspend(&w.Wait, &x.Execution, keepsRootPermit)
	}
	s.logEvent("  %v suspends %v, keepsRootPermit %t", w, x, x != nil && x.needsRoot)
}

func (s *simulation) endWait(w *modelWait) {
	s.logEvent("end %v", w)
	s.scheduler.EndWait(&w.Wait)
	s.waits = removeItem(s.waits, w)
	s.freeWaits.Put(w)
}

func (s *simulation) setPaused(isPaused bool) {
	s.logEvent("set isPaused to %t", isPaused)
	s.isPaused = isPaused
	s.scheduler.SetPaused(isPaused)
}

// dispatchTasks starts tasks until the scheduler has none, and checks that the model has none either.
func (s *simulation) dispatchTasks(isWorkerAvailable bool) {
	s.logEvent("dispatch, isWorkerAvailable %t", isWorkerAvailable)
	for {
		if s.startTask(inheritRootPermit, isWorkerAvailable) {
			continue
		}
		if !isWorkerAvailable || s.scheduler.WorkerDemand() == 0 {
			break
		}
		hasStarted := s.startTask(takeRootPermit, true)
		hasStarted = hasStarted || s.scheduler.WorkerDemand() == 0 || s.startTask(inheritRootPermit, true)
		s.require(hasStarted, "StartNext and StartAwaited returned nil, but WorkerDemand is not 0")
	}
	if e := s.findStartableEntry(inheritRootPermit); e != nil {
		s.require(false, "a task for %v in %v could inherit a root permit", e.group, e.leaf)
	}
	if e := s.findStartableEntry(takeRootPermit); e != nil {
		s.require(s.scheduler.WorkerDemand() > 0, "a task for %v in %v could take a root permit", e.group, e.leaf)
	}
	s.checkCounts()
}

func (s *simulation) findRunningTasks() []*modelTask {
	return filterSlice(s.tasks, func(x *modelTask) bool { return !s.isSuspended(x) })
}

func (s *simulation) checkCounts() {
	s.require(s.scheduler.RunningCount() == len(s.findRunningTasks()), "RunningCount is wrong")
	for _, p := range s.partitions {
		queuedCount := 0
		for _, e := range s.entries {
			if p.containsPartition(e.leaf) {
				queuedCount += e.taskCount
			}
		}
		s.require(p.QueuedCount() == queuedCount, "QueuedCount of %v is wrong", p)
		s.require(p.HeldCount() == len(p.units), "HeldCount of %v is wrong", p)
		s.require(p.StartableCount() == s.countStartableTasks(p), "StartableCount of %v is wrong", p)
		s.require(len(slices.Collect(p.Entries)) == len(s.findQueue(p)), "Entries of %v is wrong", p)
	}
}

func (*simulation) IsWaitEnding(w *Wait) bool    { return w.Owner.(*modelWait).isEnding }
func (*simulation) IsJobCancelled(job *Job) bool { return job.Owner.(*modelJob).isCancelled }

// findDeadlocks calls FindDeadlocks, and compares the result with the model's.
func (s *simulation) findDeadlocks() (victims []*modelWait) {
	blocked := s.findBlockedWaits(func(*modelWait) bool { return false })
	for _, w := range s.scheduler.FindDeadlocks(s) {
		victim := w.Owner.(*modelWait)
		s.require(slices.Contains(blocked, victim), "%v is reported, but the blocked waits are %v", victim, blocked)
		s.require(!slices.Contains(victims, victim), "%v is reported twice", victim)
		victims = append(victims, victim)
		if victim.targetKind == forCapacity {
			continue
		}
		remaining := s.findBlockedWaits(func(other *modelWait) bool {
			return other.suspensionID > victim.suspensionID || other.targetKind == forCapacity
		})
		s.require(slices.Contains(remaining, victim), "%v is reported instead of a newer wait or one for capacity", victim)
	}
	s.require(blocked == nil || victims != nil, "nothing is reported, but %v are blocked", blocked)
	return victims
}

// runUntilIdle finishes tasks until none is running and none can start.
func (s *simulation) runUntilIdle() {
	for {
		for _, w := range s.waits {
			if w.targetKind == forCapacity && w.full == nil && s.hasCapacity(w) {
				s.endWait(w)
			}
		}
		s.dispatchTasks(true)
		running := s.findRunningTasks()
		if running == nil {
			return
		}
		s.finishTask(selectRandom(s.random, running))
	}
}

// drainTasks checks that the waits which are reported as deadlocked never end, and that
// everything else does once those have been ended.
func (s *simulation) drainTasks() {
	for _, e := range s.entries {
		if e.group != nil && e.group.isCancelled {
			s.setTaskCount(e, 0)
		}
	}
	for _, w := range s.waits {
		if w.CanEndExternally || w.isEnding {
			s.endWait(w)
		}
	}
	for len(s.tasks)+len(s.entries) > 0 {
		victims := s.findDeadlocks()
		s.runUntilIdle()
		for _, victim := range victims {
			s.require(slices.Contains(s.waits, victim), "%v was reported, but has ended by itself", victim)
		}
		s.require(s.scheduler.IsBlocked() == (s.tasks != nil), "IsBlocked is wrong")
		if s.tasks == nil {
			s.require(s.entries == nil || s.isPaused, "a queued task starves")
			s.setPaused(false)
			continue
		}
		victims = s.findDeadlocks()
		s.require(victims != nil, "%v are suspended for ever, and nothing is reported", s.tasks)
		for _, victim := range victims {
			s.endWait(victim)
		}
	}
}

func (s *simulation) checkListsAreEmpty() {
	actual := &s.scheduler
	s.require(s.waits == nil && actual.waits.IsEmpty() && !actual.HasNesting() && actual.suspendedCount == 0, "a wait is left")
	s.require(!actual.HasAwaitedWork() && actual.active.IsEmpty(), "a worklist is not empty")
	for _, p := range s.partitions {
		s.require(p.IsIdle() && p.heldCount == 0 && p.Demand() == 0 && p.queue.IsEmpty() && p.holder == nil, "%v is in use", p)
		s.require(len(p.ready) == 0 && p.activeWeight == 0, "%v has an active child", p)
		if state := p.waitState; state != nil {
			s.require(state.suspended.IsEmpty() && state.inheritableCount == 0 && state.parked.IsEmpty() &&
				state.waits.IsEmpty() && state.oldestWaits.IsEmpty() && state.awaitedFlows.IsEmpty(), "a list of %v is not empty", p)
		}
	}
}
