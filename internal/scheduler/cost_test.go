package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctxpool/ctxpool/internal/cputime"
)

// assertLinearCost runs a workload on a root with four permits, with and without keepsRootPermit.
func assertLinearCost(t *testing.T, runWorkload func(f *fixture, size int, keepsRootPermit bool)) {
	for _, keepsRootPermit := range []bool{false, true} {
		t.Run(fmt.Sprint("keepsRootPermit=", keepsRootPermit), func(t *testing.T) {
			cputime.AssertLinear(t, 10_000, func(size int) { runWorkload(newFixture(t, 4), size, keepsRootPermit) })
		})
	}
}

// runTasksEagerly finishes count tasks in random order. Like a pool, it starts all that it can
// before it finishes one, and a worker whose task has finished calls StartNext first.
func (f *fixture) runTasksEagerly(count int) {
	var running []*Execution
	random := rand.New(rand.NewPCG(1, 0))
	for range count {
		for x := f.tryStartTask(); x != nil; x = f.tryStartTask() {
			running = append(running, x)
		}
		if len(running) == 0 {
			f.t.Fatal("no task is running")
		}
		index := random.IntN(len(running))
		x := running[index]
		running = slices.Delete(running, index, index+1)
		hasWorker := x.RootDonor() == nil
		f.finishTask(x, 1)
		if hasWorker && f.StartNext(x) != nil {
			running = append(running, x)
		}
	}
}

func (f *fixture) submitJobs(p *Partition, count int) (jobs []*Job) {
	for range count {
		jobs = append(jobs, f.submitJob(p))
	}
	return jobs
}

// suspendTasks starts count tasks in the root, and calls suspend on each. It adds a permit for each.
func (f *fixture) suspendTasks(count int, suspend func(*Execution)) {
	f.SetLimit(&f.Root, f.Root.Limit()+count)
	for range count {
		suspend(f.startTaskIn(&f.Root))
		f.requireNoStartableTask()
	}
}

func TestCostOfFuturesAwaitedInsideFullLimit(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		limit := newPartition(&f.Root, 1, 1)
		x := f.startTaskIn(limit)
		f.awaitJobs(x, keepsRootPermit, f.submitJobs(limit, size)...)
		f.runTasksEagerly(size)
	})
}

func TestCostOfFuturesAwaitedByTwoTasks(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		limit := newPartition(&f.Root, 2, 1)
		a, b := f.startTaskIn(limit), f.startTaskIn(limit)
		jobs := f.submitJobs(limit, size)
		f.awaitJobs(a, keepsRootPermit, jobs...)
		f.awaitJobs(b, keepsRootPermit, jobs...)
		f.runTasksEagerly(size)
	})
}

func TestCostOfFuturesAwaitedInFullPool(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		x := f.startTaskIn(&f.Root)
		f.awaitJobs(x, keepsRootPermit, f.submitJobs(newPartition(&f.Root, 2, 1), size)...)
		f.runTasksEagerly(size)
	})
}

func TestCostOfGroupAcrossKeys(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		limit, job := newPartition(&f.Root, 2, 1), new(Job)
		x := f.startTaskIn(limit)
		for range size / 2 {
			f.enqueueTasks(newPartition(limit, 1, 1), job, 1)
			f.enqueueTasks(newOrderedPartition(limit), job, 1)
		}
		f.awaitJobs(x, keepsRootPermit, job)
		f.runTasksEagerly(size)
	})
}

func TestCostOfGroupAcrossBusyKeys(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		f.SetLimit(&f.Root, size+1)
		var holders []*Execution
		job := new(Job)
		for range size {
			key := newPartition(&f.Root, 1, 1)
			holders = append(holders, f.startTaskIn(key))
			f.enqueueTasks(key, job, 1)
		}
		f.awaitJobs(f.startTaskIn(&f.Root), keepsRootPermit, job)
		for _, holder := range holders {
			f.requireNoStartableTask()
			f.finishTask(holder, 1)
			f.finishTask(f.startTask(), 1)
		}
	})
}

func TestCostOfChainOfWaits(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		f.SetLimit(&f.Root, size+1)
		limit := newPartition(&f.Root, 1, 1)
		chain := []*Execution{f.startTaskIn(limit)}
		for index := range size {
			f.awaitJobs(chain[index], keepsRootPermit, f.submitJob(limit))
			chain = append(chain, f.startTask())
		}
		f.assertVictims()
		for index := range chain {
			f.finishTask(chain[size-index], 1)
			f.requireNoStartableTask()
		}
	})
}

func TestCostOfFuturesBehindBlockedFutures(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		limit := newPartition(&f.Root, 1, 1)
		f.startTaskIn(limit)
		x := f.startTaskIn(&f.Root)
		f.awaitJobs(x, keepsRootPermit, append(f.submitJobs(limit, size), f.submitJobs(&f.Root, size)...)...)
		f.runTasksEagerly(size)
	})
}

// The awaited tasks lack the inner and the outer permit in turn.
func TestCostOfFuturesInsideTwoContendedLimits(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		outer := newPartition(&f.Root, 2, 1)
		inner := newPartition(outer, 1, 1)
		x := f.startTaskIn(&f.Root)
		f.addBackloggedPartition(outer, 1)
		f.addBackloggedPartition(&f.Root, 1)
		f.awaitJobs(x, keepsRootPermit, f.submitJobs(inner, size)...)
		f.runTasksEagerly(2 * size)
	})
}

func TestCostOfTasksThatAwaitOneLimit(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		limit := newPartition(&f.Root, 1, 1)
		holder := f.startTaskIn(limit)
		f.suspendTasks(size, func(x *Execution) { f.awaitJobs(x, keepsRootPermit, f.submitJob(limit)) })
		f.assertVictims()
		f.finishTask(holder, 1)
		f.runTasksEagerly(size)
	})
}

func TestCostOfTasksThatAwaitOneOrderedPartition(t *testing.T) {
	assertLinearCost(t, func(f *fixture, size int, keepsRootPermit bool) {
		ordered := newOrderedPartition(&f.Root)
		holder := f.startTaskIn(ordered)
		f.suspendTasks(size, func(x *Execution) { f.awaitJobs(x, keepsRootPermit, f.submitJob(ordered)) })
		f.assertVictims()
		f.finishTask(holder, 1)
		f.runTasksEagerly(size)
	})
}
