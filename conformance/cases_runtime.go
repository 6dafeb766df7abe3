package conformance

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
	"weak"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var memoryCases = []testCase{
	{"a finished task's closure and context are collectable", func(fx *pooltest.Fixture) {
		p, held := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}), make(map[string]weak.Pointer[pooltest.Payload])
		var retained *pooltest.Future
		fx.ForEachMethod(append(slices.Clone(pooltest.AllMethods),
			p.ViaPoolGo(),
			pooltest.SubmitMethod{Name: "a future that is kept", Submit: func(ctx context.Context, e *pooltest.Executor, task factory.Task) error {
				latch := p.OccupyThreads(1)
				defer latch.Release()
				retained = fx.SubmitFuture(ctx, e, task)
				retained.Done()
				return nil
			}},
		), func(method pooltest.SubmitMethod) {
			v := new(pooltest.Payload)
			held[method.Name] = weak.Make(v)
			fx.RunTaskVia(context.WithValue(fx.Context, pooltest.Key("large"), v), method, p.Executor, func(context.Context) error { v[0]++; return nil })
		})
		p.WaitUntilIdle()
		fx.WaitUntilCollected(held)
		runtime.KeepAlive(retained)
	}},
	{"Shutdown leaks no goroutine", func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		p := fx.NewPoolInFactory(f, factory.Config{Min: 1, Max: 2})
		fx.RequireNoError(errors.Join(f.Go(pooltest.WaitForCancellation), p.Resize(4), pooltest.ErrorOf(p.Executor.AtFixedRate(fx.Context, time.Hour, pooltest.SucceedingTask))), "starting work")
		p.OccupyThreads(4).Release()
		fx.StartCall("Shutdown", func() error { return f.Shutdown(fx.Context) }).AssertReturns(nil)
		fx.WaitUntil("no leaked goroutine after Shutdown", func() bool { return fx.GoroutineStacks() == "" })
	}},
}

var goexitCases = []testCase{
	{"Goexit is an outcome and costs no capacity", func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		c := pooltest.NewCountingLocal()
		p := fx.NewPool(2, c.Option())
		latch := p.OccupyThreads(1)
		for range 3 {
			fx.AssertErrorIs(fx.RunTask(p.WithPropagators(events.Propagator("a")), pooltest.GoexitTask), factory.ErrGoexit, "the outcome")
			fx.AssertEqual(events.Drain(), "+a -a", "steps")
			p.SubmitTask(pooltest.GoexitTask)
			fx.ReceiveReport(factory.ErrGoexit)
		}
		p.OccupyThreads(1).Release()
		latch.Release()
		p.OccupyThreads(2).Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 4, Failed: 6})
		p.ShutdownAndWait()
		fx.WaitUntil("the threads to exit the library that was abandoned", func() bool { return fx.Spy.ActiveWorkers.Load() == 0 })
		fx.AssertResourcesClosed(c)
		fx.AssertEqual(fx.Spy.KilledWorkers.Load(), int64(1), "workers killed")
		fx.AssertEqual(len(fx.Spy.OwnedPools()), 2, "library pools opened")
	}},
	{"Goexit stops neither an ordered key nor a stream", func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		e := p.Executor.With(pooltest.OrderPerUser())
		exiting, next := fx.SubmitFuture(fx.Context, e, pooltest.GoexitTask), fx.SubmitFuture(fx.Context, e, pooltest.SucceedingTask)
		fx.AssertErrorIs(fx.WaitForOutcome(exiting), factory.ErrGoexit, "the outcome")
		fx.AssertErrorIs(fx.WaitForOutcome(next), nil, "the outcome of the key's next task")
		results, err := pooltest.CollectResults(p.Executor.Stream(fx.Context, pooltest.Sequence(4), pooltest.ForOneInput(1, pooltest.GoexitTask)))
		fx.AssertErrorIs(err, factory.ErrGoexit, "the stream's error")
		fx.AssertEqual(results, []int{0, 2, 3}, "its other results")
		fx.AssertErrorIs(pooltest.ErrorOf(p.Executor.Map(fx.Context, pooltest.SequenceSlice(1000), pooltest.ForOneInput(900, pooltest.GoexitTask))), factory.ErrGoexit, "Map")
		p.OccupyThreads(2).Release()
		p.ShutdownAndWait()
		fx.WaitUntil("the threads to exit the libraries that were abandoned", func() bool { return fx.Spy.ActiveWorkers.Load() == 0 })
	}},
	{"Resize racing a Goexit preserves the full capacity", func(fx *pooltest.Fixture) {
		for range 10 {
			p := fx.NewPool(1)
			futures := []*pooltest.Future{fx.SubmitFuture(fx.Context, p.Executor, pooltest.GoexitTask), fx.SubmitFuture(fx.Context, p.Executor, pooltest.SucceedingTask)}
			fx.RequireNoError(p.Resize(3), "Resize")
			fx.AssertErrorIs(pooltest.ErrorOf(contextexec.WaitAll(fx.Context, futures...)), factory.ErrGoexit, "the outcomes")
			p.OccupyThreads(3).Release()
			p.ShutdownAndWait()
		}
		fx.WaitUntil("the threads to exit the libraries that were abandoned", func() bool { return fx.Spy.ActiveWorkers.Load() == 0 })
	}},
	{"Goexit on a locked thread or in Run kills no worker", func(fx *pooltest.Fixture) {
		f := fx.NewFactory(factory.WithLockOSThread())
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.GoexitTask), factory.ErrGoexit, "the outcome")
		fx.AssertErrorIs(fx.RunTask(p.WithPropagators(pooltest.NewPropagator(pooltest.GoexitTask, nil)), fx.ForbiddenTask), factory.ErrGoexit, "the outcome when an Apply exits")
		fx.AssertErrorIs(f.Run(pooltest.GoexitTask), factory.ErrGoexit, "Run")
		p.ShutdownAndWait()
		fx.AssertEqual(fx.Spy.KilledWorkers.Load(), int64(0), "workers killed")
	}},
}

