package scheduler

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
)

var seedCount = flag.Int("seed-count", 150, "number of random programs")

func TestRandomProgramsAgainstModel(t *testing.T) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			s.addRandomPartitions()
			operations := s.selectOperations()
			for range 5 + s.random.IntN(60) {
				selectRandom(s.random, operations)()
				if !s.hasOdds(5) { // a pool may apply several operations before it dispatches
					s.dispatchTasks(!s.hasOdds(4))
				}
			}
			s.drainTasks()
			s.checkListsAreEmpty()
		})
	}
}

func selectRandom[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// hasOdds returns true with a probability of 1/n.
func (s *simulation) hasOdds(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) addRandomPartitions() {
	s.addPartition(nil, 1+s.random.IntN(5), 1, false)
	for range s.random.IntN(7) {
		parent, weight := selectRandom(s.random, s.partitions), 1+s.random.IntN(3)
		if s.hasOdds(5) {
			s.addPartition(parent, 1, weight, true)
		} else {
			s.addPartition(parent, s.selectLimit(), weight, false)
		}
	}
}

func (s *simulation) selectLimit() int {
	return selectRandom(s.random, []int{1, 1, 1, 2, 2, 3, Unlimited})
}

// applyToRandom returns an operation that calls apply on one of *items, if there is any.
func applyToRandom[T any](s *simulation, items *[]T, apply func(T)) func() {
	return func() {
		if len(*items) > 0 {
			apply(selectRandom(s.random, *items))
		}
	}
}

// selectOperations returns the operations of one program, each repeated a random number of
// times. Programs that omit some operations reach deeper states with the others.
func (s *simulation) selectOperations() (operations []func()) {
	add := func(minWeight, maxWeight int, operation func()) {
		for range minWeight + s.random.IntN(maxWeight-minWeight+1) {
			operations = append(operations, operation)
		}
	}
	add(2, 6, s.submitRandomTasks)
	add(1, 8, s.finishRandomTask)
	add(1, 8, func() { s.awaitJobs(s.submitRandomJobs()) })
	add(0, 4, applyToRandom(s, &s.jobs, func(job *modelJob) { s.awaitJobs([]*modelJob{job, selectRandom(s.random, s.jobs)}) }))
	add(0, 2, applyToRandom(s, &s.entries, s.awaitPartition))
	add(0, 2, applyToRandom(s, &s.entries, s.awaitOldest))
	add(0, 1, applyToRandom(s, &s.partitions, s.awaitCapacity))
	add(0, 2, applyToRandom(s, &s.waits, s.endWait))
	add(0, 1, applyToRandom(s, &s.waits, s.changeWaiter))
	add(0, 1, applyToRandom(s, &s.waits, func(w *modelWait) { w.isEnding = true }))
	add(0, 1, applyToRandom(s, &s.jobs, func(job *modelJob) { job.isCancelled = true }))
	add(0, 2, applyToRandom(s, &s.entries, func(e *modelEntry) { s.setTaskCount(e, s.random.IntN(e.taskCount+2)) }))
	add(0, 2, applyToRandom(s, &s.partitions, s.changeSettings))
	add(0, 1, func() { s.setPaused(!s.isPaused) })
	add(0, 3, func() {
		for _, victim := range s.findDeadlocks() {
			s.endWait(victim)
		}
	})
	return operations
}

func (s *simulation) enqueueRandomTasks(job *modelJob) {
	s.enqueueTasks(selectRandom(s.random, s.partitions), job, selectRandom(s.random, []int{1, 1, 1, 2, 4}))
}

func (s *simulation) submitRandomTasks() {
	switch {
	case s.hasOdds(3):
		s.enqueueRandomTasks(nil)
	case s.jobs == nil || s.hasOdds(2):
		s.enqueueRandomTasks(s.addJob())
	default:
		s.enqueueRandomTasks(selectRandom(s.random, s.jobs))
	}
}

func (s *simulation) submitRandomJobs() (jobs []*modelJob) {
	for range selectRandom(s.random, []int{1, 1, 1, 2, 4}) {
		job := s.addJob()
		for range selectRandom(s.random, []int{1, 1, 1, 3}) {
			s.enqueueRandomTasks(job)
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func (s *simulation) finishRandomTask() {
	running := s.findRunningTasks()
	if running == nil {
		return
	}
	s.finishTask(selectRandom(s.random, running))
	if s.hasOdds(2) { // a thread takes its next task before the pool dispatches
		s.startTask(takeRootPermit, true)
	}
}

// selectWaiter returns a task that is about to be suspended, or nil.
func (s *simulation) selectWaiter() *modelTask {
	tasks := s.findRunningTasks()
	if s.hasOdds(6) {
		tasks = s.tasks
	}
	if s.hasOdds(50) {
		tasks = []*modelTask{s.occupyPermit()}
	}
	if tasks == nil {
		return nil
	}
	return selectRandom(s.random, tasks)
}

func (s *simulation) awaitJobs(jobs []*modelJob) {
	w := s.allocateWait(forJobs)
	w.jobs, w.IsForAny, w.CanEndExternally = jobs, s.hasOdds(4), s.hasOdds(20)
	s.beginWait(w, s.selectWaiter())
}

func (s *simulation) beginBlockedWait(kind waitKind, target, full *modelPartition) {
	if x := s.selectWaiter(); x != nil {
		w := s.allocateWait(kind)
		w.target, w.full = target, full
		s.beginWait(w, x)
	}
}

func (s *simulation) awaitPartition(e *modelEntry) {
	if e.leaf.Parent() != nil {
		s.beginBlockedWait(forPartition, selectRandom(s.random, e.leaf.path[1:]), nil)
	}
}

func (s *simulation) awaitOldest(e *modelEntry) { s.beginBlockedWait(forOldest, e.leaf, nil) }

func (s *simulation) awaitCapacity(p *modelPartition) {
	var full *modelPartition
	if p.Parent() != nil && s.hasOdds(2) {
		full = selectRandom(s.random, p.path[1:])
	}
	s.beginBlockedWait(forCapacity, p, full)
}

// changeWaiter is what happens to a wait whose caller is a task of another pool.
func (s *simulation) changeWaiter(w *modelWait) {
	if w.targetKind == forJobs {
		s.setWaiter(w, s.selectWaiter())
	}
}

func (s *simulation) changeSettings(p *modelPartition) {
	if p.Parent() != nil {
		p.shareWeight = 1 + s.random.IntN(3)
		s.scheduler.SetWeight(p.Partition, p.shareWeight)
	}
	if !p.hasOrder {
		p.maxPermits = s.selectLimit()
		s.logEvent("set the limit of %v to %d", p, p.maxPermits)
		s.scheduler.SetLimit(p.Partition, p.maxPermits)
	}
}
