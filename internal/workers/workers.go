// Package workers gets a library's workers, parks them while they are idle, and returns
// them. It owns Min, Max and KeepAlive, and the sharing of a borrowed library pool. It knows
// nothing of tasks: its caller says how many more workers it could use.
//
// A worker is starting, then active or idle any number of times, and at last exiting. A
// worker that has been woken is also searching, until it has looked for a task.
package workers

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/list"
	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// MaxCount is the largest Max.
const MaxCount = 1_000_000

// Config is the settings of a Set, and its connection to its caller.
type Config struct {
	Min, Max  int // a Max of 0 takes the default
	KeepAlive time.Duration
	Backend   backend.Options

	// Lock guards the set. Its Unlock calls Update, and then sends Wakeups.
	Lock    sync.Locker
	Wakeups *wakeup.List
	Now     func() time.Duration
	// QueuedCount is called with the lock, and returns the number of queued tasks.
	QueuedCount func() int
	// Run is the whole lifetime of a worker, and is called without the lock. It calls either
	// Activate and later Exit, or else FailInitialization.
	Run func(*Worker)
	// HandleSpawnFailure is called with the lock, when the library has failed to give a worker.
	HandleSpawnFailure func(err error, isCrash bool)
}

// A Set is the workers of one pool. Its methods need the lock, unless they say otherwise.
type Set struct {
	config       Config
	max          int
	maxSearching int

	count          int // workers that the library has given and not got back
	liveCount      int // those that are not exiting
	startingCount  int
	idleCount      int
	searchingCount int
	coreCount      int // live workers that are among the Min

	idleCore, idleExtra list.List[*Worker] // longest idle first
	keepAliveTimer      locktimer.Timer

	demand    int  // as of the last Update
	isOpen    bool // false once a shutdown has begun
	isStopped bool
	spawning
	borrowing
}

// A Worker is one of a library's workers. Its goroutine may read its fields without the lock,
// since others write them only while it is idle.
type Worker struct {
	wakeup      wakeup.Signal
	state       state
	isCore      bool // it is one of the Min
	isSearching bool
	idleSince   time.Duration
	inIdle      list.Node[*Worker]

	// On a borrowed pool.
	requestedAt time.Duration
	sliceTimer  *time.Timer
	quota       int // tasks until it must be returned, or 0 for no limit
	isSliceOver atomic.Bool
}

type state uint8

const (
	starting state = iota
	active
	idle
	exiting
)

// Open opens the library's pool. It needs no lock, and starts no worker.
func (s *Set) Open(config Config) (err error) {
	cpuCount := runtime.GOMAXPROCS(0)
	s.config, s.isOpen, s.maxSearching = config, true, max(cpuCount/2, 1)
	s.max = cmp.Or(config.Max, max(cpuCount, config.Min))
	if s.backend, err = backend.Open(config.Backend, s.max); err != nil {
		return err
	}
	s.keepAliveTimer.Init(config.Lock, s.stopExpiredWorkers)
	s.retryTimer.Init(config.Lock, func() {})
	s.pollTimer.Init(config.Lock, s.pollOnTimer)
	if s.backend.IsBorrowed() {
		if err = s.initBorrowing(); err != nil {
			s.backend.Close()
		}
	}
	return err
}

// Max returns how many workers there may be.
func (s *Set) Max() int { return s.max }

// Count returns how many workers the set holds.
func (s *Set) Count() int { return s.count }

// LiveCount returns how many of those are not exiting.
func (s *Set) LiveCount() int { return s.liveCount }

// HasSurplus reports whether more than Max are live, which happens only after Max is lowered.
func (s *Set) HasSurplus() bool { return s.liveCount > s.max }

// IdleCount returns how many are parked.
func (s *Set) IdleCount() int { return s.idleCount }

// IsSearching reports whether a worker has been woken, and has yet to call EndSearch.
func (s *Set) IsSearching() bool { return s.searchingCount > 0 }

// IsWorkerComing reports whether more demand would make no difference until some worker has
// next called Update: one is searching, or none is idle and one has been requested.
func (s *Set) IsWorkerComing() bool {
	return s.searchingCount > 0 || s.idleCount == 0 && s.pendingCount > 0
}

// HasMin reports whether Min workers are initialized.
func (s *Set) HasMin() bool { return s.liveCount-s.startingCount >= min(s.config.Min, s.max) }

// IsAvailable reports whether more demand would promptly get a worker.
func (s *Set) IsAvailable() bool {
	return s.idleCount+s.searchingCount > 0 || s.count < s.max && s.retryDelay == 0 && !s.isBorrowed
}

// Update wakes or spawns workers for demand more tasks. hasBacklog says whether any work is
// queued or blocked, even if no worker could start it.
//
// It wakes only a few, each of which calls Update before it runs its task. So many workers
// start in a growing wave, and yet few do if the first empties the queue.
func (s *Set) Update(demand int, hasBacklog bool) {
	s.demand = demand
	for n := 0; n < 2 && s.idleCount > 0 && s.searchingCount < min(demand, s.maxSearching); n++ {
		s.unparkNewest()
	}
	if s.count < s.max && s.shortage() > s.pendingCount {
		s.spawnWorkers()
	}
	if s.isBorrowed {
		s.schedulePoll(hasBacklog)
	}
}

