package scheduler

import (
	"slices"
	"testing"
)

func (f *fixture) assertVictims(expected ...*Wait) {
	f.t.Helper()
	toSequences := func(waits []*Wait) (sequences []uint64) {
		for _, w := range waits {
			sequences = append(sequences, w.sequence)
		}
		slices.Sort(sequences)
		return sequences
	}
	if actual := toSequences(f.FindDeadlocks(noCancellations{})); !slices.Equal(actual, toSequences(expected)) {
		f.t.Errorf("FindDeadlocks returned the waits %v, expected %v", actual, toSequences(expected))
	}
}

// addCycle starts tasks in two ordered partitions, which each await a task in the other.
func (f *fixture) addCycle() (older, newer *Wait) {
	a, b := newOrderedPartition(&f.Root), newOrderedPartition(&f.Root)
	inA, inB := f.startTaskIn(a), f.startTaskIn(b)
	return f.awaitJobs(inA, false, f.submitJob(b)), f.awaitJobs(inB, false, f.submitJob(a))
}

func TestFindDeadlocksWithTwoCyclesAndRunningTask(t *testing.T) {
	f := newFixture(t, 8)
	f.startTaskIn(&f.Root)
	_, first := f.addCycle()
	_, second := f.addCycle()
	f.assertVictims(first, second)
}

func TestFindDeadlocksWithNewerDependentWait(t *testing.T) {
	f := newFixture(t, 8)
	older, newer := f.addCycle()
	f.awaitJobs(f.startTaskIn(&f.Root), false, older.Waiter().job)
	f.assertVictims(newer)
}

func TestFindDeadlocksWithExemptWait(t *testing.T) {
	f := newFixture(t, 8)
	older, newer := f.addCycle()
	newer.IsExemptFromFailure = true
	f.assertVictims(older)
}

func TestFindDeadlocksWithWaitsForCapacity(t *testing.T) {
	f := newFixture(t, 3)
	tasks := []*Execution{f.startTaskIn(&f.Root), f.startTaskIn(&f.Root), f.startTaskIn(&f.Root)}
	forCapacity := []*Wait{new(Wait), new(Wait)}
	for index, w := range forCapacity {
		w.AwaitCapacity(&f.Root, nil)
		f.Suspend(w, tasks[index], false)
	}
	f.assertVictims()
	f.awaitJobs(tasks[2], true, f.submitJob(&f.Root))
	f.assertVictims(forCapacity...)
}

func TestFindDeadlocksWithCapacityInsideOrderedPartition(t *testing.T) {
	f := newFixture(t, 2)
	ordered := newOrderedPartition(&f.Root)
	inner := newPartition(ordered, 1, 1)
	f.startTaskIn(ordered)
	f.submitJob(inner)
	w := new(Wait)
	w.AwaitCapacity(inner, inner)
	f.Suspend(w, f.startTaskIn(&f.Root), false)
	f.assertVictims()
}

// The holder of a partition's only permit awaits a task that is blocked on that partition, and
// also a task there, which releases the blocked one.
func TestFindDeadlocksWithPartitionReleasedByHeir(t *testing.T) {
	f := newFixture(t, 3)
	outer := newPartition(&f.Root, 2, 1)
	inner := newPartition(outer, 1, 1)
	holder, blocked := f.startTaskIn(inner), f.startTaskIn(&f.Root)
	w := new(Wait)
	w.AwaitPartition(outer)
	f.Suspend(w, blocked, false)
	f.awaitJobs(holder, false, blocked.job, f.submitJob(inner))
	f.assertVictims()
}

// The first waiter cannot donate its permit of the root, but the second can, to the same task.
func TestFindDeadlocksWithJobStartedAsOldestTask(t *testing.T) {
	f := newFixture(t, 2)
	first, second := f.startTaskIn(&f.Root), f.startTaskIn(&f.Root)
	f.awaitJobs(first, true, f.submitJob(&f.Root))
	w := new(Wait)
	w.AwaitOldest(&f.Root)
	f.Suspend(w, second, false)
	f.SetLimit(&f.Root, 1)
	f.assertVictims()
}

func TestAwaitsOwnOrderedPartition(t *testing.T) {
	f := newFixture(t, 1)
	own, other := newOrderedPartition(&f.Root), newOrderedPartition(&f.Root)
	x := f.startTaskIn(newPartition(own, 1, 1))
	if f.awaitJobs(x, false, f.submitJob(other)).AwaitsOwnOrderedPartition() {
		t.Error("AwaitsOwnOrderedPartition is true for a job in another partition")
	}
	if !f.awaitJobs(x, false, f.submitJob(newPartition(own, 1, 1))).AwaitsOwnOrderedPartition() {
		t.Error("AwaitsOwnOrderedPartition is false for a job that is queued behind the waiter")
	}
}
