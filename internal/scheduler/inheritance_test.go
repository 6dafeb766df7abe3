package scheduler

import "testing"

func TestSecondWaitAfterHeirFinishes(t *testing.T) {
	f := newFixture(t, 2)
	running := f.startTaskIn(&f.Root)
	donor := f.startTaskIn(&f.Root)
	f.awaitJobs(donor, false, f.submitJob(&f.Root), f.submitJob(&f.Root))
	heir := f.startTask()
	f.requireNoStartableTask()
	f.finishTask(heir, 0)
	f.awaitJobs(donor, false, running.job)
	if f.startTask().RootDonor() != donor {
		t.Error("the second awaited task did not inherit the returned permit")
	}
}

func TestWaitForJobInTwoOrderedPartitions(t *testing.T) {
	f := newFixture(t, 2)
	a, b := newOrderedPartition(&f.Root), newOrderedPartition(&f.Root)
	holder := f.startTaskIn(a)
	job := f.submitJob(a)
	f.enqueueTasks(b, job, 1)
	f.awaitJobs(holder, false, job)
	if f.startTask().Partition() != b {
		t.Error("the task that started is not in the free ordered partition")
	}
}

func TestAwaitedJobThatJoinsOrderedPartition(t *testing.T) {
	f := newFixture(t, 3)
	ordered := newOrderedPartition(&f.Root)
	holder, member, donor := f.startTaskIn(ordered), f.startTaskIn(&f.Root), f.startTaskIn(&f.Root)
	f.awaitJobs(holder, true, f.submitJob(&f.Root))
	f.awaitJobs(donor, false, member.job)
	f.requireNoStartableTask()
	f.enqueueTasks(ordered, member.job, 1)
	if f.startTask().RootDonor() != donor {
		t.Error("the task that the holder awaits did not inherit from the job's awaiter")
	}
}

func TestInnerPermitInheritedAfterOuterIsFreed(t *testing.T) {
	f := newFixture(t, 4)
	outer := newPartition(&f.Root, 2, 1)
	inner := newPartition(outer, 1, 1)
	donor, running := f.startTaskIn(inner), f.startTaskIn(outer)
	f.awaitJobs(donor, true, f.submitJob(outer))
	f.startTask()
	f.awaitJobs(donor, true, f.submitJobs(inner, 3)...)
	f.requireNoStartableTask()
	f.finishTask(running, 0)
	f.finishTask(f.startTask(), 0)
	f.startTask()
}

// The front task of an ordered partition needs the root permit of one awaiter, and the limit's
// permit of another, which awaits it as the oldest task.
func TestOrderedPartitionWithTwoDonors(t *testing.T) {
	f := newFixture(t, 2)
	limit := newPartition(&f.Root, 1, 1)
	ordered := newOrderedPartition(limit)
	inLimit, inRoot := f.startTaskIn(limit), f.startTaskIn(&f.Root)
	f.awaitJobs(inRoot, false, f.submitJob(ordered))
	f.requireNoStartableTask()
	w := new(Wait)
	w.AwaitOldest(ordered)
	f.Suspend(w, inLimit, true)
	if x := f.startTask(); x.RootDonor() != inRoot || x.OldestWait() != w {
		t.Error("the task did not start on behalf of both waits")
	}
}
