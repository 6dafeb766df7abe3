package admission

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ctxpool/ctxpool/internal/scheduler"
)

var seedCount = flag.Int("seed-count", 150, "number of random programs")

// A model decides who has capacity by counting its tasks, with no counter or index.
type model struct {
	*fixture
	random          *rand.Rand
	scopes          []*Scope // the root is first
	queueLimits     map[*Scope]int
	groups          []*Account
	queued, blocked []*task  // oldest first
	backlogs        []*Scope // one for each source job that has a backlog
}

func forEachSeed(t *testing.T, runProgram func(*model)) {
	for seed := range *seedCount {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			m := &model{fixture: newFixture(t, 1+random.IntN(4), random.IntN(7)), random: random}
			m.scopes, m.queueLimits, m.groups = []*Scope{&m.Root}, map[*Scope]int{}, []*Account{nil, nil, {}, {}, {}}
			t.Logf("root: limit %d, queueSize %d", m.Root.partition.Limit(), m.queueSize)
			for range random.IntN(10) {
				m.addRandomScope()
			}
			runProgram(m)
		})
	}
}

func (m *model) selectLimit() int {
	return selectRandom(m.random, []int{1, 1, 2, 3, scheduler.Unlimited})
}

func (m *model) addRandomScope() {
	parentIndex := m.random.IntN(len(m.scopes)) * m.random.IntN(2)
	queueLimit, isKey := max(m.random.IntN(7)-4, NoQueueLimit), m.random.IntN(3) == 0
	s := newScope(m.scopes[parentIndex], m.selectLimit(), queueLimit, isKey)
	m.t.Logf("scope %d: parent %d, limit %d, queueLimit %d, isKey %t", len(m.scopes), parentIndex, s.partition.Limit(), queueLimit, isKey)
	m.scopes = append(m.scopes, s)
	if queueLimit != NoQueueLimit {
		m.queueLimits[s] = queueLimit
	}
}

func (m *model) selectClaim() Claim {
	return selectRandom(m.random, m.scopes).NewClaim(selectRandom(m.random, m.groups))
}

func (m *model) describeClaim(claim Claim) string {
	return fmt.Sprintf("the claim in scope %d with ExemptDepth %d", slices.Index(m.scopes, claim.Scope), claim.ExemptDepth)
}

func countMatches[T any](items []T, matches func(T) bool) (count int) {
	for _, item := range items {
		if matches(item) {
			count++
		}
	}
	return count
}

func removeTask(tasks []*task, x *task) []*task {
	index := slices.Index(tasks, x)
	return slices.Delete(tasks, index, index+1)
}

func (s *Scope) contains(other *Scope) bool { return s.partition.Contains(other.partition) }

func (s *Scope) appliesTo(claim Claim) bool {
	return s.contains(claim.Scope) && s.partition.Depth() >= claim.ExemptDepth
}

func (m *model) countSlots(s *Scope) int {
	return countMatches(m.queued, func(x *task) bool { return s.appliesTo(x.claim) })
}

// isAtQueueLimit reports whether s has as many unfinished tasks as its limit plus its queue limit.
func (m *model) isAtQueueLimit(s *Scope) bool {
	queueLimit, hasQueueLimit := m.queueLimits[s]
	limit := s.partition.Limit()
	if limit == scheduler.Unlimited {
		limit = m.Root.partition.Limit()
	}
	startedCount := countMatches(m.running, func(x *task) bool { return s.contains(x.claim.Scope) })
	if slices.ContainsFunc(m.backlogs, s.contains) {
		startedCount = max(startedCount, limit)
	}
	return hasQueueLimit && startedCount+m.countSlots(s) >= limit+queueLimit
}

// findFullScope returns the innermost scope whose queue limit refuses claim, or nil.
func (m *model) findFullScope(claim Claim) *Scope {
	for _, s := range slices.Backward(m.scopes) {
		if s.appliesTo(claim) && m.isAtQueueLimit(s) {
			return s
		}
	}
	return nil
}

