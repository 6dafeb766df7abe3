package client

import (
	"sync"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// A wait is a queue.Wait that a goroutine blocks on. Waits are recycled, so that blocking
// allocates nothing.
type wait struct {
	queue.Wait
	client   *Client
	relinkMu sync.Mutex // serializes relink
}

func (c *Client) newWait(caller *task.Caller) *wait {
	w, ok := c.freeWaits.Get().(*wait)
	if !ok {
		w = &wait{client: c}
		w.Init(w, wakeup.NewSignal())
	}
	w.Caller = *caller
	return w
}

func (w *wait) recycle() {
	w.Reset()
	w.client.freeWaits.Put(w)
}

// waitForAdmission blocks until the request of w has been accepted or refused.
func (w *wait) waitForAdmission() error {
	var jobDone <-chan struct{}
	if w.JobParent != nil {
		jobDone = w.JobParent.Done()
	}
	_, err := w.block(jobDone)
	return err
}

// block is called without the lock. It returns when w has ended, which the end of the caller's
// context also brings about. So does interrupt, which may be nil, with no error of its own.
func (w *wait) block(interrupt <-chan struct{}) (isComplete bool, err error) {
	isLinked := w.linkAcrossPools()
	if interrupt == nil && !w.Caller.CanEnd() { // much cheaper than a select
		<-w.Wakeup
	} else {
		w.selectWakeup(interrupt)
	}
	isComplete, err = w.IsComplete, w.Err
	if isLinked || w.mayAwaitRemoteCaller() {
		w.unlinkAcrossPools() // others may still refer to it
	} else {
		w.recycle()
	}
	return isComplete, err
}

func (w *wait) selectWakeup(interrupt <-chan struct{}) {
	var err error
	select {
	case <-w.Wakeup:
		return
	case <-w.Caller.Done():
		err = w.Caller.Err()
	case <-interrupt:
		if w.JobParent != nil {
			err = w.JobParent.Err()
		}
	}
	w.cancel(err)
	<-w.Wakeup
}

// cancel ends w with err, unless it has ended.
func (w *wait) cancel(err error) {
	p := w.client.Pool
	p.Lock()
	defer p.Unlock()
	p.Queue.Cancel(&w.Wait, err)
}
