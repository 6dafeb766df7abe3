package workers

import (
	"errors"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/usercode"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

const (
	minRetryDelay         = time.Millisecond
	maxDelayAfterFailure  = 100 * time.Millisecond
	maxDelayAfterFullPool = 8 * time.Millisecond

	// requestsPerSearcher bounds the pending requests. With more, a burst of tasks that
	// block gets workers faster than the cores can use them.
	requestsPerSearcher = 8
)

// spawning is a set's requests to its library for workers.
type spawning struct {
	backend      *backend.Backend
	pendingCount int // requests that have not been served
	generation   int // advances when the pending requests are abandoned
	retryDelay   time.Duration
	retryTimer   locktimer.Timer // while it is armed, there are no new requests
}

// spawnWorkers requests the workers that the demand needs.
func (s *Set) spawnWorkers() {
	count := min(s.shortage(), s.max-s.count) - s.pendingCount
	if count <= 0 || s.retryTimer.IsArmed() || s.isBackendClosed || s.isStopped {
		return
	}
	if !s.isStarved || s.retryDelay > 0 {
		maxPending := min(max(s.count, 1), requestsPerSearcher*s.maxSearching)
		count = min(count, 2, maxPending-s.pendingCount)
	}
	for range count {
		s.pendingCount++
		go s.spawnWorker(s.generation)
	}
}

// shortage returns how many more workers there should be.
func (s *Set) shortage() (count int) {
	if s.idleCount == 0 && s.searchingCount == 0 {
		count = s.demand - s.startingCount
	}
	if s.isOpen {
		count = max(count, s.config.Min-s.liveCount)
	}
	return count
}

// spawnWorker asks the library for one worker, on a goroutine that may block.
func (s *Set) spawnWorker(generation int) {
	w := &Worker{wakeup: wakeup.NewSignal()}
	if s.isBorrowed {
		w.requestedAt = s.config.Now()
	}
	o := usercode.Outcome{Guard: s.config.Backend.Guard}
	defer func() {
		if o.Err != nil {
			s.handleRefusal(generation, &o)
		}
	}()
	isRegistered := false
	run := func() {
		isRegistered = s.register(generation)
		if isRegistered {
			s.config.Run(w)
		}
	}
	o.CallAndRecover(func() error {
		return s.backend.Submit(run, func(isAbandoned bool) {
			if isRegistered {
				s.unregister(isAbandoned)
			}
		})
	})
}

// register counts a worker that the library has given, unless none is needed any more.
func (s *Set) register(generation int) bool {
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	if generation == s.generation {
		s.pendingCount--
	}
	s.wasServed, s.isStarved = true, s.isStarved && s.pendingCount > 0
	if s.count >= s.max || s.isStopped || s.shortage() <= 0 {
		return false
	}
	s.count++
	s.liveCount++
	s.startingCount++
	return true
}

// unregister records that a worker has been returned. If the library pool was abandoned,
// the requests that it has will never be served.
func (s *Set) unregister(isAbandoned bool) {
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	s.count--
	if isAbandoned {
		s.abandonRequests()
	}
}

func (s *Set) abandonRequests() {
	s.generation++
	s.pendingCount = 0
}

func (s *Set) handleRefusal(generation int, o *usercode.Outcome) {
	_, isClosed, _ := s.backend.Poll()
	isClosed = isClosed || s.isBorrowed && errors.Is(o.Err, adapter.ErrClosed)
	isFull, err := errors.Is(o.Err, adapter.ErrFull), NewStartError(o.Err)
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	if generation != s.generation || s.isStopped {
		return
	}
	s.pendingCount--
	switch {
	case isClosed:
		s.markBackendClosed()
	case isFull:
		s.backOff(maxDelayAfterFullPool)
	default:
		s.backOff(maxDelayAfterFailure)
		s.config.HandleSpawnFailure(err, o.IsThreadStateInvalid)
	}
}

// NewStartError wraps the reason why a thread could not start. It calls a method of cause, so
// it must be called without the lock.
func NewStartError(cause error) error { return fmt.Errorf("ctxpool: starting a thread: %w", cause) }

// FailInitialization records that a worker will exit without having been activated.
func (s *Set) FailInitialization() {
	s.startingCount--
	s.liveCount--
	s.backOff(maxDelayAfterFailure)
}

func (s *Set) backOff(maxDelay time.Duration) {
	if !s.retryTimer.IsArmed() {
		s.retryDelay = min(max(2*s.retryDelay, minRetryDelay), maxDelay)
		s.retryTimer.Arm(s.retryDelay)
	}
}
