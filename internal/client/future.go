package client

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// This file is for the jobs of futures, each of which has one task and is never closed.

// Done is queue.Job.Done.
func Done(j *queue.Job) <-chan struct{} {
	p := clientOf(j.Queue()).Pool
	p.Lock()
	defer p.Unlock()
	return j.Done()
}

// ReadProgress reports whether the task of j is running, and whether it has finished.
func ReadProgress(j *queue.Job) (isRunning, isFinished bool) {
	p := clientOf(j.Queue()).Pool
	p.Lock()
	defer p.Unlock()
	return j.HasStartedTasks(), j.IsFinished()
}

// WaitForResult waits until the task of j has finished. Otherwise it returns the error of ctx,
// or ErrDeadlock.
func WaitForResult(ctx context.Context, j *queue.Job) (err error) {
	c, parent := clientOf(j.Queue()), &j.Options.Parent
	var caller task.Caller
	if err := c.env.ReadCaller(ctx, &caller); err != nil {
		return err
	}
	for isComplete := false; !isComplete; {
		interrupt := parent.Done()
		if parent.HasEnded() {
			j.AbortIfCancelled()
			interrupt = nil
		}
		c.Pool.Lock()
		if j.IsFinished() {
			c.Pool.Unlock()
			return nil
		}
		if err != nil {
			c.Pool.Unlock()
			return err
		}
		w := c.newWait(&caller)
		c.Pool.Queue.AwaitResult(&w.Wait, j)
		c.Pool.Unlock()
		isComplete, err = w.block(interrupt)
	}
	return nil
}

// WaitForResults is WaitForResult for all of jobs, or for any one of them. They may be on
// different pools, each of which gets a wait of its own.
func WaitForResults(ctx context.Context, jobs []*queue.Job, isForAny bool) error {
	var caller task.Caller
	if err := clientOf(jobs[0].Queue()).env.ReadCaller(ctx, &caller); err != nil {
		return err
	}
	jobsByClient := make(map[*Client][]*queue.Job)
	for _, j := range jobs {
		c := clientOf(j.Queue())
		jobsByClient[c] = append(jobsByClient[c], j)
	}
	ended := make(wakeup.Signal, len(jobsByClient))
	var waits []*wait
	for c, own := range jobsByClient {
		w := &wait{client: c}
		w.Init(w, ended)
		w.Caller, waits = caller, append(waits, w)
		c.Pool.Lock()
		c.Pool.Queue.AwaitResults(&w.Wait, own, isForAny, isForAny && len(jobsByClient) > 1)
		c.Pool.Unlock()
		w.linkAcrossPools()
		defer w.unlinkAcrossPools()
		defer w.cancel(nil)
	}
	for range waits {
		select {
		case <-ended:
		case <-caller.Done():
			return caller.Err()
		}
		for _, w := range waits {
			if isComplete, err := w.readResult(); isComplete && isForAny || err != nil {
				return err
			}
		}
	}
	return nil
}

// readResult returns whether the jobs of w have finished, or else the error that has ended it, if any.
func (w *wait) readResult() (isComplete bool, err error) {
	w.client.Pool.Lock()
	defer w.client.Pool.Unlock()
	if w.IsComplete {
		return true, nil
	}
	return false, w.Err
}
