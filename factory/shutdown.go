package factory

import (
	"context"
	"maps"
	"slices"

	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Shutdown refuses new work with [ErrClosed], runs what was accepted, restores every
// thread and closes the library pools that it opened. While it drains, the factory's
// running tasks and daemons (see [ThreadFactory.Go]) may still submit with their own
// contexts. After it returns nil, nothing runs.
//
// If ctx ends first, the shutdown is forced. It aborts the queued tasks with ErrClosed,
// cancels running tasks and initializations with that cause, and returns a [*ShutdownError]. If
// there was nothing to abort, cancel or restore, it returns nil. Shutdown may be called
// again, or concurrently, to wait for what remains.
//
// One of the pool's own tasks cannot wait for the shutdown. Given such a task's
// context, Shutdown begins the shutdown and returns [ErrDeadlock]. If that context has
// ended, it forces the shutdown instead.
func (p *Pool) Shutdown(ctx context.Context) error {
	core := p.core()
	if core == nil {
		return client.ErrNoPool
	}
	var caller task.Caller
	if err := core.Env().ReadCaller(ctx, &caller); err != nil {
		return err
	}
	if !caller.HasEnded() {
		core.Close()
		if core.IsRunning(&caller) {
			return ErrDeadlock
		}
	}
	return finishShutdown(&caller, core.Closed(), func(*pool.Forced) []*pool.Pool { return []*pool.Pool{core} })
}

// Close begins a shutdown, as [Pool.Shutdown] does, and returns at once. The tasks that
// were accepted still run. Any task may call it.
func (p *Pool) Close() { p.requireCore().Close() }

// Closed reports whether a shutdown has begun, or the pool is borrowed and has noticed
// that the library's pool was stopped.
func (p *Pool) Closed() bool { return p.requireCore().IsClosing() }

// finishShutdown waits until done is closed. If the caller's context ends first, it
// calls stop, and forces the pools that stop returns.
func finishShutdown(caller *task.Caller, done <-chan struct{}, stop func(*pool.Forced) []*pool.Pool) error {
	if caller.WaitFor(done) {
		return nil
	}
	var forced pool.Forced
	force(caller, stop(&forced), &forced)
	if forced.AbortedCount+forced.RunningCount == 0 && !forced.HasOtherCode && pool.WaitForCleanup(done) {
		return nil
	}
	return newShutdownError(&forced, caller.Err())
}

// force stops all the pools before any error handler runs, as that may take long. Then
// it reports its own aborts before it waits for those of a concurrent caller, who may be
// waiting for it.
func force(caller *task.Caller, pools []*pool.Pool, forced *pool.Forced) {
	defer func() {
		for _, p := range pools {
			p.WaitForAborts(caller)
		}
	}()
	for _, p := range pools {
		defer p.Force(forced)()
	}
}

// Shutdown ends the application's work. It refuses external work and cancels the
// daemons. It waits until the daemons and calls to Run have returned and all the
// factory's pools are idle at the same time, and then closes the pools. Until then,
// running work may still submit to any of the pools with its own context.
//
// If ctx ends first, or belongs to one of the factory's own tasks or daemons, it acts as
// [Pool.Shutdown] does.
func (f *ThreadFactory) Shutdown(ctx context.Context) error {
	if err := f.checkUsable(); err != nil {
		return err
	}
	var caller task.Caller
	if err := f.env.ReadCaller(ctx, &caller); err != nil {
		return err
	}
	if !caller.HasEnded() {
		f.beginShutdown((*pool.Pool).Restrict)
		if f.env.IsFactoryWork(caller.Identity) {
			return ErrDeadlock
		}
	}
	return finishShutdown(&caller, f.done, func(forced *pool.Forced) []*pool.Pool {
		f.withLock(func() {
			for _, fn := range f.threads {
				forced.RunningCount++
				forced.Functions = append(forced.Functions, task.AddressOf(fn))
			}
		})
		f.beginShutdown((*pool.Pool).Stop)
		f.stopRuns(ErrClosed)
		return f.openPools()
	})
}

// beginShutdown makes the factory refuse work, has refuse do so for each pool, and
// cancels the daemons.
func (f *ThreadFactory) beginShutdown(refuse func(*pool.Pool)) {
	var isFirst bool
	f.withLock(func() { isFirst, f.isClosing, f.refusal = !f.isClosing, true, ErrClosed })
	for _, p := range f.openPools() {
		refuse(p)
	}
	f.stopDaemons(ErrClosed)
	if isFirst {
		go f.drain()
	}
}

func (f *ThreadFactory) openPools() (pools []*pool.Pool) {
	f.withLock(func() { pools = slices.Collect(maps.Keys(f.pools)) })
	return pools
}

// drain closes the pools once all are idle together. Only running work can add to them,
// so that is so after a round in which each was idle and none grew.
func (f *ThreadFactory) drain() {
	defer close(f.done)
	f.pending.Wait()
	pools := f.openPools()
	countAccepted := func() (n uint64) {
		for _, p := range pools {
			n += p.Stats().Accepted
		}
		return n
	}
	for {
		before := countAccepted()
		for _, p := range pools {
			<-p.Idle()
		}
		if countAccepted() == before {
			break
		}
	}
	for _, p := range pools {
		p.Close()
	}
	for _, p := range pools {
		<-p.Closed()
	}
}
