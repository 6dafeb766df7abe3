package pool

import (
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/backoff"
	"github.com/ctxpool/ctxpool/internal/freelist"
	"github.com/ctxpool/ctxpool/internal/interleave"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/watchdog"
	"github.com/ctxpool/ctxpool/internal/workers"
)

// A Pool runs the tasks of a queue on a set of workers.
type Pool struct {
	env   *task.Env
	Queue queue.Queue

	mu        interleave.Mutex
	workers   workers.Set
	watchdog  watchdog.Watchdog
	lifecycle lifecycle
	runners   list.List[*runner] // the threads and heirs
	freeHeirs freelist.List[runner]

	rejectedCount atomic.Uint64
	namedLevels   partitions.Registry
}

// Env returns what the pool's tasks have from their factory.
func (p *Pool) Env() *task.Env { return p.env }

// Lock acquires the lock, and closes the fast path.
func (p *Pool) Lock() {
	p.mu.Lock()
	p.Queue.BeginUpdate()
}

// LockWithBackoff is Lock for a goroutine that is likely to need the lock again at once. Two
// cores that alternate on it are several times slower than one.
func (p *Pool) LockWithBackoff() {
	const maxAttempts = 12
	for attempt := range maxAttempts {
		if p.mu.TryLock() {
			p.Queue.BeginUpdate()
			return
		}
		backoff.PauseAfter(attempt)
	}
	p.Lock()
}

// Unlock dispatches, releases the lock, and then wakes the goroutines that have been chosen.
func (p *Pool) Unlock() {
	p.dispatchLocked()
	if p.Queue.Wakeups.IsEmpty() {
		p.mu.Unlock()
		return
	}
	wakeups := p.Queue.Wakeups.Take()
	p.mu.Unlock()
	wakeups.Send()
}

// dispatchLocked acts on the state of the pool. Nothing else wakes or spawns a goroutine for
// queued work, or advances a shutdown.
func (p *Pool) dispatchLocked() {
	q := &p.Queue
	if p.workers.Max() != q.Scheduler.Root.Limit() || p.workers.IsBackendClosed() {
		p.applyMaxLocked()
	}
	q.AcceptBlocked()
	if q.Scheduler.WaitCount() > 0 {
		for p.spawnHeirLocked() || q.ResolveEvidentDeadlocks() {
			q.AcceptBlocked()
		}
		q.ScheduleDeadlockSearch()
	}
	if p.lifecycle.isObserved() || p.workers.IsBackendClosed() {
		p.advanceLifecycleLocked()
	}
	p.workers.Update(q.Scheduler.WorkerDemand(), q.Scheduler.Root.QueuedCount() > 0 || q.Admission.BlockedCount() > 0)
	if p.watchdog.IsEnabled() && q.Scheduler.Root.StartedCount() > 0 {
		p.watchdog.Start()
	}
	if q.ShouldOpenFastPath() && !p.workers.HasSurplus() && (q.Scheduler.Root.FreeCount() == 0 || p.workers.IsWorkerComing()) {
		q.OpenFastPath()
	}
	q.UpdateBatchHints()
}

// applyMaxLocked gives the scheduler a permit for each worker that there may be.
func (p *Pool) applyMaxLocked() {
	limit, q := p.workers.Max(), &p.Queue
	if p.workers.IsBackendClosed() {
		limit = max(min(limit, p.workers.LiveCount()), 1)
	}
	if limit != q.Scheduler.Root.Limit() {
		q.Scheduler.SetLimit(&q.Scheduler.Root, limit)
		q.Admission.NoteResize()
		q.NoteLimitChange()
	}
}

// Resize is factory.Pool.Resize.
func (p *Pool) Resize(count int) error { return p.workers.Resize(count) }

// PollBackend makes Max follow the cap of a borrowed pool. It must be called without the lock.
func (p *Pool) PollBackend() { p.workers.PollBackend() }
