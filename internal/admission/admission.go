// Package admission decides whether a pool has capacity for a task, and which blocked
// submitter is accepted next. It is a state machine: it has no goroutine, lock, channel or
// clock, and its caller serializes all calls. It reads the scheduler's partitions, and never
// changes them.
//
// An accepted task holds a queue slot until it starts. A task for which a permit is waiting
// always gets one. Otherwise there are Queue slots for anybody, and a reserve of as many
// again for accounts that have little queued, so that one account's burst cannot exclude the
// others. A partition may also have a queue limit of its own.
package admission

import (
	"math"

	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// NoQueueLimit is the queue limit of a partition that only the pool's capacity bounds.
const NoQueueLimit = -1

// ExemptEverywhere is the Claim.ExemptDepth of a task that takes no queue slot at all.
const ExemptEverywhere = math.MaxInt32

// A Controller is the admission state of one pool.
type Controller struct {
	Root          Scope
	queueSize     int
	acceptedCount uint64 // tasks that have taken a slot
	accountCount  int    // accounts that hold a slot
	blocked       blockedRequests
}

// A Scope is the admission state of one partition.
type Scope struct {
	partition  *scheduler.Partition
	parent     *Scope
	queueLimit int
	account    *Account // of its tasks; it is ownAccount, or that of an ancestor
	isInKey    bool
	ownAccount Account

	// These count over the subtree.
	queuedCount  int // tasks that are accepted and have not started
	slotCount    int // those of them that are not exempt here
	backlogCount int // Maps that have inputs which are not yet accepted

	nodes []*node // indexed by rule; nil until a submitter has blocked in the subtree
}

// An Account is the unit for which the reserve is rationed. The zero Account is empty.
type Account struct {
	slotCount int
	queue     *requestQueue // of its blocked submitters; unused by the account of a key
}

// A Claim says what a task counts against.
type Claim struct {
	Scope   *Scope
	Account *Account
	// The task takes no slot in the scopes whose depth is below ExemptDepth. So if that is
	// not zero, it needs none of the pool's capacity.
	ExemptDepth int
}

// Init prepares c for a pool with queueSize slots, whose root partition is root.
func (c *Controller) Init(root *scheduler.Partition, queueSize int) {
	c.queueSize = queueSize
	c.Root = Scope{partition: root, queueLimit: NoQueueLimit}
	c.Root.account = &c.Root.ownAccount
}

// Init makes s the scope of partition, inside parent. isKey says that it is one key of a
// keyed level. The account of a task is its outermost key, or else its innermost partition.
func (s *Scope) Init(partition *scheduler.Partition, parent *Scope, queueLimit int, isKey bool) {
	s.partition, s.parent, s.queueLimit, s.isInKey = partition, parent, queueLimit, isKey || parent.isInKey
	s.account = &s.ownAccount
	if parent.isInKey {
		s.account = parent.account
	}
}

// Partition returns the partition of s.
func (s *Scope) Partition() *scheduler.Partition { return s.partition }

// QueuedCount returns the number of accepted tasks in the subtree that have not started.
func (s *Scope) QueuedCount() int { return s.queuedCount }

// NewClaim returns the claim of a task in s. group, if not nil, is the account of its group,
// which applies only in the root.
func (s *Scope) NewClaim(group *Account) Claim {
	if group != nil && s.parent == nil {
		return Claim{Scope: s, Account: group}
	}
	return Claim{Scope: s, Account: s.account}
}

// QueueSize returns the number of slots that anybody may use.
func (c *Controller) QueueSize() int { return c.queueSize }

// Capacity returns the most unfinished tasks that s may have, without the reserve.
func (c *Controller) Capacity(s *Scope) int {
	capacity := c.Root.partition.Limit() + c.queueSize
	for ; s != nil; s = s.parent {
		if s.queueLimit != NoQueueLimit {
			capacity = min(capacity, c.limitOf(s)+s.queueLimit)
		}
	}
	return capacity
}

// Add records that count tasks have been accepted. If count is negative, they have started
// or been aborted.
func (c *Controller) Add(claim Claim, count int) {
	for s := claim.Scope; s != nil; s = s.parent {
		s.queuedCount += count
		if s.partition.Depth() >= claim.ExemptDepth {
			s.slotCount += count
		}
	}
	if claim.ExemptDepth == 0 {
		c.addToAccount(claim.Account, count)
	}
	if count < 0 {
		c.NoteChange(claim.Scope)
	}
}

func (c *Controller) addToAccount(account *Account, count int) {
	c.acceptedCount += uint64(max(count, 0))
	c.accountCount += min(account.slotCount+count, 1) - min(account.slotCount, 1)
	account.slotCount += count
	if count < 0 && account.queue != nil { // its tier may be lower
		account.queue.attachLeaves()
	}
}

// AddBacklog records that delta more Maps in s have inputs which are not yet accepted.
func (c *Controller) AddBacklog(s *Scope, delta int) {
	c.NoteChange(s)
	for ; s != nil; s = s.parent {
		s.backlogCount += delta
	}
}

// FreeSlots returns how many tasks with the given claim could be accepted now.
func (c *Controller) FreeSlots(claim Claim) int {
	free := math.MaxInt
	for s := claim.Scope; s.parent != nil && s.partition.Depth() >= claim.ExemptDepth; s = s.parent {
		if s.queueLimit != NoQueueLimit {
			free = min(free, c.freeUnderQueueLimit(s))
		}
	}
	if claim.ExemptDepth > 0 {
		return max(free, 0)
	}
	headroom := math.MaxInt
	for s := claim.Scope; s != nil; s = s.parent {
		headroom = min(headroom, s.headroom())
	}
	return max(min(free, headroom+c.freeQueueSlots(claim.Account)), 0)
}

// FullScope returns the innermost scope whose queue limit refuses claim, or nil.
func (c *Controller) FullScope(claim Claim) *Scope {
	for s := claim.Scope; s.parent != nil && s.partition.Depth() >= claim.ExemptDepth; s = s.parent {
		if s.queueLimit != NoQueueLimit && c.freeUnderQueueLimit(s) <= 0 {
			return s
		}
	}
	return nil
}

// OutermostFullPartition returns the outermost partition whose queue limit refuses claim, or nil.
func (c *Controller) OutermostFullPartition(claim Claim) (outermost *scheduler.Partition) {
	for s := c.FullScope(claim); s != nil; s = c.FullScope(claim) {
		outermost, claim.Scope = s.partition, s.parent
	}
	return outermost
}

func (c *Controller) limitOf(s *Scope) int {
	if limit := s.partition.Limit(); limit != scheduler.Unlimited {
		return limit
	}
	return c.Root.partition.Limit()
}

func (c *Controller) freeUnderQueueLimit(s *Scope) int {
	freePermits := c.limitOf(s) - s.partition.HeldCount()
	if s.backlogCount > 0 { // inputs that have no slot will take them
		freePermits = min(freePermits, 0)
	}
	return freePermits + s.queueLimit - s.slotCount
}

// headroom returns how many free permits of s no task with a slot is about to take.
func (s *Scope) headroom() int {
	return max(s.partition.FreeCount()-min(s.slotCount, s.partition.Demand()), 0)
}

// usedQueueSlots counts the tasks that hold a slot and have no permit waiting for them.
func (c *Controller) usedQueueSlots() int {
	return max(c.Root.slotCount-c.Root.partition.StartableCount(), 0)
}

// freeQueueSlots returns how many slots of the queue and the reserve account may still take.
func (c *Controller) freeQueueSlots(account *Account) int {
	used := c.usedQueueSlots()
	free := max(c.queueSize-used, min(c.slotLimit(shortQueue)-used, c.shortQueueLength()-account.slotCount), 0)
	if account.slotCount == 0 && used < c.slotLimit(emptyQueue) {
		return max(free, 1)
	}
	return free
}

// A tier says how much of the reserve an account may use.
type tier uint8

const (
	emptyQueue tier = iota // the account has nothing queued: the whole reserve
	shortQueue             // fewer than shortQueueLength tasks: its first half
	longQueue              // none of it
	tierCount
)

func (c *Controller) shortQueueLength() int { return min(c.Root.partition.Limit(), c.queueSize) }

func (c *Controller) tierOf(account *Account) tier {
	switch {
	case account.slotCount == 0:
		return emptyQueue
	case account.slotCount < c.shortQueueLength():
		return shortQueue
	}
	return longQueue
}

// slotLimit returns the number of used slots from which an account of tier t is refused.
func (c *Controller) slotLimit(t tier) int {
	switch t {
	case emptyQueue:
		return 2 * c.queueSize
	case shortQueue:
		return c.queueSize + (c.queueSize+1)/2
	}
	return c.queueSize
}
