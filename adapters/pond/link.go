package pond

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alitto/pond"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

const (
	maxPollInterval = 50 * time.Millisecond
	maxIdlePolls    = 45   // about two seconds
	maxBatchSize    = 1024 // tokens submitted in one poll
)

// A link borrows a pond pool.
//
// pond considers starting a worker only during a submission. It starts none if
// it counts one as idle, even one that is about to take another task, or if its
// resizing strategy declines. A function can thus stay in the queue of a pool
// that could grow. So Submit polls until its function starts, and while the pool
// could grow it submits tokens: tasks of which one runs the function.
type link struct {
	pool         *pond.WorkerPool
	contextEnded atomic.Bool // pond's Stopped does not report it

	mu       sync.Mutex      // held around TrySubmit, so that Detach waits for it
	attached context.Context // cancelled by Detach
	detach   context.CancelFunc
}

// A request is the state of one call of Submit. The link's mu guards its counters.
type request struct {
	*submission.Request
	tokenCount    int  // submitted and not started
	startedWorker bool // the last token that was submitted started a worker
	blockingCall  sync.WaitGroup
}

func newLink(pool *pond.WorkerPool) *link {
	attached, detach := context.WithCancel(context.Background())
	return &link{pool: pool, attached: attached, detach: detach}
}

func (l *link) Cap() int     { return l.pool.MaxWorkers() }
func (l *link) Closed() bool { return l.contextEnded.Load() || l.pool.Stopped() }

func (l *link) Detach() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.detach()
}

func (l *link) Submit(fn func()) error {
	r := &request{Request: submission.NewRequest(fn)}
	defer r.blockingCall.Wait()
	idlePolls := 0 // consecutive, with a worker idle and no task completed
	for interval := time.Millisecond; ; interval = min(2*interval, maxPollInterval) {
		completedCount := l.pool.CompletedTasks()
		l.submitTokens(r)
		select {
		case <-r.Done():
			return r.Wait()
		case <-l.attached.Done():
			r.Cancel(adapter.ErrClosed)
			return r.Wait()
		case <-time.After(interval):
		}
		// When a pool's context ends, its workers exit and still count as idle.
		idlePolls++
		if l.pool.IdleWorkers() <= 0 || l.pool.CompletedTasks() != completedCount {
			idlePolls = 0
		} else if idlePolls == maxIdlePolls {
			l.contextEnded.Store(true)
		}
	}
}

// submitTokens gives r a token if it has none, and then submits more until pond
// starts a worker.
func (l *link) submitTokens(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.attached.Err() != nil || l.Closed() {
		r.Cancel(adapter.ErrClosed)
	}
	if !r.IsPending() {
		return
	}
	token := func() { l.runToken(r) }
	for range maxBatchSize {
		if !l.shouldSubmitToken(r) {
			break
		}
		workerCount := l.pool.RunningWorkers()
		ignorePanic(func() {
			if l.pool.TrySubmit(token) {
				r.tokenCount++
			}
		})
		r.startedWorker = l.pool.RunningWorkers() > workerCount
		if r.startedWorker || !l.canGrow() {
			break
		}
	}
	// A call that blocks in pond cannot be cancelled at a shutdown. So make one only
	// when other calls are blocked, which would starve a TrySubmit.
	if r.tokenCount == 0 && l.pool.IdleWorkers() <= 0 && l.queueLength() > l.pool.MaxCapacity() {
		r.tokenCount++
		r.blockingCall.Go(func() { ignorePanic(func() { l.pool.Submit(token) }) })
	}
}

func (l *link) shouldSubmitToken(r *request) bool {
	isQueueFull := l.queueLength() >= l.pool.MaxCapacity()
	if !l.canGrow() { // avoid a certain rejection, since even that races with pond's Stop
		return r.tokenCount == 0 && (l.pool.IdleWorkers() > 0 || !isQueueFull)
	}
	// pond's own strategies, which share a type, agree to every nth submission. A
	// custom one may never agree, so its tokens get only a quarter of the queue.
	isBuiltIn := reflect.TypeOf(l.pool.Strategy()) == reflect.TypeOf(pond.Eager())
	return r.tokenCount == 0 || isBuiltIn || isQueueFull || l.queueLength() < l.pool.MaxCapacity()/4
}

// runToken runs r's function. If a worker was started for r, only the last token
// does, so that the worker first clears the others out of the queue.
func (l *link) runToken(r *request) {
	l.mu.Lock()
	r.tokenCount--
	shouldRun := r.tokenCount == 0 || !r.startedWorker
	l.mu.Unlock()
	if shouldRun {
		r.Run()
	}
}

func (l *link) canGrow() bool {
	return l.pool.IdleWorkers() <= 0 && l.pool.RunningWorkers() < l.pool.MaxWorkers()
}

// queueLength counts the tasks in pond's queue and the submitters blocked on it.
func (l *link) queueLength() int { return int(l.pool.WaitingTasks()) }

// ignorePanic calls submit. pond panics in a submission that its Stop overtakes,
// and the next poll then finds the pool stopped.
func ignorePanic(submit func()) {
	defer func() { _ = recover() }()
	submit()
}
