package ants

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

// BorrowMulti is [Borrow] for a MultiPool. Its cap is the sum of its pools' caps.
func BorrowMulti(p *ants.MultiPool) adapter.Opener {
	if p == nil {
		return adapter.Refuse(errors.New("ctxpool: nil ants MultiPool"))
	}
	return adapter.BorrowLinked(func() adapter.Link {
		attached, detach := context.WithCancel(context.Background())
		return &multiLink{pool: p, handoff: make(chan *submission.Request), attached: attached, detach: detach}
	})
}

const (
	maxRetryInterval      = 50 * time.Millisecond
	retentionPerStaleCall = 10 * time.Millisecond
)

// A multiLink borrows a MultiPool, which selects one of its pools for a function
// and blocks there even if another has an idle worker. So the link submits a
// blocked request again, and the first worker to receive it runs it.
//
// The other calls are then stale. They cannot be cancelled, and a pool that stays
// busy would collect one for each request. So while there are any, the link
// retains a worker that has run one request, for the next ones.
type multiLink struct {
	pool         *ants.MultiPool
	handoff      chan *submission.Request // retained workers receive from it
	attached     context.Context          // cancelled by Detach
	detach       context.CancelFunc
	callCount    atomic.Int64 // calls of pool.Submit in progress
	requestCount atomic.Int64 // requests that have made such a call and are pending
}

func (l *multiLink) Cap() int     { return max(l.pool.Cap(), 0) } // negative is no limit
func (l *multiLink) Closed() bool { return l.pool.IsClosed() }
func (l *multiLink) Detach()      { l.detach() }

func (l *multiLink) staleCallCount() int64 { return l.callCount.Load() - l.requestCount.Load() }

func (l *multiLink) Submit(fn func()) error {
	request := submission.NewRequest(fn)
	if l.staleCallCount() > 0 && l.awaitWorker(request, time.Millisecond) {
		return request.Wait()
	}
	l.requestCount.Add(1)
	defer l.requestCount.Add(-1)
	l.submitAsync(request)
	for interval := time.Millisecond; !l.awaitWorker(request, interval); interval = min(2*interval, maxRetryInterval) {
		if saturated, total := l.countSaturatedPools(); saturated < total { // ants does not report idle workers
			l.submitAsync(request)
		}
	}
	return request.Wait()
}

// awaitWorker waits until request has a worker or is cancelled. It returns false after timeout.
func (l *multiLink) awaitWorker(request *submission.Request, timeout time.Duration) bool {
	select {
	case <-request.Done():
	case l.handoff <- request:
	case <-l.attached.Done():
		request.Cancel(adapter.ErrClosed)
	case <-time.After(timeout):
		return false
	}
	return true
}

func (l *multiLink) submitAsync(request *submission.Request) {
	l.callCount.Add(1)
	go func() {
		defer l.callCount.Add(-1)
		if l.attached.Err() != nil {
			return
		}
		if err := l.pool.Submit(func() { l.runAndRetain(request) }); err != nil {
			request.Cancel(translateError(err))
		}
	}()
}

// runAndRetain runs request, and then retains its worker for as long as the stale
// calls justify, or until another user of the MultiPool may be waiting for it.
func (l *multiLink) runAndRetain(request *submission.Request) {
	countOtherCalls := func() int64 { return max(int64(l.pool.Waiting())-l.callCount.Load(), 0) }
	startTime, initialOtherCalls := time.Now(), countOtherCalls()
	isUncontended := func() bool { // other users may be blocked, but only in the pool that stays busy
		otherCalls := countOtherCalls()
		saturated, _ := l.countSaturatedPools()
		return otherCalls == 0 || otherCalls <= initialOtherCalls && saturated == 1
	}
	if !request.Run() {
		return
	}
	for time.Since(startTime) < time.Duration(l.staleCallCount())*retentionPerStaleCall && isUncontended() {
		select {
		case next := <-l.handoff:
			next.Run()
		case <-l.attached.Done():
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// countSaturatedPools counts the pools that have a blocked submitter, and all pools.
func (l *multiLink) countSaturatedPools() (saturated, total int) {
	for ; ; total++ {
		blocked, err := l.pool.WaitingByIndex(total)
		if err != nil {
			return saturated, total
		}
		saturated += min(blocked, 1)
	}
}
