package conformance

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var configCases = []testCase{
	{"a spec sets the limits whatever its case and spacing", func(fx *pooltest.Fixture) {
		name, procs := fx.RegisteredName(), runtime.GOMAXPROCS(0)
		for _, c := range []struct {
			spec              string
			threads, capacity int
		}{
			{name + "?min=1&max=2&queue=3&keepalive=5s", 1, 5},
			{"  " + strings.ToUpper(name) + "?MAX=2&Queue=0&KeepAlive=1S ", 0, 2},
			{name + "?queue=1", 0, procs + 1},
			{fmt.Sprintf("%s?queue=0&min=%d", name, procs+1), procs + 1, procs + 1},
			{"", 0, procs + 1024},
		} {
			fx.SetVariant(fmt.Sprintf("spec %q", c.spec))
			p, latch, capacity := fx.AdoptPool(fx.NewFactory().Open(fx.Context, c.spec)), fx.NewLatch(), 0
			fx.AssertEqual(p.Stats().Threads, c.threads, "threads at the start")
			for capacity <= c.capacity && p.TryGo(fx.Context, func(context.Context) error { <-latch.Released.Done(); return nil }) == nil {
				capacity++
			}
			fx.AssertEqual(capacity, c.capacity, "tasks accepted")
			latch.Release()
		}
	}},
}

var threadCases = []testCase{
	{"a factory captures once and applies once per thread", func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		recording := factory.PropagatorFunc(func(from context.Context) factory.Apply {
			events.Add("capture:" + pooltest.GetUser(from))
			return nil
		})
		f := fx.NewFactory(factory.WithPropagators(events.Propagator("a"), recording, pooltest.NewPropagator(pooltest.SucceedingTask, nil), events.Propagator("b")))
		fx.AssertEqual(events.Drain(), "capture:owner", "steps in New")
		p := fx.NewPoolInFactory(f, factory.Config{Min: 1, Max: 1})
		p.RunUntilIdle(events.Task("one"))
		p.RunUntilIdle(func(ctx context.Context) error {
			fx.AssertEqual(ctx.Value(pooltest.Key("a")), "owner", "a propagator's value")
			return events.Task("two")(ctx)
		})
		p.ShutdownAndWait()
		fx.AssertEqual(events.Drain(), "+a +b one two -b -a", "steps of a pool's thread")
		fx.AssertErrorIs(f.Run(events.Task("run")), nil, "Run")
		fx.AssertEqual(events.Drain(), "+a +b run -b -a", "steps of Run")
	}},
	{"NewPool initializes Min threads concurrently and waits for them", func(fx *pooltest.Fixture) {
		var initializations atomic.Int64
		fast, slow := fx.NewLatch(), fx.NewLatch()
		f := fx.NewFactory(factory.WithPropagators(pooltest.NewPropagator(func(ctx context.Context) error {
			if initializations.Add(1) < 3 {
				return fast.Task(ctx)
			}
			return slow.Task(ctx)
		}, nil)))
		var p pooltest.Pool
		c := fx.StartCall("NewPool", func() error { p = fx.NewPoolInFactory(f, factory.Config{Min: 3, Max: 4}); return nil })
		fast.WaitForArrivals(2)
		slow.WaitForArrivals(1)
		fast.Release()
		c.AssertBlocked()
		slow.Release()
		c.AssertReturns(nil)
		fx.AssertEqual(p.Stats().Threads, 3, "Stats.Threads")
	}},
	{"NewPool returns an initialization error and leaks nothing", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		var initializations atomic.Int64
		f := fx.NewFactory(c.Option(), factory.WithPropagators(pooltest.NewPropagator(func(context.Context) error {
			if initializations.Add(1) == 3 {
				return pooltest.ErrApply
			}
			return nil
		}, nil)))
		fx.AssertErrorIs(pooltest.ErrorOf(f.NewPool(fx.Context, fx.Spy.WrapOpener(fx.Opener), factory.Config{Min: 3})), pooltest.ErrApply, "NewPool")
		fx.AssertResourcesClosed(c)
		fx.AssertErrorIs(pooltest.ErrorOf(f.NewPool(fx.Context, adapter.Refuse(pooltest.ErrCause), factory.Config{})), pooltest.ErrCause, "NewPool with an opener that fails")
	}},
	{"a task submitted as the last thread idles out runs", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, KeepAlive: time.Nanosecond}, c.Option())
		for i := range 200 {
			fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "the outcome")
			for range i % 8 {
				runtime.Gosched()
			}
		}
		fx.WaitUntil("the idle thread to give its worker back", func() bool { return fx.Spy.ActiveWorkers.Load() == 0 })
		p.ShutdownAndWait()
		fx.AssertResourcesClosed(c)
	}},
	{"a retired Min thread is replaced without waiting for work", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option())
		p.RunUntilIdle(func(ctx context.Context) error { c.Discard(ctx); return nil })
		fx.WaitUntil("a fresh thread", func() bool { return c.Opened.Load() == 2 })
	}},
	{"a large Max starts no threads", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1000})
		fx.WaitForQuiescence()
		fx.AssertEqual(fx.Spy.SubmitsStarted.Load(), int64(0), "workers asked for by an unused pool")
		p.OccupyThreads(1)
		fx.WaitForQuiescence()
		fx.AssertEqual(p.Stats().Threads, 1, "Stats.Threads with one task")
	}},
}
