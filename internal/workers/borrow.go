package workers

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/locktimer"
)

const (
	// timeSlice is how long a borrowed worker may always be kept, active or idle.
	timeSlice = time.Millisecond
	// No library announces that it was resized or stopped, so the set polls it, this far
	// apart at most, while there is a backlog.
	maxPollDelay = 16 * time.Millisecond
)

// borrowing is the state that only a borrowed library pool needs.
type borrowing struct {
	isBorrowed      bool
	requestedMax    int // Max, as far as the library's cap allows
	isBackendClosed bool
	wasServed       bool // a request has been served since the last poll
	isStarved       bool // requests wait in the library's queue, so all that are needed should join it now
	isPolling       bool
	pollDelay       time.Duration // 0 while there is no backlog
	pollTimer       locktimer.Timer
}

func (s *Set) initBorrowing() error {
	limit, isClosed, _ := s.backend.Poll()
	s.isBorrowed, s.requestedMax, s.config.KeepAlive = true, cmp.Or(s.config.Max, MaxCount), timeSlice
	s.max = s.clampMax(limit)
	switch {
	case s.config.Min > s.max:
		return fmt.Errorf("ctxpool: min %d is above the borrowed pool's cap of %d", s.config.Min, s.max)
	case isClosed:
		return backend.ErrStopped
	}
	return nil
}

// clampMax returns Max under the library's limit, which is 0 if it has none.
func (s *Set) clampMax(limit int) int { return min(s.requestedMax, cmp.Or(max(limit, 0), MaxCount)) }

// IsBackendClosed reports whether the borrowed pool has been stopped, so that no more workers
// will come. Those that the set has carry on.
func (s *Set) IsBackendClosed() bool { return s.isBackendClosed }

func (s *Set) markBackendClosed() {
	s.isBackendClosed = true
	s.abandonRequests()
}

func (s *Set) schedulePoll(hasBacklog bool) {
	if s.pollTimer.IsArmed() || s.isPolling || s.isBackendClosed {
		return
	}
	if !hasBacklog && s.pendingCount == 0 {
		s.pollDelay = 0
		return
	}
	s.wasServed = s.pendingCount == 0
	s.pollDelay = min(max(2*s.pollDelay, timeSlice), maxPollDelay)
	s.pollTimer.Arm(s.pollDelay)
}

func (s *Set) pollOnTimer() {
	s.isStarved = s.pendingCount > 0 && (s.isStarved || !s.wasServed)
	s.isPolling = true
	s.config.Lock.Unlock()
	s.PollBackend()
	s.config.Lock.Lock()
	s.isPolling = false
}

// PollBackend makes Max follow a borrowed pool's cap, and notices that it has been stopped. It
// must be called without the lock.
func (s *Set) PollBackend() {
	limit, isClosed, ok := s.backend.Poll()
	if !ok {
		return
	}
	s.config.Lock.Lock()
	defer s.config.Lock.Unlock()
	s.setMax(s.clampMax(limit))
	if isClosed && s.pendingCount > 0 { // it may have dropped them
		s.markBackendClosed()
	}
}

// startTimeSlice limits how long w is kept.
//
// A worker that had to wait in the library's queue is kept for four times as long as that,
// but only for as many tasks as are queued now. Had those been submitted to the library one by
// one, they would have been ahead of its other users' later work too.
func (s *Set) startTimeSlice(w *Worker) {
	length := 4 * (s.config.Now() - w.requestedAt)
	if length > timeSlice && s.pollDelay > 0 {
		w.quota = max(s.config.QueuedCount(), 1)
	} else {
		length = timeSlice
	}
	w.sliceTimer = time.AfterFunc(length, func() {
		s.config.Lock.Lock()
		defer s.config.Lock.Unlock()
		switch {
		case w.isCore:
		case w.state == idle:
			s.stopIdleWorker(w)
		default:
			w.isSliceOver.Store(true)
		}
	})
}

// CountTask records that w has started a task. It needs no lock.
func (w *Worker) CountTask() {
	if w.quota > 0 {
		w.quota--
		w.isSliceOver.CompareAndSwap(false, w.quota == 0)
	}
}

// IsSliceOver reports whether w must be returned to a borrowed pool. It needs no lock.
func (w *Worker) IsSliceOver() bool { return w.isSliceOver.Load() }
