package factory

import (
	"cmp"
	"context"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A Pool runs tasks on its factory's threads, at most Max at once. Those given to Go and TryGo
// start in the order accepted. Get one from [ThreadFactory.Open] or [ThreadFactory.NewPool]. It
// is safe for concurrent use.
type Pool struct {
	reference // for package contextexec
}

type reference = client.Ref

// client returns nil for a nil or zero Pool.
func (p *Pool) client() *client.Client {
	if p == nil {
		return nil
	}
	return client.Target(p.reference)
}

// core returns nil for a nil or zero Pool.
func (p *Pool) core() *pool.Pool {
	if p.client() == nil {
		return nil
	}
	return p.client().Pool
}

// requireCore is core for a method that cannot return an error.
func (p *Pool) requireCore() *pool.Pool {
	if p.core() == nil {
		panic(client.ErrNoPool)
	}
	return p.core()
}

// NewPool opens a pool on a library, given an Opener from that library's adapter. It returns
// once cfg.Min threads have been initialized, which is to apply the factory's propagators. If
// that fails or ctx ends first, it returns that error and no thread remains.
//
// ctx bounds only the start. If it ends, the initializations are cancelled. One that has not
// returned half a second later finishes and restores in the background.
//
// If a thread fails to initialize later, the error goes to the error handler, and the pool tries
// again at intervals of at most 100 ms. While no thread is ready, each failure aborts the next
// queued task.
func (f *ThreadFactory) NewPool(ctx context.Context, open adapter.Opener, cfg Config) (*Pool, error) {
	cfg, err := cfg.resolve()
	err = cmp.Or(f.checkUsable(), err)
	if err != nil {
		return nil, err
	}
	var caller task.Caller
	if err := f.env.ReadCaller(ctx, &caller); err != nil {
		return nil, err
	}
	if caller.HasEnded() {
		return nil, caller.Err()
	}
	p, err := f.addPool(open, cfg)
	if err != nil {
		return nil, err
	}
	if err := p.core().Start(&caller); err != nil {
		return nil, err
	}
	return p, nil
}

func (f *ThreadFactory) addPool(open adapter.Opener, cfg Config) (*Pool, error) {
	if err := f.beginWork(); err != nil {
		return nil, err
	}
	defer f.pending.Done()
	options := f.env.Options
	options.Name = cmp.Or(cfg.Name, options.Name)
	core, err := pool.New(task.NewEnv(options), open, pool.Config{
		Min: cfg.Min, Max: cfg.Max, Queue: cfg.Queue, KeepAlive: cfg.KeepAlive, Watchdog: f.watchdog,
		OnClosed: func(p *pool.Pool) { f.withLock(func() { delete(f.pools, p) }) },
	})
	if err != nil {
		return nil, err
	}
	p, isClosing := &Pool{client.RefTo(client.New(core))}, false
	f.withLock(func() { f.pools[core], isClosing = p, f.isClosing })
	if isClosing {
		core.Restrict()
	}
	return p, nil
}

// Open is [ThreadFactory.NewPool] with the library and [Config] given as a spec:
//
//	library?min=1&max=10&queue=10&keepalive=5s&name=mail
//
// Every part is optional, and the empty spec is a pool on plain goroutines. A library is known
// once its adapter has been imported. [Spec] has the details.
func (f *ThreadFactory) Open(ctx context.Context, spec string) (*Pool, error) {
	open, cfg, err := parseSpec(spec)
	if err != nil {
		return nil, err
	}
	return f.NewPool(ctx, open, cfg)
}

// Go submits task to run as the owner. If the pool is full, it blocks until there is capacity.
// ctx bounds only that wait: the task sees nothing of it. The task's own context is cancelled
// only by a forced shutdown.
//
// The package comment describes what happens when a task calls Go on its own full pool.
func (p *Pool) Go(ctx context.Context, task Task) error {
	return p.client().Go(ctx, queue.Func(task), queue.Blocking)
}

// TryGo is like Go, but returns [ErrFull] instead of blocking.
func (p *Pool) TryGo(ctx context.Context, task Task) error {
	return p.client().Go(ctx, queue.Func(task), queue.NonBlocking)
}

// Wait waits until every accepted task has finished, or ctx ends. The pool stays open. From one
// of the pool's own tasks it returns [ErrDeadlock].
func (p *Pool) Wait(ctx context.Context) error {
	if p.core() == nil {
		return client.ErrNoPool
	}
	return p.core().Wait(ctx)
}

// Pause keeps tasks from starting, and returns once none is running. Until then, work that a
// running task waits for still starts. Tasks are still accepted as capacity allows. They start
// when everybody who paused the pool has called resume, or when a shutdown begins. Calling resume
// again does nothing.
//
// If Pause returns an error, its pause is not in effect. The error is that of ctx if it ends
// first, [ErrClosed] once a shutdown has begun, and [ErrDeadlock] from one of the pool's own tasks.
func (p *Pool) Pause(ctx context.Context) (resume func(), err error) {
	if p.core() == nil {
		return nil, client.ErrNoPool
	}
	return p.core().Pause(ctx)
}

// Resize changes Max. It takes effect at once for queued work, and interrupts nothing. A max
// below Min, or above a borrowed pool's cap, is an error.
func (p *Pool) Resize(max int) error {
	if p.core() == nil {
		return client.ErrNoPool
	}
	return p.core().Resize(max)
}

// Name returns the name that the pool was opened with, or else its factory's.
func (p *Pool) Name() string { return p.requireCore().Env().Name }

// Stats returns the pool's limits and counters.
func (p *Pool) Stats() Stats { return Stats(p.requireCore().Stats()) }

// Stats is a reading of a pool's limits and counters. When the pool is idle, Accepted ==
// Succeeded + Failed + Aborted.
type Stats struct {
	Max   int // how many tasks may run at once
	Queue int // how many more may wait, not counting the reserve

	Threads int // holding a worker: running, idle, initializing or restoring
	Running int // permits that tasks hold or are about to take; an inherited permit counts once
	Queued  int // accepted tasks that are waiting for a permit
	Blocked int // submitters that are waiting for capacity
	Hung    int // running tasks that have passed WithHungThreshold

	Accepted  uint64
	Rejected  uint64 // full, closed, deadlocked, timed out, or the context ended
	Succeeded uint64
	Failed    uint64 // an error, a panic, Goexit or a failed restore
	Aborted   uint64 // accepted but never started
}
