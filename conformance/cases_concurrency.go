package conformance

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var concurrencyCases = []testCase{
	{"Max tasks that wait for each other all run and no more do", func(fx *pooltest.Fixture) {
		p := fx.NewPool(8)
		for _, idleThreads := range []int{0, 1, 8} {
			p.OccupyThreads(idleThreads).Release()
			p.WaitUntilIdle()
			latch := p.OccupyThreads(8)
			p.SubmitTask(latch.Task)
			latch.AssertNoArrival("at most 8 tasks running at once")
			s := p.Stats()
			fx.AssertEqual([]int{s.Threads, s.Running, s.Queued}, []int{8, 8, 1}, "Threads, Running and Queued")
			latch.Release()
			p.WaitUntilIdle()
		}
	}},
	{"under load each accepted task runs once and within the limit", func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 2, KeepAlive: time.Microsecond})
		var running pooltest.Gauge
		var pendingRuns [4][150]atomic.Int64
		fx.StartConcurrently(len(pendingRuns), "a submitter", func(i int) {
			submit := []func(context.Context, factory.Task) error{p.Go, p.TryGo, p.Executor.Go, p.Executor.TryGo}[i]
			for n := range pendingRuns[i] {
				if submit(fx.Context, func(context.Context) error {
					running.Add(1)
					runtime.Gosched()
					running.Add(-1)
					pendingRuns[i][n].Add(-1)
					return nil
				}) == nil {
					pendingRuns[i][n].Add(1)
				}
			}
		})()
		p.WaitUntilIdle()
		fx.AssertTrue(running.Add(0) <= 3, "at most 3 tasks running at once")
		for i := range pendingRuns {
			for n := range pendingRuns[i] {
				fx.AssertEqual(pendingRuns[i][n].Load(), int64(0), "a task's acceptances less its runs")
			}
		}
	}},
	{"TryGo does not block and nothing runs while the library's Submit blocks", func(fx *pooltest.Fixture) {
		submitLatch, latch := fx.NewLatch(), fx.NewLatch()
		fx.Spy.BeforeSubmit = func() error { submitLatch.Block(); return nil }
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 1})
		for _, expected := range []error{nil, nil, nil, factory.ErrFull} {
			fx.StartCall("TryGo", func() error { return p.TryGo(fx.Context, latch.Task) }).AssertReturns(expected)
		}
		submitLatch.WaitForArrivals(1)
		latch.AssertNoArrival("no task to run without one of the library's workers")
		submitLatch.Release()
		latch.WaitForArrivals(2)
		latch.Release()
		p.AssertIdleStats(factory.Stats{Succeeded: 3, Rejected: 1})
	}},
	{"a submission that the library refuses as full is retried", func(fx *pooltest.Fixture) {
		fx.Spy.BeforeSubmit = func() error {
			if fx.Spy.SubmitsStarted.Load() <= 7 {
				return adapter.ErrFull
			}
			return nil
		}
		p := fx.NewPool(1)
		p.SubmitTask(pooltest.SucceedingTask)
		p.AssertIdleStats(factory.Stats{Succeeded: 1})
	}},
}