var labelCases = []testCase{
	{"a goroutine has its task's labels and no earlier one's", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1})
		relabel := factory.PropagatorFunc(func(context.Context) factory.Apply {
			return func(ctx context.Context) (context.Context, factory.Restore, error) {
				return pprof.WithLabels(ctx, pprof.Labels("user", "propagated")), nil, nil
			}
		})
		latch := p.OccupyThreads(1) // so that the tasks run back to back
		fx.SubmitFuture(fx.ContextFor("alice"), p.Executor, fx.CheckLabel("alice"))
		fx.SubmitFuture(context.Background(), p.Executor, fx.CheckLabel(""))
		fx.SubmitFuture(fx.ContextFor("bob"), contextexec.New(p.Pool, contextexec.WithOnlyValues()), fx.CheckLabel("bob"))
		p.SubmitTask(fx.CheckLabel("owner"))
		fx.SubmitFuture(fx.ContextFor("alice"), p.WithPropagators(relabel), fx.CheckLabel("propagated"))
		latch.Release()
		p.WaitUntilIdle()
		fx.AssertTrue(!strings.Contains(fx.GoroutineStacks(), `"user":"propagated"`), "an idle thread to have dropped its last task's labels")
		fx.AssertErrorIs(fx.NewFactory().Run(fx.CheckLabel("owner")), nil, "Run")
		fx.AssertErrorIs(fx.NewFactory(factory.WithPropagators(relabel)).Run(fx.CheckLabel("propagated")), nil, "Run")
	}},
	{"a thread restores as the owner and takes its labels off the worker", func(fx *pooltest.Fixture) {
		fx.Spy.BeforeSubmit = func() error { return fx.CheckLabel("")(fx.Context) } // which a new worker inherits
		fx.Spy.AfterFunction = func() { fx.AssertEqual(pooltest.GoroutineLabel(), "", "the label that remains on a worker") }
		for _, lock := range []factory.Option{nil, factory.WithLockOSThread()} {
			p := fx.NewPool(1, lock, factory.WithPropagators(pooltest.NewPropagator(fx.CheckLabel("owner"), func(error) error { return fx.CheckLabel("owner")(fx.Context) })))
			pprof.SetGoroutineLabels(fx.ContextFor("alice"))
			_ = fx.RunTask(p.Executor, pooltest.PanickingTask)
			fx.ReceiveReport(pooltest.ErrTask)
			p.ShutdownAndWait()
		}
	}},
}

var osThreadCases = []testCase{
	{"a locked thread keeps its OS thread, which exits with it", func(fx *pooltest.Fixture) {
		fx.SkipWithoutOSThreadIDs()
		var id int
		assertSameOSThread := func(context.Context) error {
			fx.AssertTrue(pooltest.IsLockedToThread() && pooltest.OSThreadID() == id, "the OS thread that was initialized")
			return nil
		}
		fx.Spy.AfterFunction = func() { fx.AssertTrue(!pooltest.IsLockedToThread(), "the library's worker to remain unlocked") }
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1, KeepAlive: time.Nanosecond}, factory.WithLockOSThread(),
			factory.WithPropagators(pooltest.NewPropagator(
				func(ctx context.Context) error { id = pooltest.OSThreadID(); return assertSameOSThread(ctx) },
				func(error) error { return assertSameOSThread(fx.Context) })))
		for range 3 {
			p.RunUntilIdle(assertSameOSThread)
			fx.AssertErrorIs(fx.RunTask(p.WithPropagators(pooltest.NewPropagator(assertSameOSThread, func(error) error { return assertSameOSThread(fx.Context) })), assertSameOSThread), nil, "the outcome")
			fx.WaitForQuiescence()
		}
		fx.AssertEqual(fx.Spy.ActiveWorkers.Load(), int64(1), "workers held")
		p.ShutdownAndWait()
		fx.WaitUntil("the OS thread to end", func() bool { return pooltest.HasOSThreadExited(id) })
	}},
}
