// Package queue is the work that a pool has: its submissions, its jobs, and the waits for them.
// It joins the scheduler, admission and the fast path, and applies the rules that need more than
// one of them. It starts no goroutine and never blocks. Its caller holds the pool's lock, unless
// a method says otherwise.
//
// A [Work] is one task, and a [Job] is tasks that are awaited and cancelled together. A [Request]
// for either is accepted (admit.go), perhaps after its submitter has blocked (blocked.go), and
// becomes a submission in the scheduler (submission.go). A task is dequeued as a [Claimed],
// into an [Assignment] to be run or into [Aborts]. In both cases it ends in [Queue.Finish].
package queue

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/cancelwatch"
	"github.com/ctxpool/ctxpool/internal/freelist"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// A Queue is the work of one pool. Its caller may read the exported parts, and may change the
// limit of the root, the pause and the settings of the tree.
type Queue struct {
	Owner any // for the caller
	env   *task.Env
	hooks Hooks

	// These have fields that are used without the lock.
	fastPath   fastPath
	Clock      locktimer.Clock
	batchHints batchHints
	// RemoteWaitCount counts the waits of its tasks on other pools. The caller changes it with the lock.
	RemoteWaitCount atomic.Int32
	_               [64]byte

	Scheduler scheduler.Scheduler
	Admission admission.Controller
	Tree      partitions.Tree
	Wakeups   wakeup.List // for the caller to send, once it has released the lock

	state           State
	counters        Counters
	cancelWatcher   cancelwatch.Watcher
	deadlock        deadlockDetection
	taskWaits       list.List[*Wait]      // whose callers are tasks, of any queue
	streams         list.List[*SourceJob] // that may read further inputs
	lastSourceJob   *SourceJob            // the last that started an input, until it is closed or no task runs
	mayHaveBatch    bool                  // some task has been running ever since a source job started an input
	freeSubmissions freelist.List[submission]
}

// Hooks are what a Queue needs from its caller.
type Hooks struct {
	Lock sync.Locker
	// Deliver is called without the lock, and gives each aborted task its outcome.
	Deliver func(*Aborts)
	// Assignments yields those of the threads and heirs.
	Assignments iter.Seq[*Assignment]
}

// A State says whose work a Queue accepts. It only advances.
type State uint8

// The States.
const (
	Open       State = iota
	Restricted       // only that of the factory's running tasks and daemons
	Stopped          // nobody's
)

// Counters are the totals of a Queue.
type Counters struct {
	Accepted, Succeeded, Failed, Aborted uint64
	Blocked                              int // submitters
	Aborting                             int // tasks that are in an Aborts
}

// Init prepares q for a pool with the given Max and Queue.
func (q *Queue) Init(env *task.Env, limit, queueSize int, hooks Hooks) {
	q.env, q.hooks = env, hooks
	q.Scheduler.Init(limit)
	q.Admission.Init(&q.Scheduler.Root, queueSize)
	q.Tree.Init(&q.Scheduler, &q.Admission)
	q.Clock.Init(hooks.Lock, env.Now)
	q.cancelWatcher.Init(hooks.Lock)
	q.deadlock.timer.Init(hooks.Lock, q.resolveAllDeadlocks)
}

// BeginUpdate must be called whenever the lock has been acquired. It gives the scheduler the
// tasks of the fast path.
func (q *Queue) BeginUpdate() {
	q.deadlock.isCurrent = false
	if q.fastPath.isOpen {
		q.closeFastPath()
	}
}

// Counters returns the totals of q.
func (q *Queue) Counters() Counters { return q.counters }

// IsIdle reports whether q has no unfinished task and no blocked submitter.
func (q *Queue) IsIdle() bool {
	return q.Scheduler.Root.IsIdle() && q.counters.Aborting == 0 && q.counters.Blocked == 0
}

// CountTasks counts the permits in use and the queued tasks of the subtree of n. A task for
// which a permit is waiting counts as running.
func (q *Queue) CountTasks(n *partitions.Node) (runningCount, queuedCount int) {
	queuedCount = n.Scope.QueuedCount()
	startingCount := queuedCount
	for partition := n.Partition; partition != nil; partition = partition.Parent() {
		startingCount = min(startingCount, partition.StartableCount())
	}
	if q.Scheduler.IsPaused() {
		startingCount = 0
	}
	return n.Partition.HeldCount() + startingCount, queuedCount - startingCount
}

// SetState refuses the blocked submitters that the new state excludes, and seals their streams.
// After Stopped, the caller must call AbortAll.
func (q *Queue) SetState(state State) {
	q.SealStreams(state != Stopped)
	q.state = state
	q.refuseBlocked()
}

// StopTimers is called when q will have no more work.
func (q *Queue) StopTimers() {
	q.Clock.Stop()
	q.cancelWatcher.Stop()
	q.deadlock.timer.Stop()
}
