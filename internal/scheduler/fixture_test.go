package scheduler

import (
	"testing"
	"time"
)

// A fixture drives a scheduler without a model. Each of its operations takes constant time.
type fixture struct {
	Scheduler
	t *testing.T
}

func newFixture(t *testing.T, limit int) *fixture {
	f := &fixture{t: t}
	f.Init(limit)
	return f
}

func newPartition(parent *Partition, limit, weight int) *Partition {
	p := new(Partition)
	p.Init(parent, limit, weight, false)
	return p
}

func newOrderedPartition(parent *Partition) *Partition {
	p := new(Partition)
	p.Init(parent, 1, 1, true)
	return p
}

func (f *fixture) enqueueTasks(p *Partition, job *Job, count int) *Entry {
	e := new(Entry)
	f.Enqueue(e, p, job, count)
	return e
}

// submitJob returns a new job that has one task in p.
func (f *fixture) submitJob(p *Partition) *Job {
	job := new(Job)
	f.enqueueTasks(p, job, 1)
	return job
}

// tryStartTask returns the next task that can start, or nil. Its Owner is its entry.
func (f *fixture) tryStartTask() *Execution {
	x := new(Execution)
	e := f.StartAwaited(x, true)
	if e == nil {
		e = f.StartNext(x)
	}
	if e == nil {
		e = f.StartAwaited(x, true)
	}
	if e == nil {
		return nil
	}
	x.Owner = e
	return x
}

func (f *fixture) startTask() *Execution {
	x := f.tryStartTask()
	if x == nil {
		f.t.Helper()
		f.t.Fatal("no task can start")
	}
	return x
}

func (f *fixture) requireNoStartableTask() {
	if f.tryStartTask() != nil {
		f.t.Helper()
		f.t.Fatal("a task has started, expected none")
	}
}

// startTaskIn enqueues and starts the only task of a new job.
func (f *fixture) startTaskIn(p *Partition) *Execution {
	f.submitJob(p)
	return f.startTask()
}

func (f *fixture) awaitJobs(x *Execution, keepsRootPermit bool, jobs ...*Job) *Wait {
	w := new(Wait)
	for _, job := range jobs {
		w.AwaitJob(job)
	}
	f.Suspend(w, x, keepsRootPermit)
	return w
}

// finishTask finishes x, and ends the waits that this completes.
func (f *fixture) finishTask(x *Execution, runTime time.Duration) {
	job := x.job
	f.Finish(x, runTime)
	if job == nil || job.HasQueuedTasks() || job.HasStartedTasks() {
		return
	}
	for w := f.NextCompletedWait(job); w != nil; w = f.NextCompletedWait(job) {
		f.EndWait(w)
	}
}

// runTasks starts count tasks, and finishes each before it starts the next.
func (f *fixture) runTasks(count int) {
	for range count {
		f.finishTask(f.startTask(), time.Millisecond)
	}
}

type noCancellations struct{}

func (noCancellations) IsWaitEnding(*Wait) bool  { return false }
func (noCancellations) IsJobCancelled(*Job) bool { return false }
