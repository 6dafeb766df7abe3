package admission

import (
	"testing"

	"github.com/ctxpool/ctxpool/internal/cputime"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// fillSlots accepts and starts tasks with claim for as long as it has capacity, and returns their number.
func (f *fixture) fillSlots(claim Claim) (count int) {
	for ; f.FreeSlots(claim) > 0; count++ {
		f.acceptTask(newTask(claim))
		f.dispatchTasks()
	}
	return count
}

func assertCount(t *testing.T, name string, actual, expected int) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %d, expected %d", name, actual, expected)
	}
}

func TestReserveByAccountLength(t *testing.T) {
	f := newFixture(t, 3, 8)
	for index, expected := range []int{3 + 8, 3, 1, 1, 1, 1, 1, 0} {
		claim := f.Root.NewClaim(new(Account))
		if actual := f.FreeSlots(claim); actual != expected {
			t.Errorf("FreeSlots of account %d is %d, expected %d", index, actual, expected)
		}
		assertCount(t, "the number of accepted tasks", f.fillSlots(claim), expected)
	}
}

func TestFreePermitWithFullReserve(t *testing.T) {
	f := newFixture(t, 4, 1)
	limit := newScope(&f.Root, 1, NoQueueLimit, false)
	f.fillSlots(limit.NewClaim(nil))
	f.fillSlots(newScope(limit, 1, NoQueueLimit, false).NewClaim(nil))
	assertCount(t, "the number of queued tasks", f.Root.QueuedCount(), 2)
	assertCount(t, "the number of tasks accepted for free permits", f.fillSlots(f.Root.NewClaim(nil)), 3)
}

func TestAccountOfClaim(t *testing.T) {
	f, group := newFixture(t, 1, 1), new(Account)
	level := newScope(&f.Root, 1, NoQueueLimit, false)
	key := newScope(level, 1, NoQueueLimit, true)
	innerKey := newScope(newScope(key, 1, NoQueueLimit, false), 1, NoQueueLimit, true)
	if f.Root.NewClaim(group).Account != group || level.NewClaim(group).Account == group {
		t.Error("a group must be the account in the root, and only there")
	}
	if innerKey.NewClaim(nil).Account != key.NewClaim(nil).Account || key.NewClaim(nil).Account == level.NewClaim(nil).Account {
		t.Error("the outermost key must be the account")
	}
}

func TestCapacityUnderQueueLimits(t *testing.T) {
	f := newFixture(t, 4, 100)
	unlimited := newScope(&f.Root, scheduler.Unlimited, 3, false)
	inner := newScope(unlimited, 2, 0, false)
	assertCount(t, "Capacity of the root", f.Capacity(&f.Root), 104)
	assertCount(t, "Capacity of the outer scope", f.Capacity(unlimited), 7)
	assertCount(t, "Capacity of the inner scope", f.Capacity(inner), 2)
	assertCount(t, "the number of tasks in the inner scope", f.fillSlots(inner.NewClaim(nil)), 2)
	assertCount(t, "the number of other tasks in the outer scope", f.fillSlots(unlimited.NewClaim(nil)), 5)
}

// The account's first task cannot start, so it never has an empty queue.
func TestBlockedAccountAmongSingleTaskAccounts(t *testing.T) {
	const queueSize = 4
	f := newFixture(t, 2, queueSize)
	key := newScope(&f.Root, 1, NoQueueLimit, true)
	for range 3 {
		f.submitTask(key.NewClaim(nil))
		f.dispatchTasks()
	}
	for range queueSize {
		f.submitTask(f.Root.NewClaim(new(Account)))
		f.dispatchTasks()
	}
	blocked, finishCount := f.submitTask(key.NewClaim(nil)), 0
	for ; blocked.request.IsBlocked() && finishCount < 100; finishCount++ {
		f.finishTask(1)
		f.dispatchTasks()
		f.submitTask(f.Root.NewClaim(new(Account)))
	}
	if finishCount < 2*queueSize || finishCount > 3*queueSize {
		t.Errorf("the request was blocked while %d tasks finished, expected %d to %d", finishCount, 2*queueSize, 3*queueSize)
	}
}

func TestOrderOfExemptAndOrdinaryRequests(t *testing.T) {
	f := newFixture(t, 4, 4)
	ordinary := newScope(&f.Root, 1, 0, false).NewClaim(nil)
	exempt := ordinary
	exempt.ExemptDepth = 1
	f.fillSlots(ordinary)
	for index, expected := range []*task{f.submitTask(exempt), f.submitTask(ordinary), f.submitTask(exempt), f.submitTask(ordinary)} {
		f.finishTask(0)
		if f.acceptNextBlocked() != expected {
			t.Fatalf("request %d was not accepted in order", index)
		}
		f.dispatchTasks()
	}
}

func TestCostOfBlockedRequests(t *testing.T) {
	workloads := map[string]func(root, limit *Scope, index int) Claim{
		"OneAccount":      func(root, _ *Scope, _ int) Claim { return root.NewClaim(nil) },
		"Groups":          func(root, _ *Scope, _ int) Claim { return root.NewClaim(new(Account)) },
		"Keys":            func(root, _ *Scope, _ int) Claim { return newScope(root, 1, 0, true).NewClaim(nil) },
		"KeysInsideLimit": func(_, limit *Scope, _ int) Claim { return newScope(limit, 1, NoQueueLimit, true).NewClaim(nil) },
		"KeysInsideLimitAndGroups": func(root, limit *Scope, index int) Claim {
			if index%2 == 0 {
				return root.NewClaim(new(Account))
			}
			return newScope(limit, 1, NoQueueLimit, true).NewClaim(nil)
		},
		"OnePartitionAtLimit": func(_, limit *Scope, _ int) Claim { return limit.NewClaim(nil) },
	}
	settings := map[string]struct{ queueSize, queueLimit int }{
		"NoQueue": {0, NoQueueLimit}, "Queue": {8, NoQueueLimit}, "QueueLimit": {8, 1},
	}
	for workloadName, newClaim := range workloads {
		for settingName, setting := range settings {
			t.Run(workloadName+"/"+settingName, func(t *testing.T) {
				cputime.AssertLinear(t, 2000, func(size int) {
					f := newFixture(t, 4, setting.queueSize)
					limit := newScope(&f.Root, 1, setting.queueLimit, false)
					for index := range size {
						f.submitTask(newClaim(&f.Root, limit, index))
						f.dispatchTasks()
					}
					for range size {
						f.finishTask(0)
						f.dispatchTasks()
					}
					assertCount(t, "BlockedCount", f.BlockedCount(), 0)
				})
			})
		}
	}
}
