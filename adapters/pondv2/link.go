package pondv2

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

// A dequeued function must start within maxStartChecks checks. Counting checks,
// not elapsed time, keeps a suspension of the whole process from causing a timeout.
const (
	checkInterval  = 250 * time.Millisecond
	maxStartChecks = 20
)

var errSubpool = errors.New("the borrowed pond pool accepted a function and did not start it: " +
	"subpools are not supported; borrow the top-level pool and use contextexec.WithLimit")

// A link borrows a pond pool.
type link struct {
	pool         pond.Pool
	lastSize     atomic.Int64 // MaxConcurrency at the last call of Cap
	callCount    atomic.Int64 // calls of pool.Go in progress
	overdueCount atomic.Int64 // functions that timed out and that pond has not called since

	mu       sync.Mutex      // orders wakeSubmitters with Detach
	attached context.Context // cancelled by Detach
	detach   context.CancelFunc
}

func newLink(pool pond.Pool) *link {
	attached, detach := context.WithCancel(context.Background())
	return &link{pool: pool, attached: attached, detach: detach}
}

func (l *link) Closed() bool { return l.pool.Stopped() }

func (l *link) Detach() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.detach()
}

// Submit blocks until fn starts, so that it can report a function that was dropped.
func (l *link) Submit(fn func()) error {
	if l.overdueCount.Load() > 0 { // each dropped function costs a subpool one worker permanently
		return errSubpool
	}
	request := submission.NewRequest(fn)
	l.callCount.Add(1)
	err := l.pool.Go(func() {
		if !request.Run() {
			l.overdueCount.Add(-1)
		}
	})
	l.callCount.Add(-1)
	if err != nil {
		return translateError(err)
	}
	if l.waitForStart(request) && request.Cancel(errSubpool) {
		l.overdueCount.Add(1)
		return errSubpool
	}
	return nil
}

// waitForStart waits until request starts, the pool stops or the link is detached.
// A top-level pool starts a function as soon as it is out of the queue. A subpool
// passes it to its parent, which may have dropped it, so that wait has a timeout.
func (l *link) waitForStart(request *submission.Request) (timedOut bool) {
	for checkCount := 0; checkCount < maxStartChecks; {
		if checkCount > 0 || l.pool.WaitingTasks() == 0 {
			checkCount++
		}
		select {
		case <-request.Done():
			return false
		case <-l.attached.Done():
			return false
		case <-time.After(checkInterval):
		}
		if l.Closed() {
			return false
		}
		runtime.Gosched() // under CPU overload, wait in the run queue as pond's worker does
	}
	return true
}

func (l *link) Cap() int {
	size := l.pool.MaxConcurrency()
	lastSize := l.lastSize.Swap(int64(size))
	if int64(size) != lastSize && l.callCount.Load() > 0 && l.pool.RunningWorkers() < int64(size) {
		go l.wakeSubmitters()
	}
	if size == math.MaxInt {
		return 0
	}
	return size
}

// wakeSubmitters wakes the calls that are blocked in pool.Go after the pool has
// grown. pond's Resize does not, but a submission that starts a worker does.
func (l *link) wakeSubmitters() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.attached.Err() == nil {
		l.pool.TrySubmit(func() {})
	}
}
