package conformance

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var borrowedCases = []testCase{
	{"Max defaults to the library's cap and is clamped to it", func(fx *pooltest.Fixture) {
		for given, expected := range map[int]int{0: 3, 2: 2, 10: 3} {
			fx.SetVariant(fmt.Sprint("Max ", given))
			l, p := borrowPool(fx, 3, factory.Config{Max: given, Queue: factory.NoQueue})
			p.OccupyThreads(expected)
			fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo")
			fx.AssertErrorContains(p.Resize(4), "cap", "Resize above the cap")
			fx.AssertErrorContains(pooltest.ErrorOf(fx.NewFactory().NewPool(fx.Context, l.Borrow, factory.Config{Min: 4})), "cap", "NewPool with Min above the cap")
			fx.AssertErrorIs(p.Resize(3), nil, "Resize to the cap")
			p.OccupyThreads(3 - expected)
		}
	}},
	{"the library's limit covers its other users too", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 3, factory.Config{})
		others, ours := occupyLibrary(fx, l, 2), p.OccupyThreads(1)
		p.SubmitTask(ours.Task)
		p.SubmitTask(ours.Task)
		ours.AssertNoArrival("at most 3 of our tasks and the other users' running at once")
		others.Release()
		ours.WaitForArrivals(2)
	}},
	{"a full library delays tasks and loses none", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 2, factory.Config{})
		others := occupyLibrary(fx, l, 2)
		for range 50 {
			fx.RequireNoError(p.TryGo(fx.Context, pooltest.SucceedingTask), "TryGo")
		}
		c := fx.StartCall("Wait while the library is full", func() error { return p.Wait(fx.Context) }).AssertBlocked()
		others.Release()
		c.AssertReturns(nil)
		p.AssertIdleStats(factory.Stats{Succeeded: 50})
	}},
	{"an idle thread gives its worker back unless it is one of Min", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		l, p := borrowPool(fx, 3, factory.Config{Min: 1, KeepAlive: time.Hour}, c.Option())
		p.OccupyThreads(3).Release()
		occupyLibrary(fx, l, 2)
		fx.AssertEqual(c.ClosedIDs(), []int{2, 3}, "threads that have exited")
		for range 3 {
			p.RunUntilIdle(func(ctx context.Context) error {
				time.Sleep(2 * time.Millisecond) // longer than a thread may keep a borrowed worker
				return fx.CheckLocal(c, 1)(ctx)
			})
		}
	}},
	{"a busy thread gives its worker back between tasks", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 1, factory.Config{})
		var served atomic.Bool
		var resubmitTask factory.Task
		resubmitTask = func(ctx context.Context) error {
			time.Sleep(200 * time.Microsecond)
			if served.Load() || fx.Context.Err() != nil {
				return nil
			}
			return p.Go(ctx, resubmitTask)
		}
		p.SubmitTask(resubmitTask)
		fx.WaitUntil("the worker to be given back while work is queued", func() bool { return fx.Spy.ReleasedWorkers.Load() >= 2 })
		// A library that refuses when it is full does not guarantee other users a worker.
		if fx.StartCall("another user's submit", func() error { return l.Submit(func() { served.Store(true) }) }).WaitForResult() == nil {
			fx.WaitUntil("another user to get a worker", served.Load)
		}
		served.Store(true)
		p.WaitUntilIdle()
	}},
	{"Shutdown keeps the library open", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 2, factory.Config{Min: 1})
		p.RunUntilIdle(pooltest.SucceedingTask)
		p.ShutdownAndWait()
		fx.AssertEqual(borrowView(fx, l).Closed(), false, "Closed")
		occupyLibrary(fx, l, 2)
	}},
	{"Shutdown does not wait for a worker that it no longer needs", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 1, factory.Config{})
		occupyLibrary(fx, l, 1)
		f := fx.SubmitFuture(fx.Context, p.Executor, fx.ForbiddenTask)
		fx.WaitUntil("the library to be asked for a worker", func() bool { return fx.Spy.SubmitsStarted.Load() > 0 })
		f.Cancel()
		p.ShutdownAndWait()
	}},
	{"a stopped library aborts later tasks", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 2, factory.Config{})
		l.Stop()
		for range 3 {
			fx.StartCall("a task on a stopped library", func() error { return pooltest.ViaSubmit.Submit(fx.Context, p.Executor, fx.ForbiddenTask) }).AssertReturns(factory.ErrClosed)
		}
		fx.AssertErrorIs(pooltest.ErrorOf(fx.NewFactory().NewPool(fx.Context, l.Borrow, factory.Config{})), factory.ErrClosed, "NewPool on a stopped library")
	}},
	{"a library stopped with tasks waiting runs or aborts each", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 1, factory.Config{})
		others := occupyLibrary(fx, l, 1)
		var ran [5]atomic.Bool
		var futures []*pooltest.Future
		for i := range ran {
			futures = append(futures, fx.SubmitFuture(fx.Context, p.Executor, func(context.Context) error { ran[i].Store(true); return nil }))
		}
		// A library that queues has returned from Submit by now. Reading that orders its
		// Submit before the stop, without which some race inside.
		for try := 0; try < 50 && fx.Spy.SubmitsReturned.Load() == 0; try++ {
			fx.WaitForQuiescence()
		}
		stopping := fx.StartCall("the library's stop", func() error { l.Stop(); return nil })
		fx.WaitForQuiescence()
		others.Release()
		stopping.AssertReturns(nil)
		for i, f := range futures {
			if err := fx.WaitForOutcome(f); ran[i].Load() {
				fx.AssertErrorIs(err, nil, "the outcome of a task that ran")
			} else {
				fx.AssertErrorIs(err, factory.ErrClosed, "the outcome of a task that did not")
			}
		}
	}},
	{"a nested wait does not hang on a stopped library", func(fx *pooltest.Fixture) {
		for _, method := range nestedWaitScenarios {
			fx.SetVariant(method.name)
			l, p := borrowPool(fx, 2, factory.Config{}, method.option())
			latch := fx.NewLatch()
			f := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(p.SubmitAndWait))
			latch.WaitForArrivals(1)
			fx.WaitUntil("the library's Submit to return", func() bool { return fx.Spy.SubmitsReturned.Load() == fx.Spy.SubmitsStarted.Load() })
			stopping := fx.StartCall("the library's stop", func() error { l.Stop(); return nil })
			fx.WaitUntil("the library to say that it is closed", borrowView(fx, l).Closed)
			latch.Release()
			fx.AssertErrorIs(fx.WaitForOutcome(f), method.expectedErr, "the nested wait")
			stopping.AssertReturns(nil)
		}
	}},
	{"a nested wait needs no worker that another user holds", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 2, factory.Config{})
		occupyLibrary(fx, l, 1)
		fx.AssertErrorIs(fx.RunTask(p.Executor, p.SubmitAndWait), nil, "the nested wait")
	}},
	{"the owner can stop the library as soon as Shutdown has returned", func(fx *pooltest.Fixture) {
		for round := range int64(20) {
			l, p := borrowPool(fx, 4, factory.Config{})
			for range 3 {
				p.SubmitTask(pooltest.SucceedingTask)
			}
			p.ShutdownAndWait()
			offered := fx.Spy.SubmitsStarted.Load()
			fx.AssertEqual(fx.Spy.DetachCalls.Load(), round+1, "calls of Detach, one for each pool")
			fx.StartCall("the library's stop", func() error { l.Stop(); return nil }).AssertReturns(nil)
			fx.WaitForQuiescence()
			fx.AssertEqual(fx.Spy.SubmitsStarted.Load(), offered, "calls of Submit, against those begun when Shutdown returned")
		}
	}},
	{"Goexit costs the library no worker", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 1, factory.Config{})
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.GoexitTask), factory.ErrGoexit, "the outcome")
		fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.SucceedingTask), nil, "the next task's outcome")
		occupyLibrary(fx, l, 1)
	}},
	{"a thread removes its labels from a borrowed worker", func(fx *pooltest.Fixture) {
		l, p := borrowPool(fx, 1, factory.Config{})
		fx.AssertErrorIs(fx.RunTask(p.Executor, fx.CheckLabel("alice")), nil, "the outcome")
		label := make(chan string, 1)
		fx.WaitUntil("the library to take another user's function", func() bool { return l.Submit(func() { label <- pooltest.GoroutineLabel() }) == nil })
		fx.AssertEqual(fx.Receive(label, "another user's function to run"), "", "the label that it sees")
	}},
}

