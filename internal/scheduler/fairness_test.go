package scheduler

import (
	"math"
	"slices"
	"testing"
	"time"
)

const backlogSize = 1_000_000

// measureRunTimes runs count tasks, one at a time, and returns each partition's total run time.
func (f *fixture) measureRunTimes(count int, taskTimes map[*Partition]time.Duration) map[*Partition]time.Duration {
	totals := make(map[*Partition]time.Duration)
	for range count {
		x := f.startTask()
		totals[x.Partition()] += taskTimes[x.Partition()]
		f.finishTask(x, taskTimes[x.Partition()])
	}
	return totals
}

func (f *fixture) addBackloggedPartition(parent *Partition, weight int) *Partition {
	p := newPartition(parent, Unlimited, weight)
	f.enqueueTasks(p, nil, backlogSize)
	return p
}

func assertRatio(t *testing.T, a, b time.Duration, expected float64) {
	t.Helper()
	if actual := float64(a) / float64(b); !(math.Abs(actual/expected-1) < 0.05) {
		t.Errorf("the ratio of the run times %v and %v is %.2f, expected %.2f", a, b, actual, expected)
	}
}

func TestPermitsProportionalToWeights(t *testing.T) {
	f := newFixture(t, 12)
	partitions := []*Partition{f.addBackloggedPartition(&f.Root, 1), f.addBackloggedPartition(&f.Root, 2), f.addBackloggedPartition(&f.Root, 3)}
	for range 12 {
		f.startTask()
	}
	for _, p := range partitions {
		if p.StartedCount() != 2*p.Weight() {
			t.Errorf("the partition of weight %d has %d of 12 permits, expected %d", p.Weight(), p.StartedCount(), 2*p.Weight())
		}
	}
}

func TestHeavyPartitionAmongMoreSiblingsThanPermits(t *testing.T) {
	f := newFixture(t, 4)
	heavy := f.addBackloggedPartition(&f.Root, 10)
	for range 10 {
		f.addBackloggedPartition(&f.Root, 1)
	}
	running := []*Execution{f.startTask(), f.startTask(), f.startTask()}
	var heavyTime, otherTime time.Duration
	for range 2000 {
		running = append(running, f.startTask())
		if running[0].Partition() == heavy {
			heavyTime += time.Millisecond
		} else {
			otherTime += time.Millisecond
		}
		f.finishTask(running[0], time.Millisecond)
		running = running[1:]
	}
	assertRatio(t, heavyTime, otherTime, 1)
}

func TestRunTimeWithUnequalTaskLengths(t *testing.T) {
	f := newFixture(t, 1)
	slow, quick := f.addBackloggedPartition(&f.Root, 1), f.addBackloggedPartition(&f.Root, 1)
	totals := f.measureRunTimes(5000, map[*Partition]time.Duration{slow: 100 * time.Millisecond, quick: time.Millisecond})
	assertRatio(t, totals[slow], totals[quick], 1)
}

func TestRunTimeAfterSetWeight(t *testing.T) {
	f := newFixture(t, 1)
	a, b := f.addBackloggedPartition(&f.Root, 1), f.addBackloggedPartition(&f.Root, 3)
	taskTimes := map[*Partition]time.Duration{a: time.Millisecond, b: time.Millisecond}
	totals := f.measureRunTimes(400, taskTimes)
	assertRatio(t, totals[b], totals[a], 3)
	f.SetWeight(a, 6)
	totals = f.measureRunTimes(400, taskTimes)
	assertRatio(t, totals[a], totals[b], 2)
}

func TestRunTimeOfKeyedLevelAndDirectTasks(t *testing.T) {
	f := newFixture(t, 1)
	f.enqueueTasks(&f.Root, nil, backlogSize)
	level := newPartition(&f.Root, Unlimited, 1)
	a, b := f.addBackloggedPartition(level, 1), f.addBackloggedPartition(level, 1)
	totals := f.measureRunTimes(1000, map[*Partition]time.Duration{&f.Root: 3 * time.Millisecond, a: time.Millisecond, b: time.Millisecond})
	assertRatio(t, totals[&f.Root], totals[a]+totals[b], 1)
	assertRatio(t, totals[a], totals[b], 1)
}

func TestRunTimeAfterIdlePeriod(t *testing.T) {
	f := newFixture(t, 1)
	busy := f.addBackloggedPartition(&f.Root, 1)
	f.runTasks(1000)
	late := f.addBackloggedPartition(&f.Root, 1)
	totals := f.measureRunTimes(100, map[*Partition]time.Duration{busy: time.Millisecond, late: time.Millisecond})
	assertRatio(t, totals[late], totals[busy], 1)
}

func TestBacklogAmongShortLivedPartitions(t *testing.T) {
	f := newFixture(t, 1)
	backlogged := f.addBackloggedPartition(&f.Root, 1)
	for range 1000 {
		f.enqueueTasks(newPartition(&f.Root, 1, 1), nil, 1)
		f.runTasks(1)
	}
	if startedCount := backlogSize - backlogged.QueuedCount(); startedCount < 10 {
		t.Errorf("the backlogged partition started %d of 1000 tasks, expected at least 10", startedCount)
	}
}

func (f *fixture) assertStartOrder(expected ...*Entry) {
	f.t.Helper()
	for index, e := range expected {
		x := f.startTask()
		if x.Owner != e {
			f.t.Fatalf("start %d took the entry that is expected at start %d", index, slices.Index(expected, x.Owner.(*Entry)))
		}
		f.finishTask(x, 0)
	}
	f.requireNoStartableTask()
}

func TestOrderOfEqualPartitions(t *testing.T) {
	f := newFixture(t, 1)
	var entries []*Entry
	for range 10 {
		entries = append(entries, f.enqueueTasks(newPartition(&f.Root, 1, 1), nil, 1))
	}
	f.assertStartOrder(entries...)
}

func TestOrderOfMultiTaskEntries(t *testing.T) {
	f := newFixture(t, 2)
	job, detached, last := f.enqueueTasks(&f.Root, new(Job), 5), f.enqueueTasks(&f.Root, nil, 3), f.enqueueTasks(&f.Root, nil, 1)
	f.assertStartOrder(job, job, detached, detached, detached, last, job, job, job)
}

func TestOrderOfJobWithManyEntries(t *testing.T) {
	f := newFixture(t, 2)
	job := new(Job)
	var entries []*Entry
	for range 6 {
		entries = append(entries, f.enqueueTasks(&f.Root, job, 1))
	}
	other := f.enqueueTasks(&f.Root, nil, 1)
	f.SetCount(entries[2], 0)
	f.assertStartOrder(entries[0], entries[1], other, entries[3], entries[4], entries[5])
}

func TestOrderInOrderedPartitionWithInnerLevels(t *testing.T) {
	f := newFixture(t, 2)
	ordered, job := newOrderedPartition(&f.Root), new(Job)
	light, heavy := newPartition(ordered, 4, 1), newPartition(ordered, 4, 9)
	a, b, c := f.enqueueTasks(light, job, 3), f.enqueueTasks(light, job, 1), f.enqueueTasks(light, job, 1)
	d := f.enqueueTasks(heavy, nil, 1)
	f.assertStartOrder(a, a, a, b, c, d)
}
