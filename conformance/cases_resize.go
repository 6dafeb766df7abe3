package conformance

import (
	"context"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var resizeCases = []testCase{
	{"growing starts queued tasks and admits blocked submitters", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		latch := p.OccupyThreads(1)
		p.SubmitTask(latch.Task)
		c := fx.StartCall("Go on a full pool", func() error { return p.Go(fx.Context, latch.Task) }).AssertBlocked()
		fx.RequireNoError(p.Resize(3), "Resize")
		c.AssertReturns(nil)
		latch.WaitForArrivals(2)
		fx.AssertErrorIs(p.TryGo(fx.Context, latch.Task), nil, "TryGo with one free queue slot")
		fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo with none")
		latch.AssertNoArrival("at most 3 tasks running at once")
	}},
	{"shrinking interrupts nothing and then holds", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 2})
		first, others, next := p.OccupyThreads(1), fx.NewLatch(), fx.NewLatch()
		p.SubmitTask(others.Then(context.Cause))
		p.SubmitTask(others.Then(context.Cause))
		others.WaitForArrivals(2)
		p.SubmitTask(next.Task)
		p.SubmitTask(next.Task)
		fx.RequireNoError(p.Resize(1), "Resize")
		others.Release()
		fx.WaitUntil("the surplus threads to exit", func() bool { return p.Stats().Threads == 1 })
		next.AssertNoArrival("no task to start while Max are running")
		fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo beyond the new Max + Queue")
		first.Release()
		next.WaitForArrivals(1)
		next.AssertNoArrival("at most 1 task running at once")
		next.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 5, Rejected: 1})
	}},
	{"shrinking stops idle threads", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, KeepAlive: time.Hour})
		p.OccupyThreads(3).Release()
		p.WaitUntilIdle()
		fx.RequireNoError(p.Resize(1), "Resize")
		fx.WaitUntil("the surplus threads to exit", func() bool { return p.Stats().Threads == 1 })
		fx.RequireNoError(p.Resize(3), "Resize")
		p.OccupyThreads(3)
		fx.AssertEqual(len(fx.Spy.OwnedPools()), 1, "library pools opened")
	}},
	{"growing past the library opens a larger one and closes the old", func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPool(4, c.Option())
		old := fx.NewLatch()
		p.SubmitTask(old.Then(func(ctx context.Context) error { c.Discard(ctx); return nil }))
		old.WaitForArrivals(1)
		for size := 5; size <= 8; size++ {
			fx.RequireNoError(p.Resize(size), "Resize")
		}
		p.OccupyThreads(7)
		pools := fx.Spy.OwnedPools()
		fx.AssertTrue(len(pools) == 2 && pools[1].Size >= 8, "one more library pool, at least twice as large")
		fx.AssertTrue(!pools[0].Closed.Load(), "the old library pool open while it has a thread")
		old.Release()
		fx.WaitUntil("the old library pool to be closed", pools[0].Closed.Load)
		p.OccupyThreads(1)
	}},
}
