package conformance

import (
	"context"
	"fmt"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var utilizationCases = []testCase{
	{"a recursive Map keeps the threads busy", func(fx *pooltest.Fixture) {
		for _, cfg := range []factory.Config{{Max: 2, Queue: factory.NoQueue}, {Max: 4, Queue: 4}, {Max: 8}} {
			for _, t := range []pooltest.TaskTree{{Children: 2, Levels: 8}, {Children: 6, Levels: 3, InnerWork: true}, {Children: 2, Levels: 11, Unbalanced: true}} {
				fx.AssertTreeUtilization(cfg, 0, t)
			}
		}
	}},
	{"a stream keeps its threads busy and yields each result as soon as the earlier ones are done", func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		start, lengths := time.Now(), []time.Duration{2 * pooltest.Tick, pooltest.Tick, 4 * pooltest.Tick, pooltest.Tick, pooltest.Tick, 3 * pooltest.Tick}
		for _, err := range fx.NewPool(2).Executor.Stream(fx.Context, pooltest.Sequence(len(lengths)), func(ctx context.Context, n int) (int, error) {
			return n, pooltest.SleepingTask(lengths[n])(ctx)
		}) {
			fx.AssertErrorIs(err, nil, "a result's error")
			events.Add(time.Since(start).String())
		}
		fx.AssertEqual(events.Drain(), "2s 2s 5s 5s 5s 7s", "the times of the results")
	}},
}

var clockCases = []testCase{
	{"a timeout counts from the task's start", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		e := contextexec.New(p.Pool, contextexec.WithTimeout(pooltest.Tick))
		latch := p.OccupyThreads(1)
		f := fx.SubmitFuture(fx.Context, e, pooltest.WaitForCancellation)
		time.Sleep(5 * pooltest.Tick)
		latch.Release()
		fx.AssertDuration(pooltest.Tick, "a task that was queued", func() { fx.AssertErrorIs(fx.WaitForOutcome(f), context.DeadlineExceeded, "the outcome") })
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(fx.Context, method, e, func(ctx context.Context) error {
				fx.AssertDuration(pooltest.Tick, "the timeout", func() { <-ctx.Done() })
				return nil
			})
		})
	}},
	{"threads beyond Min exit after KeepAlive and Min stay", func(fx *pooltest.Fixture) {
		for keepAlive, expected := range map[time.Duration]time.Duration{0: 5 * pooltest.Tick, 2 * pooltest.Tick: 2 * pooltest.Tick} {
			c := pooltest.NewCountingLocal()
			p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 3, KeepAlive: keepAlive}, c.Option())
			retained, early, late := p.OccupyThreads(1), p.OccupyThreads(1), p.OccupyThreads(1)
			retained.Release()
			early.Release()
			time.Sleep(pooltest.Tick)
			late.Release()
			for _, step := range []struct {
				sleep     time.Duration
				closedIDs []int
			}{{expected - pooltest.Tick - 1, nil}, {1, []int{2}}, {pooltest.Tick - 1, []int{2}}, {1, []int{2, 3}}, {10 * pooltest.Tick, []int{2, 3}}} {
				synctest.Sleep(step.sleep)
				fx.AssertEqual(c.ClosedIDs(), step.closedIDs, "threads that have exited")
			}
			p.RunUntilIdle(fx.CheckLocal(c, 1))
		}
	}},
	{"Shutdown lets tasks run until its deadline", func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		f := fx.SubmitFuture(fx.Context, p.Executor, pooltest.WaitForCancellation)
		ctx, cancel := context.WithTimeout(fx.Context, 3*pooltest.Tick)
		defer cancel()
		c := fx.StartCall("Shutdown", func() error { return p.Shutdown(ctx) })
		fx.AssertDuration(3*pooltest.Tick, "the task", func() { fx.AssertErrorIs(fx.WaitForOutcome(f), factory.ErrClosed, "the outcome") })
		c.AssertReturns(context.DeadlineExceeded)
	}},
	{"a fixed rate keeps its schedule and collapses missed ticks", func(fx *pooltest.Fixture) {
		runs := fx.NewRunLog()
		fx.RequireTimer(fx.NewPool(2).Executor.AtFixedRate(fx.ContextFor("alice"), pooltest.Tick, runs.Task(pooltest.Tick/2, 3*pooltest.Tick+pooltest.Tick/2)))
		runs.AssertRunsAfter(7*pooltest.Tick, "1s 2s 5.5s 6s 7s")
	}},
}

var hungTaskCases = []testCase{
	{"a hung task is reported within a quarter of the threshold, counted from its start", func(fx *pooltest.Fixture) {
		const threshold = 4 * pooltest.Tick
		p := fx.NewPool(1, factory.WithHungThreshold(threshold))
		for i, method := range p.SubmitMethods() {
			fx.SetVariant(method.Name)
			p.SubmitTask(pooltest.SleepingTask(time.Duration(i) * threshold / 15)) // to start at every phase of a watchdog's round
			latch := fx.NewLatch()
			c := fx.StartSubmit(fx.Context, method, p.Executor, latch.Task)
			latch.WaitForArrivals(1)
			start := time.Now()
			_, hung := fx.ReceiveHungReport()
			ran := time.Since(start)
			fx.AssertElapsedAtMost(start, threshold+threshold/4, "the report")
			fx.AssertTrue(threshold <= hung.Duration && hung.Duration <= ran, fmt.Sprintf("a Duration from %v to %v, got %v", threshold, ran, hung.Duration))
			time.Sleep(3 * threshold)
			latch.Release()
			c.AssertReturns(nil)
			p.WaitUntilIdle()
			fx.AssertEqual(len(fx.Reports), 0, "further reports")
			time.Sleep(time.Duration(i%3) * threshold)
		}
	}},
}
