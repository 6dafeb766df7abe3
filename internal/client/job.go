package client

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/task"
)

// SubmitAndWait submits r for the caller of its job, and then waits as Wait does. values are
// that caller's, for a listener if r is refused.
func (c *Client) SubmitAndWait(r *queue.Request, values *snapshot.Snapshot) error {
	p, j, caller := c.Pool, r.Job, r.Job.Caller()
	if caller.HasEnded() {
		return c.reportRejection(values, j.Options.ExecutorName, caller.Err())
	}
	r.IsAwaited = true
	blocked, err := c.lockAndAdmit(&caller, r)
	if blocked != nil {
		p.Unlock()
		err = blocked.waitForAdmission()
		p.Lock()
	}
	if err != nil {
		p.Unlock()
		return c.reportRejection(values, j.Options.ExecutorName, err)
	}
	if r.Work != nil && c.env.Listeners != nil {
		p.Unlock()
		c.env.EmitAccepted(r.Work.Context())
		p.Lock()
	}
	return c.waitAndUnlock(j)
}

// Wait returns the error of j once it has no unfinished task, and closes it. If that could never
// be, j fails with ErrDeadlock.
func (c *Client) Wait(j *queue.Job) error {
	c.Pool.Lock()
	return c.waitAndUnlock(j)
}

func (c *Client) waitAndUnlock(j *queue.Job) error {
	p, caller := c.Pool, j.Caller()
	// The first wait ends early with the caller's context, or in a deadlock. After that, all
	// that is left is to wait for the tasks that are running.
	for isFinal := false; !j.IsFinished(); isFinal = true {
		w := c.newWait(&caller)
		p.Queue.AwaitClose(&w.Wait, j, isFinal)
		p.Unlock()
		isComplete, err := w.block(nil)
		if isComplete {
			return err
		}
		if caller.HasEnded() {
			j.AbortIfCancelled()
		} else {
			j.Fail(err)
		}
		caller.Cancellation = task.Cancellation{}
		p.Lock()
	}
	defer p.Unlock()
	return j.Close()
}

// OnEnd is queue.Job.OnEnd.
func (c *Client) OnEnd(j *queue.Job, cancel context.CancelCauseFunc) {
	c.Pool.Lock()
	defer c.Pool.Unlock()
	j.OnEnd(cancel)
}
