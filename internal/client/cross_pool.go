package client

import (
	"slices"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// This file lets pool A call pool B, which calls A. A wait on A by a task of B is a remote wait.
// It counts as a wait by the nearest task of A that is waiting for that task. Either wait may
// begin first, so each looks for the other. The searches hold one pool's lock at a time, and run
// only in a pool whose tasks are waiting on another.

// linkAcrossPools is called without the lock when w has begun. It reports whether
// unlinkAcrossPools must be called when it has ended.
func (w *wait) linkAcrossPools() bool {
	if w.RemoteCaller != nil {
		w.setRegistered(true)
		w.relink()
	} else if !w.mayAwaitRemoteCaller() {
		return false
	}
	w.relinkAwaited(make(map[*queue.Assignment]bool))
	return true
}

// mayAwaitRemoteCaller reports whether w is a task's wait on a pool that has remote callers.
func (w *wait) mayAwaitRemoteCaller() bool {
	return w.Caller.Identity != nil && w.client.Pool.Queue.RemoteWaitCount.Load() > 0
}

func (w *wait) unlinkAcrossPools() {
	if w.RemoteCaller != nil {
		w.setRegistered(false)
		w.relinkAttributed()
	}
	w.relinkAwaited(make(map[*queue.Assignment]bool))
}

// relinkAttributed relinks the remote waits that count as waits by the caller of w. relinkAwaited
// cannot find those whose path from w passed through a task that has finished.
func (w *wait) relinkAttributed() {
	home := clientOf(w.RemoteCaller.Queue()).Pool
	home.Lock()
	attributed := slices.Collect(w.RemoteCaller.AttributedWaits)
	home.Unlock()
	for _, remote := range attributed {
		remote.Owner.(*wait).relink()
	}
}

// setRegistered adds w, which is remote, to the waits of its caller's pool, or removes it.
func (w *wait) setRegistered(isRegistered bool) {
	home := clientOf(w.RemoteCaller.Queue())
	home.Pool.Lock()
	defer home.Pool.Unlock()
	waits := home.remoteWaits.Get(w.RemoteCaller)
	if isRegistered {
		home.Pool.Queue.RemoteWaitCount.Add(1)
		waits = append(waits, w)
	} else {
		home.Pool.Queue.RemoteWaitCount.Add(-1)
		waits = slices.DeleteFunc(waits, func(other *wait) bool { return other == w })
	}
	if len(waits) == 0 {
		home.remoteWaits.Delete(w.RemoteCaller)
	} else {
		home.remoteWaits.Set(w.RemoteCaller, waits)
	}
}

// relinkAwaited relinks the remote waits of the tasks that w awaits or awaited, directly or
// through other waits.
func (w *wait) relinkAwaited(visited map[*queue.Assignment]bool) {
	c := w.client
	if c.Pool.Queue.RemoteWaitCount.Load() == 0 {
		return
	}
	var remoteWaits []*wait
	c.Pool.Lock()
	for _, awaited := range c.Pool.Queue.FindAwaited(&w.Wait, visited) {
		remoteWaits = append(remoteWaits, c.remoteWaits.Get(awaited)...)
	}
	c.Pool.Unlock()
	for _, remote := range remoteWaits {
		remote.relink()
		remote.relinkAwaited(visited)
	}
}

// relink makes w, which is remote, a wait by the task of its pool that is now waiting for its
// caller, or by none.
func (w *wait) relink() {
	c := w.client
	w.relinkMu.Lock()
	defer w.relinkMu.Unlock()
	awaiter := c.findAwaiter(w.Caller.Identity)
	c.Pool.Lock()
	defer c.Pool.Unlock()
	if c.remoteWaits.Get(queue.AssignmentOf(awaiter.Identity)) == nil {
		awaiter = queue.Awaiter{} // its wait has ended meanwhile, or will relink w once it is registered
	}
	c.Pool.Queue.SetWaiter(&w.Wait, awaiter)
}

// findLocalIdentity returns identity, unless it is that of another pool's task. Then it returns
// that of the task of this pool on whose behalf that waits, or nil.
func (c *Client) findLocalIdentity(identity task.Identity) task.Identity {
	if a := queue.AssignmentOf(identity); a == nil || a.Queue() == &c.Pool.Queue {
		return identity
	}
	return c.findAwaiter(identity).Identity
}

// findAwaiter returns the nearest task of this pool that is waiting for the one with the given
// identity, or the zero Awaiter.
func (c *Client) findAwaiter(identity task.Identity) queue.Awaiter {
	if c.Pool.Queue.RemoteWaitCount.Load() == 0 {
		return queue.Awaiter{}
	}
	visited := make(map[*queue.Assignment]bool)
	for awaiters := []queue.Awaiter{{Identity: identity}}; len(awaiters) > 0; awaiters = awaiters[1:] {
		switch a := queue.AssignmentOf(awaiters[0].Identity); {
		case a == nil || visited[a]:
		case a.Queue() == &c.Pool.Queue:
			return awaiters[0]
		default:
			visited[a] = true
			other := clientOf(a.Queue()).Pool
			other.Lock()
			awaiters = a.AppendAwaiters(awaiters, awaiters[0])
			other.Unlock()
		}
	}
	return queue.Awaiter{}
}
