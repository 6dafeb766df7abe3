package client

import (
	"sync/atomic"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
)

// OpenStream is queue.SourceJob.OpenStream for the route of r. values are those of the caller of j,
// for a listener if it is refused.
func (c *Client) OpenStream(j *queue.SourceJob, r *queue.Request, values *snapshot.Snapshot, seal, wakeReader func()) (err error) {
	if parent := &j.Options.Parent; parent.HasEnded() {
		err = parent.Err()
	} else {
		c.Pool.Lock()
		err = j.OpenStream(&r.Route, seal, wakeReader)
		c.Pool.Unlock()
	}
	if err != nil {
		return c.reportRejection(values, j.Options.ExecutorName, err)
	}
	return nil
}

// AdmitStream submits r for the first input of j. If that fails, so does j.
func (c *Client) AdmitStream(j *queue.SourceJob, r *queue.Request, values *snapshot.Snapshot) error {
	caller := j.Caller()
	r.Job, r.IsAwaited, r.IsFollowUp = &j.Job, true, true
	if err := c.admitAs(&caller, r); err != nil {
		j.Fail(err)
		return c.reportRejection(values, j.Options.ExecutorName, err)
	}
	return nil
}

// OfferInput says that the source of j has gained a further input.
func (c *Client) OfferInput(j *queue.SourceJob) {
	if j.NeedsRefresh() {
		c.Pool.LockWithBackoff()
		defer c.Pool.Unlock()
		j.Refresh()
	}
}

// WaitForInput suspends the caller of j until isReady is set, interrupt is ready or the caller's
// context ends. If that could never be, j fails with ErrDeadlock. It reports false, without
// waiting, if the caller is no task or the input has not been admitted.
func (c *Client) WaitForInput(j *queue.SourceJob, isReady *atomic.Bool, interrupt <-chan struct{}) (hasWaited bool) {
	caller := j.Caller()
	if queue.AssignmentOf(caller.Identity) == nil {
		return false
	}
	w := c.newWait(&caller)
	c.Pool.Lock()
	isWaiting := j.AwaitInput(&w.Wait, isReady)
	c.Pool.Unlock()
	if !isWaiting {
		w.recycle()
		return isReady.Load()
	}
	if isComplete, err := w.block(interrupt); !isComplete && err != nil && !caller.HasEnded() {
		j.Fail(err)
	}
	return true
}