func (m *model) countUsedSlots() int {
	return m.countSlots(&m.Root) - m.Root.partition.StartableCount()
}

func (m *model) hasCapacity(claim Claim) bool {
	if m.findFullScope(claim) != nil {
		return false
	}
	lacksPermit := slices.ContainsFunc(m.scopes, func(s *Scope) bool {
		return s.contains(claim.Scope) && s.partition.FreeCount() <= min(m.countSlots(s), s.partition.Demand())
	})
	if claim.ExemptDepth > 0 || !lacksPermit {
		return true
	}
	usedCount := max(m.countUsedSlots(), 0)
	ownCount := countMatches(m.queued, func(x *task) bool { return x.claim.Account == claim.Account && x.claim.ExemptDepth == 0 })
	return usedCount < m.queueSize ||
		ownCount == 0 && usedCount < 2*m.queueSize ||
		ownCount < min(m.Root.partition.Limit(), m.queueSize) && 2*usedCount < 3*m.queueSize
}

func (m *model) submitAndCheck(claim Claim) *task {
	if m.FullScope(claim) != m.findFullScope(claim) {
		m.t.Fatalf("FullScope is wrong for %s", m.describeClaim(claim))
	}
	expected := m.hasCapacity(claim)
	x := m.submitTask(claim)
	if x.request.IsBlocked() == expected {
		m.t.Fatalf("FreeSlots > 0 is %t for %s, expected %t", !expected, m.describeClaim(claim), expected)
	}
	if expected {
		m.queued = append(m.queued, x)
	} else {
		m.blocked = append(m.blocked, x)
	}
	return x
}

// acceptAndCheck accepts blocked tasks until Next returns nil, and checks that no other has capacity.
func (m *model) acceptAndCheck() {
	for m.BlockedCount() > 0 {
		r := m.Next()
		if r == nil {
			break
		}
		x := r.Owner.(*task)
		// A request that has been blocked for long may use the whole reserve.
		mayBeOverdue := m.findFullScope(x.claim) == nil && m.countUsedSlots() < 2*m.queueSize
		if !m.hasCapacity(x.claim) && !mayBeOverdue {
			m.t.Fatalf("Next returned %s, which has no capacity", m.describeClaim(x.claim))
		}
		if m.blocked[slices.IndexFunc(m.blocked, func(other *task) bool { return other.claim == x.claim })] != x {
			m.t.Fatalf("Next did not return the oldest request with %s", m.describeClaim(x.claim))
		}
		m.Unblock(r)
		m.acceptTask(x)
		m.blocked, m.queued = removeTask(m.blocked, x), append(m.queued, x)
	}
	for _, x := range m.blocked {
		if m.hasCapacity(x.claim) {
			m.t.Fatalf("Next returned nil, but %s has capacity", m.describeClaim(x.claim))
		}
	}
}

// startAndCheck reports whether it has started a task.
func (m *model) startAndCheck() bool {
	m.acceptAndCheck()
	x := m.startTask()
	if x != nil {
		m.queued = removeTask(m.queued, x)
		m.acceptAndCheck()
	}
	return x != nil
}

func (m *model) startAllTasks() {
	for hasStarted := true; hasStarted; {
		hasStarted = m.startAndCheck()
	}
}

func (m *model) finishRandomTask() {
	if len(m.running) > 0 {
		m.finishTask(m.random.IntN(len(m.running)))
	}
}

func (m *model) submitRandomTask() {
	claim := m.selectClaim()
	if m.random.IntN(5) == 0 {
		claim.ExemptDepth = selectRandom(m.random, []int{1, 1, 2, 3, ExemptEverywhere})
	}
	m.submitAndCheck(claim)
}

