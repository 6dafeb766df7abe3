package pooltest

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// SubmitAndWait is a task that submits another and waits for it.
func (p Pool) SubmitAndWait(ctx context.Context) error {
	return ViaSubmit.Submit(ctx, p.Executor, SucceedingTask)
}

// StartShutdown calls Shutdown on a new goroutine.
func (p Pool) StartShutdown() *AsyncCall {
	return p.Fixture.StartCall("Shutdown", func() error { return p.Shutdown(p.Fixture.Context) })
}

// WaitUntilRejecting waits until a shutdown has begun. It may add tasks that succeed.
func (p Pool) WaitUntilRejecting() {
	p.Fixture.WaitUntil("ErrClosed once Shutdown has been called", func() bool {
		return errors.Is(p.TryGo(p.Fixture.Context, SucceedingTask), factory.ErrClosed)
	})
}

// ForceShutdown calls shutdown with an ended context, and checks its error.
func (fx *Fixture) ForceShutdown(shutdown func(context.Context) error, aborted, running int) {
	err := fx.StartCall("Shutdown with an ended context", func() error { return shutdown(NewCancelledContext(fx.Context)) }).WaitForResult()
	fx.AssertErrorIs(err, context.Canceled, "Shutdown")
	if got, ok := errors.AsType[*factory.ShutdownError](err); !ok || got.Aborted != aborted || got.Running != running {
		fx.Errorf("Shutdown: got %v, expected a *ShutdownError with %d aborted and %d running", err, aborted, running)
	}
}

// NewFactory returns a factory that belongs to "owner".
func (fx *Fixture) NewFactory(opts ...factory.Option) *factory.ThreadFactory {
	return fx.NewFactoryOwnedBy(fx.ContextFor("owner"), opts...)
}

// NewFactoryOwnedBy returns a factory that sends its errors to fx.Reports, and is shut
// down after the case.
func (fx *Fixture) NewFactoryOwnedBy(owner context.Context, opts ...factory.Option) *factory.ThreadFactory {
	f := factory.New(owner, append([]factory.Option{factory.WithErrorHandler(fx.handleError)}, opts...)...)
	fx.cleanup(func() {
		defer fx.TrackWait("the factory to shut down after the case")()
		fx.AssertErrorIs(f.Shutdown(context.Background()), nil, "the factory's Shutdown after the case")
	})
	return f
}

// A Pool is a factory.Pool, with a plain executor and assertions.
type Pool struct {
	*factory.Pool
	Fixture  *Fixture
	Executor *contextexec.ContextExecutor
}

// NewPool returns a pool of size threads and the default queue, in a new factory.
func (fx *Fixture) NewPool(size int, opts ...factory.Option) Pool {
	return fx.NewPoolWithConfig(factory.Config{Max: size}, opts...)
}

// NewPoolWithConfig returns a pool in a new factory.
func (fx *Fixture) NewPoolWithConfig(cfg factory.Config, opts ...factory.Option) Pool {
	return fx.NewPoolInFactory(fx.NewFactory(opts...), cfg)
}

// NewPoolWithLocal returns a pool whose threads hold a Local. Its tasks cannot donate
// the pool's permit, so their waits on it can end in ErrDeadlock.
func (fx *Fixture) NewPoolWithLocal(cfg factory.Config, opts ...factory.Option) Pool {
	return fx.NewPoolWithConfig(cfg, append(opts, NewCountingLocal().Option())...)
}

// NewPoolInFactory returns a pool of f on the adapter under test.
func (fx *Fixture) NewPoolInFactory(f *factory.ThreadFactory, cfg factory.Config) Pool {
	return fx.NewPoolOnOpener(f, fx.NewOpener(cfg.Max), cfg)
}

// NewPoolOnOpener returns a pool of f on open, whose calls fx.Spy records.
func (fx *Fixture) NewPoolOnOpener(f *factory.ThreadFactory, open adapter.Opener, cfg factory.Config) Pool {
	defer fx.TrackWait("NewPool to return")()
	return fx.AdoptPool(f.NewPool(fx.ContextFor("opener"), fx.Spy.WrapOpener(open), cfg))
}

// AdoptPool has a new pool shut down after the case, and its counters checked.
func (fx *Fixture) AdoptPool(opened *factory.Pool, err error) Pool {
	fx.RequireNoError(err, "opening a pool")
	p := Pool{opened, fx, contextexec.New(opened, fx.executorOptions()...)}
	fx.cleanup(func() {
		p.ShutdownAndWait()
		if s := p.Stats(); s.Threads != 0 || s.Running != 0 || s.Queued != 0 || s.Blocked != 0 || s.Hung != 0 ||
			s.Accepted != s.Succeeded+s.Failed+s.Aborted {
			fx.Errorf("after Shutdown: got %+v, expected no remaining work and an outcome for each accepted task", s)
		}
	})
	return p
}

// ShutdownAndWait calls Shutdown, and checks that it returns nil.
func (p Pool) ShutdownAndWait() {
	defer p.Fixture.TrackWait("Shutdown to return")()
	p.Fixture.AssertErrorIs(p.Shutdown(context.Background()), nil, "Shutdown")
}

// WaitUntilIdle calls Wait, and checks that it returns nil.
func (p Pool) WaitUntilIdle() {
	defer p.Fixture.TrackWait("the pool to become idle")()
	p.Fixture.AssertErrorIs(p.Wait(context.Background()), nil, "Pool.Wait")
}

// AssertIdleStats waits until the pool is idle, and checks its counters.
func (p Pool) AssertIdleStats(expected factory.Stats) {
	p.WaitUntilIdle()
	got := p.Stats()
	expected.Threads, expected.Max, expected.Queue = got.Threads, got.Max, got.Queue
	expected.Accepted = expected.Succeeded + expected.Failed + expected.Aborted
	p.Fixture.AssertEqual(got, expected, "Stats when idle")
}

// WaitUntilQueued waits until n tasks are waiting in the pool.
func (p Pool) WaitUntilQueued(n int) {
	p.Fixture.WaitUntil(fmt.Sprint(n, " queued"), func() bool { return p.Stats().Queued == n })
}

// WaitUntilBlocked waits until n submitters are waiting for capacity.
func (p Pool) WaitUntilBlocked(n int) {
	p.Fixture.WaitUntil(fmt.Sprint(n, " waiting for capacity"), func() bool { return p.Stats().Blocked == n })
}

// SubmitTask submits a task that runs as the owner.
func (p Pool) SubmitTask(task factory.Task) {
	defer p.Fixture.TrackWait("Pool.Go to return")()
	p.Fixture.RequireNoError(p.Go(p.Fixture.ContextFor("submitter"), task), "Pool.Go")
}

// RunUntilIdle calls SubmitTask, and waits until the pool is idle.
func (p Pool) RunUntilIdle(task factory.Task) {
	p.SubmitTask(task)
	p.WaitUntilIdle()
}

// OccupyThreads returns once n more tasks are running, held by the latch.
func (p Pool) OccupyThreads(n int) *Latch {
	latch := p.Fixture.NewLatch()
	for range n {
		p.SubmitTask(latch.Task)
	}
	latch.WaitForArrivals(n)
	return latch
}

// WithPropagators returns the pool's executor with ps added.
func (p Pool) WithPropagators(ps ...factory.Propagator) *contextexec.ContextExecutor {
	return p.Executor.With(contextexec.WithPropagators(ps...))
}