var libraryResizeCases = []testCase{
	{"a default Max grows with the cap, for tasks that already wait", func(fx *pooltest.Fixture) {
		skipUnlessResizable(fx)
		l, p := borrowPool(fx, 2, factory.Config{})
		latch := p.OccupyThreads(2)
		for range 4 {
			p.SubmitTask(latch.Task)
		}
		l.Resize(5)
		latch.WaitForArrivals(3)
		latch.AssertNoArrival("at most 5 running at once")
		fx.AssertEqual(p.Stats().Max, 5, "Max")
	}},
	{"a default Max grows with the cap of an idle library", func(fx *pooltest.Fixture) {
		skipUnlessResizable(fx)
		l, p := borrowPool(fx, 1, factory.Config{Queue: factory.NoQueue})
		l.Resize(3)
		latch := fx.NewLatch()
		for range 3 {
			fx.RequireNoError(p.TryGo(fx.Context, latch.Task), "TryGo")
		}
		latch.WaitForArrivals(3)
	}},
	{"Max shrinks with the cap, and a given one comes back no further than it was", func(fx *pooltest.Fixture) {
		skipUnlessResizable(fx)
		for given, regrown := range map[int]int{0: 6, 3: 3} {
			fx.SetVariant(fmt.Sprint("Max ", given))
			l, p := borrowPool(fx, 4, factory.Config{Max: given})
			l.Resize(2)
			latch := p.OccupyThreads(2)
			for range 5 {
				p.SubmitTask(latch.Task)
			}
			fx.WaitUntil("Max to be 2", func() bool { return p.Stats().Max == 2 })
			latch.AssertNoArrival("at most 2 running at once")
			l.Resize(6)
			latch.WaitForArrivals(regrown - 2)
			latch.AssertNoArrival(fmt.Sprintf("at most %d running at once", regrown))
		}
	}},
	{"a nested wait does not hang on a library that has shrunk", func(fx *pooltest.Fixture) {
		skipUnlessResizable(fx)
		for _, method := range nestedWaitScenarios {
			fx.SetVariant(method.name)
			l, p := borrowPool(fx, 4, factory.Config{}, method.option())
			l.Resize(1)
			fx.AssertErrorIs(fx.RunTask(p.Executor, p.SubmitAndWait), method.expectedErr, "the nested wait")
		}
	}},
}