// unparkNewest wakes the worker that ran last, so that the others can expire.
func (s *Set) unparkNewest() {
	w := cmp.Or(s.idleCore.Last(), s.idleExtra.Last()).Value
	s.unpark(w)
	w.isSearching = true
	s.searchingCount++
}

func (s *Set) unpark(w *Worker) {
	s.idleListOf(w).Remove(&w.inIdle)
	w.state = active
	s.idleCount--
	s.config.Wakeups.Add(w.wakeup)
}

func (s *Set) idleListOf(w *Worker) *list.List[*Worker] {
	if w.isCore {
		return &s.idleCore
	}
	return &s.idleExtra
}

// promoteToCore makes w one of the Min if they are short, and reports whether it is one. They
// are particular workers, so that they keep their state.
func (s *Set) promoteToCore(w *Worker) bool {
	if !w.isCore && s.coreCount < s.config.Min {
		w.isCore = true
		s.coreCount++
	}
	return w.isCore
}

// Activate records that w has been initialized.
func (s *Set) Activate(w *Worker) {
	w.state = active
	s.startingCount--
	s.retryDelay = 0
	if !s.promoteToCore(w) && s.isBorrowed {
		s.startTimeSlice(w)
	}
}

// EndSearch records that w is about to look for a task.
func (s *Set) EndSearch(w *Worker) {
	if w.isSearching {
		w.isSearching = false
		s.searchingCount--
	}
}

// ShouldExit reports whether w, which is active, should call Exit instead of taking a task.
func (s *Set) ShouldExit(w *Worker) bool { return s.isStopped || s.HasSurplus() || w.IsSliceOver() }

// Park makes w idle. It should call Sleep once it has released the lock.
func (s *Set) Park(w *Worker) {
	w.state = idle
	s.idleCount++
	if !s.promoteToCore(w) {
		w.idleSince = s.config.Now()
		s.keepAliveTimer.Arm(s.config.KeepAlive)
	}
	s.idleListOf(w).PushBack(&w.inIdle, w)
}

// Sleep blocks a parked worker, without the lock, until it is active again or should exit.
func (w *Worker) Sleep() { <-w.wakeup }

// IsExiting reports whether w has been stopped while it was idle, or has called Exit.
func (w *Worker) IsExiting() bool { return w.state == exiting }

// Exit records that w, which is active, will take no more tasks.
func (s *Set) Exit(w *Worker) {
	if w.isCore {
		w.isCore = false
		s.coreCount--
	}
	if w.sliceTimer != nil {
		w.sliceTimer.Stop()
	}
	w.state = exiting
	s.liveCount--
}

func (s *Set) stopIdleWorker(w *Worker) {
	s.unpark(w)
	s.Exit(w)
}

// shrinkTo stops idle workers until only count are live. Those among the Min go last.
func (s *Set) shrinkTo(count int) {
	for s.liveCount > count && s.idleCount > 0 {
		s.stopIdleWorker(cmp.Or(s.idleExtra.First(), s.idleCore.First()).Value)
	}
}

// stopExpiredWorkers stops the workers that have been idle for KeepAlive.
func (s *Set) stopExpiredWorkers() {
	now := s.config.Now()
	for w := range s.idleExtra.All {
		switch remaining := s.config.KeepAlive - (now - w.idleSince); {
		case s.promoteToCore(w):
			s.idleExtra.Remove(&w.inIdle)
			s.idleCore.PushBack(&w.inIdle, w)
		case remaining > 0:
			s.keepAliveTimer.Arm(remaining)
			return
		default:
			s.stopIdleWorker(w)
		}
	}
}

// Resize changes Max. It must be called without the lock.
func (s *Set) Resize(count int) error {
	limit, _, _ := s.backend.Poll()
	switch {
	case count < 1 || count > MaxCount:
		return fmt.Errorf("ctxpool: max %d is not from 1 to %d", count, MaxCount)
	case count < s.config.Min:
		return fmt.Errorf("ctxpool: max %d is below min %d", count, s.config.Min)
	case limit > 0 && count > limit:
		return fmt.Errorf("ctxpool: max %d is above the borrowed pool's cap of %d", count, limit)
	}
	s.config.Lock.Lock()
	isOpen := s.isOpen
	s.config.Lock.Unlock()
	if !isOpen {
		return adapter.ErrClosed
	}
	if err := s.backend.Grow(count); err != nil {
		return err
	}
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	if count > s.max && !s.isBorrowed {
		s.abandonRequests() // they may be waiting in a library pool that has been replaced
	}
	s.requestedMax = count
	s.setMax(count)
	return nil
}

func (s *Set) setMax(count int) {
	s.max = count
	s.shrinkTo(count)
}

// BeginShutdown stops replacing the Min workers, and makes Resize fail.
func (s *Set) BeginShutdown() { s.isOpen = false }

// Stop makes every worker exit once it has no task, and spawns no more.
func (s *Set) Stop() {
	s.isStopped = true
	s.keepAliveTimer.Stop()
	s.retryTimer.Stop()
	s.pollTimer.Stop()
	s.shrinkTo(0)
}

// Close closes the library's pools, after Stop. It must be called without the lock.
func (s *Set) Close() { s.backend.Close() }