func (m *model) cancelRandomTask() {
	if len(m.queued)+len(m.blocked) == 0 {
		return
	}
	x := selectRandom(m.random, slices.Concat(m.queued, m.blocked))
	if x.request.IsBlocked() {
		m.Unblock(&x.request)
		m.blocked = removeTask(m.blocked, x)
		return
	}
	m.scheduler.SetCount(&x.entry, 0)
	m.Add(x.claim, -1)
	m.queued = removeTask(m.queued, x)
}

func (m *model) changeRandomLimit() {
	s := selectRandom(m.random, m.scopes)
	if s == &m.Root {
		m.scheduler.SetLimit(s.partition, 1+m.random.IntN(6))
		m.NoteResize()
	} else {
		m.scheduler.SetLimit(s.partition, m.selectLimit())
		m.NoteChange(s)
	}
}

func (m *model) toggleBacklog() {
	if len(m.backlogs) > 0 {
		m.AddBacklog(m.backlogs[0], -1)
		m.backlogs = nil
		return
	}
	m.backlogs = append(m.backlogs, selectRandom(m.random, m.scopes))
	m.AddBacklog(m.backlogs[0], 1)
}

func TestRandomProgramsAgainstModel(t *testing.T) {
	forEachSeed(t, func(m *model) {
		var operations []func()
		add := func(minWeight, maxWeight int, operation func()) {
			operations = append(operations, slices.Repeat([]func(){operation}, minWeight+m.random.IntN(maxWeight-minWeight+1))...)
		}
		add(4, 10, m.submitRandomTask)
		add(1, 5, func() { m.startAndCheck() })
		add(1, 5, m.finishRandomTask)
		add(0, 2, m.cancelRandomTask)
		add(0, 2, m.changeRandomLimit)
		add(0, 1, m.toggleBacklog)
		for range 100 {
			selectRandom(m.random, operations)()
			m.acceptAndCheck()
		}
		if len(m.backlogs) > 0 {
			m.toggleBacklog()
		}
		for m.startAllTasks(); len(m.running) > 0; m.startAllTasks() {
			m.finishRandomTask()
		}
		m.checkIsEmpty()
	})
}

func (m *model) checkIsEmpty() {
	b := &m.Controller.blocked
	if len(m.blocked) > 0 || b.count != 0 || !b.all.IsEmpty() || m.accountCount != 0 {
		m.t.Errorf("the idle controller has state left, and %d requests are blocked", len(m.blocked))
	}
	for claim := range b.queues.All {
		m.t.Errorf("%s has a request queue", m.describeClaim(claim))
	}
	for index, s := range m.scopes {
		if s.QueuedCount() != 0 || s.slotCount != 0 || *s.account != (Account{}) ||
			slices.ContainsFunc(s.nodes, func(n *node) bool { return n.oldest != nil || len(n.children) > 0 }) {
			m.t.Errorf("scope %d is not empty", index)
		}
	}
}

// Each submitter submits again as soon as its task is accepted, so the pool is always full.
func TestStarvationUnderConstantOverload(t *testing.T) {
	const maxFinishCount = 2000
	forEachSeed(t, func(m *model) {
		submitters := make([]*task, 2+m.random.IntN(12))
		for index := range submitters {
			submitters[index] = m.submitTask(m.selectClaim())
		}
		isRandomOrder := m.random.IntN(2) == 0
		acceptedCounts := make([]int, len(submitters))
		for finishCount := 0; slices.Min(acceptedCounts) < 4; finishCount++ {
			if finishCount == maxFinishCount {
				for index, x := range submitters {
					m.t.Logf("%s was accepted %d times", m.describeClaim(x.claim), acceptedCounts[index])
				}
				m.t.Fatalf("a submitter starves while %d tasks finish", maxFinishCount)
			}
			for index := range submitters {
				for m.dispatchTasks(); !submitters[index].request.IsBlocked(); m.dispatchTasks() {
					acceptedCounts[index] += min(finishCount, 1)
					submitters[index] = m.submitTask(submitters[index].claim)
				}
			}
			if isRandomOrder {
				m.finishRandomTask()
			} else {
				m.finishTask(0)
			}
		}
	})
}
