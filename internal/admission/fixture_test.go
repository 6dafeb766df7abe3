package admission

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// A fixture drives a controller and a scheduler as a pool does.
type fixture struct {
	Controller
	t         *testing.T
	scheduler scheduler.Scheduler
	running   []*task // oldest first
}

type task struct {
	claim     Claim
	request   Request
	entry     scheduler.Entry
	execution scheduler.Execution
}

func newFixture(t *testing.T, limit, queueSize int) *fixture {
	f := &fixture{t: t}
	f.scheduler.Init(limit)
	f.Init(&f.scheduler.Root, queueSize)
	return f
}

func newScope(parent *Scope, limit, queueLimit int, isKey bool) *Scope {
	partition, s := new(scheduler.Partition), new(Scope)
	partition.Init(parent.Partition(), limit, 1, false)
	s.Init(partition, parent, queueLimit, isKey)
	return s
}

func newTask(claim Claim) *task {
	x := &task{claim: claim}
	x.request.Owner, x.entry.Owner = x, x
	return x
}

func (f *fixture) acceptTask(x *task) {
	f.Add(x.claim, 1)
	f.scheduler.Enqueue(&x.entry, x.claim.Scope.Partition(), nil, 1)
}

// submitTask accepts a task if claim has capacity, and otherwise blocks it.
func (f *fixture) submitTask(claim Claim) *task {
	x := newTask(claim)
	if f.FreeSlots(claim) > 0 {
		f.acceptTask(x)
	} else {
		f.Block(&x.request, claim)
	}
	return x
}

// acceptNextBlocked returns the blocked task that it has accepted, or nil.
func (f *fixture) acceptNextBlocked() *task {
	if f.BlockedCount() == 0 {
		return nil
	}
	r := f.Next()
	if r == nil {
		return nil
	}
	f.Unblock(r)
	f.acceptTask(r.Owner.(*task))
	return r.Owner.(*task)
}

// startTask returns the task that it has started, or nil.
func (f *fixture) startTask() *task {
	var started task
	e := f.scheduler.StartNext(&started.execution)
	if e == nil {
		return nil
	}
	started.claim = e.Owner.(*task).claim
	f.Add(started.claim, -1)
	f.running = append(f.running, &started)
	return e.Owner.(*task)
}

func (f *fixture) finishTask(index int) {
	x := f.running[index]
	f.running = slices.Delete(f.running, index, index+1)
	f.scheduler.Finish(&x.execution, time.Millisecond)
	f.NoteChange(x.claim.Scope)
}

// dispatchTasks accepts and starts all the tasks that it can.
func (f *fixture) dispatchTasks() {
	for hasChanged := true; hasChanged; {
		hasChanged = f.acceptNextBlocked() != nil || f.startTask() != nil
	}
}

func selectRandom[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }
