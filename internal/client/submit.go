package client

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/backoff"
	"github.com/ctxpool/ctxpool/internal/fastpath"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/task"
)

var ownerOptions = task.RunOptions{Kind: task.AsOwner}

// Go submits a task that runs as the owner. c may be nil.
func (c *Client) Go(ctx context.Context, fn queue.Func, mode queue.Mode) error {
	switch {
	case c == nil:
		return ErrNoPool
	case ctx == nil:
		return task.ErrNilContext
	case fn == nil:
		return task.ErrNilTask
	case c.env.Listeners != nil: // they need somewhere to keep the times
		work := &queue.ContextFunc{Func: fn}
		c.env.Init(&work.Task, &task.Capture{Values: c.env.Owner.Values}, &ownerOptions)
		return c.Submit(ctx, &queue.Request{Work: work, Mode: mode})
	case c.tryFastPath(fn, mode):
		return nil
	}
	return c.ReportAdmission(nil, c.Admit(ctx, &queue.Request{Work: fn, Mode: mode}))
}

// Submit submits the task of r. It blocks at most until ctx or the job of r ends.
func (c *Client) Submit(ctx context.Context, r *queue.Request) (err error) {
	if r.Job != nil || !r.Route.IsRoot() || r.QueueTimeout > 0 || !c.tryFastPath(r.Work, r.Mode) {
		err = c.Admit(ctx, r)
	}
	if err == nil && c.env.Listeners == nil {
		return nil
	}
	return c.ReportAdmission(r.Work.Context(), err)
}

func (c *Client) tryFastPath(work queue.Work, mode queue.Mode) bool {
	result := c.Pool.Queue.PushFast(work)
	if result == fastpath.Full && mode == queue.Blocking {
		backoff.Pause() // very short tasks free many slots in less time than it takes to block
		result = c.Pool.Queue.PushFast(work)
	}
	return result == fastpath.Pushed
}

// Admit is Submit without the fast path and without ReportAdmission.
func (c *Client) Admit(ctx context.Context, r *queue.Request) error {
	if j := r.Job; j != nil && j.Options.Parent.HasEnded() {
		return j.Options.Parent.Err()
	}
	if r.QueueTimeout == 0 { // most requests need nothing more of ctx
		c.Pool.LockWithBackoff()
		isAccepted := c.Pool.Queue.TryAccept(r)
		c.Pool.Unlock()
		if isAccepted {
			return nil
		}
	}
	var caller task.Caller
	if err := c.env.ReadCaller(ctx, &caller); err != nil {
		return err
	}
	return c.admitAs(&caller, r)
}

func (c *Client) admitAs(caller *task.Caller, r *queue.Request) error {
	blocked, err := c.lockAndAdmit(caller, r)
	c.Pool.Unlock()
	if blocked != nil {
		return blocked.waitForAdmission()
	}
	return err
}

// lockAndAdmit accepts r, refuses it with an error, or blocks it. In that case the caller must
// call waitForAdmission on the result. It always returns with the lock.
func (c *Client) lockAndAdmit(caller *task.Caller, r *queue.Request) (blocked *wait, err error) {
	if r.Mode == queue.NonBlocking {
		c.Pool.PollBackend()
	}
	submitter := c.findLocalIdentity(caller.Identity)
	r.IsFollowUp = r.IsFollowUp || c.env.IsFactoryWork(caller.Identity)
	c.Pool.Lock()
	err = c.Pool.Queue.Admit(r, submitter, func() *queue.Wait {
		blocked = c.newWait(caller)
		return &blocked.Wait
	})
	return blocked, err
}

// ReportAdmission reports that t, which is nil for a Func, was accepted or refused. It returns err.
func (c *Client) ReportAdmission(t *task.Task, err error) error {
	switch {
	case err == nil:
		c.env.EmitAccepted(t)
		return nil
	case t == nil:
		return c.reportRejection(nil, "", err)
	}
	return c.reportRejection(t.Snapshot(), t.ExecutorName(), err)
}

// reportRejection returns err.
func (c *Client) reportRejection(values *snapshot.Snapshot, executorName string, err error) error {
	c.Pool.CountRejection()
	c.env.EmitRejected(values, executorName, err)
	return err
}