func borrowView(fx *pooltest.Fixture, l pooltest.Library) adapter.Shared {
	p, err := l.Borrow(1)
	fx.RequireNoError(err, "borrowing")
	view, ok := p.(adapter.Shared)
	if !ok {
		fx.RequireNoError(fmt.Errorf("%T is not an adapter.Shared", p), "borrowing")
	}
	return view
}

// occupyLibrary returns once the library's other users hold n more of its workers.
func occupyLibrary(fx *pooltest.Fixture, l pooltest.Library, n int) *pooltest.Latch {
	latch := fx.NewLatch()
	for range n {
		fx.WaitUntil("the library to take another user's function", func() bool { return l.Submit(latch.Block) == nil })
		latch.WaitForArrivals(1)
	}
	return latch
}

// skipUnlessResizable skips the case unless the owner can resize the library.
func skipUnlessResizable(fx *pooltest.Fixture) {
	if l := fx.NewLibrary(1); l.Resize == nil {
		l.Stop()
		fx.Skip("the library has no Resize")
	}
}

// nestedWaitScenarios are the two kinds of task that wait for another, and what that wait
// returns when the pool can get no second thread.
var nestedWaitScenarios = []struct {
	name        string
	option      func() factory.Option
	expectedErr error
}{
	{"a task that can donate its permit", func() factory.Option { return nil }, nil},
	{"a task that holds a Local", func() factory.Option { return pooltest.NewCountingLocal().Option() }, factory.ErrDeadlock},
}

// borrowPool returns a library of size workers, and a pool on it.
func borrowPool(fx *pooltest.Fixture, size int, cfg factory.Config, opts ...factory.Option) (pooltest.Library, pooltest.Pool) {
	l := fx.NewLibrary(size)
	return l, fx.NewPoolOnOpener(fx.NewFactory(opts...), l.Borrow, cfg)
}
