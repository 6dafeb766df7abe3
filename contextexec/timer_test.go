package contextexec_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A repeating timer never overlaps itself and ends on Stop.
func TestRepeatingTimerOverlapAndStop(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		for _, repeat := range []func(context.Context, time.Duration, factory.Task) (*contextexec.Timer, error){p.Executor.AtFixedRate, p.Executor.AtFixedDelay} {
			latch := fx.NewLatch()
			timer := fx.RequireTimer(repeat(fx.Context, 10*time.Microsecond, latch.Then(context.Cause)))
			latch.WaitForArrivals(1)
			time.Sleep(100 * time.Microsecond)
			latch.AssertNoArrival("one run at a time")
			timer.Stop()
			fx.AssertTrue(!pooltest.IsClosed(timer.Done()), "Done to stay open during a run")
			latch.Release()
			fx.Receive(timer.Done(), "the timer to end")
			latch.AssertNoArrival("no run after Stop")
			fx.AssertTrue(pooltest.ErrorOf(repeat(fx.Context, 0, fx.ForbiddenTask)) != nil, "an error for a period of 0")
		}
	}, pooltest.Partitioned, pooltest.RealClock)
}

// Stop skips a run that has not started.
func TestTimerStopBeforeRunStarts(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		latch := p.OccupyThreads(1)
		queued := fx.RequireTimer(p.Executor.After(fx.Context, 0, fx.ForbiddenTask))
		fx.WaitUntil("a queued run", func() bool { return p.Stats().Queued == 1 })
		blocked, pending := fx.RequireTimer(p.Executor.After(fx.Context, 0, fx.ForbiddenTask)), fx.RequireTimer(p.Executor.After(fx.Context, time.Hour, fx.ForbiddenTask))
		fx.WaitForQuiescence()
		for _, timer := range []*contextexec.Timer{pending, blocked, queued} {
			timer.Stop()
			timer.Stop()
			fx.Receive(timer.Done(), "a stopped timer to end")
		}
		latch.Release()
		p.WaitUntilIdle()
	}, pooltest.Partitioned)
}

// A shutdown ends timers and reports a task that never ran.
func TestTimersDuringShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		once, repeating := fx.RequireTimer(p.Executor.After(fx.ContextFor("alice"), time.Hour, fx.ForbiddenTask)), fx.RequireTimer(p.Executor.AtFixedRate(fx.Context, time.Hour, fx.ForbiddenTask))
		p.ShutdownAndWait()
		fx.AssertTrue(pooltest.IsClosed(once.Done()) && pooltest.IsClosed(repeating.Done()), "the timers to have ended when Shutdown returns")
		fx.AssertUser(fx.ReceiveReport(factory.ErrClosed).Context, "alice")
	}, pooltest.Partitioned)
}

// After runs once at its time.
func TestAfterRunTime(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		runs := fx.NewRunLog()
		timer := fx.RequireTimer(fx.NewPool(1).Executor.After(fx.ContextFor("alice"), 3*pooltest.Tick, runs.Task()))
		runs.AssertRunsAfter(10*pooltest.Tick, "3s")
		fx.AssertTrue(pooltest.IsClosed(timer.Done()), "the timer to have ended")
	}, pooltest.Partitioned)
}

// A fixed delay counts from the end of each run.
func TestAtFixedDelayRunTimes(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		runs := fx.NewRunLog()
		fx.RequireTimer(fx.NewPool(2).Executor.AtFixedDelay(fx.ContextFor("alice"), pooltest.Tick, runs.Task(pooltest.Tick/2, 3*pooltest.Tick)))
		runs.AssertRunsAfter(8*pooltest.Tick, "1s 2.5s 6.5s 7.5s")
	}, pooltest.Partitioned)
}

// A full pool delays a run and does not drop it.
func TestTimerRunsOnFullPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 8} {
			p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: queue})
			latch, once, repeated := p.OccupyThreads(1), fx.NewRunLog(), fx.NewRunLog()
			fx.RequireTimer(p.Executor.After(fx.ContextFor("alice"), pooltest.Tick, once.Task()))
			timer := fx.RequireTimer(p.Executor.AtFixedRate(fx.ContextFor("alice"), pooltest.Tick, repeated.Task()))
			repeated.AssertRunsAfter(3*pooltest.Tick+pooltest.Tick/2, "")
			latch.Release()
			repeated.AssertRunsAfter(2*pooltest.Tick, "3.5s 4s 5s")
			once.AssertRunsAfter(0, "3.5s")
			timer.Stop()
		}
	}, pooltest.Partitioned)
}

// A timer continues after a failure and stops at shutdown.
func TestRepeatingTimerAfterFailureAndShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, runs := fx.NewPool(1), fx.NewRunLog()
		fx.RequireTimer(p.Executor.AtFixedRate(fx.ContextFor("alice"), pooltest.Tick, func(ctx context.Context) error {
			_ = runs.Task()(ctx)
			return pooltest.ErrTask
		}))
		runs.AssertRunsAfter(3*pooltest.Tick, "1s 2s 3s")
		p.ShutdownAndWait()
		runs.AssertRunsAfter(3*pooltest.Tick, "")
		fx.AssertEqual(len(fx.Reports), 3, "failures reported")
		fx.DrainReports(pooltest.ErrTask)
	}, pooltest.Partitioned)
}

func TestTimerWithGoexitInRejectedListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := openPool(t, "?max=1&queue=0", factory.WithListener(func(_ context.Context, e factory.Event) {
			if e.Kind == factory.Rejected {
				runtime.Goexit()
			}
		}))
		release := make(chan struct{})
		defer close(release)
		assertNoError(t, pool.Go(t.Context(), blockUntilClosed(release)))
		timer, err := contextexec.New(pool).After(t.Context(), 0, pooltest.SucceedingTask)
		assertNoError(t, err)
		synctest.Wait()
		timer.Stop()
		<-timer.Done()
	})
}

func TestTimerBesideProducerTask(t *testing.T) {
	runOnPool(t, "?max=2&queue=16", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
			for ctx.Err() == nil {
				if err := exec.Go(ctx, newSleepingTask(2*time.Millisecond)); err != nil {
					return err
				}
			}
			return nil
		})
		var runs taskGauge
		_, err := exec.AtFixedRate(t.Context(), time.Second, runs.wrapTask(pooltest.SucceedingTask))
		assertNoError(t, err)
		// Each run waits for about 2 s behind the producer's queued tasks.
		synctest.Sleep(12 * time.Second)
		assertInRange(t, "timer runs", runs.getCounts().finished, 3, 12)
	})
}

func TestTimersDueOnFullPoolAtScale(t *testing.T) {
	runOnPool(t, "?max=2&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 2, newSleepingTask(time.Minute))
		synctest.Wait()
		initialCount := runtime.NumGoroutine()

		timerCount := 50_000 / scaleDivisor
		var runs taskGauge
		for index := range timerCount {
			_, err := exec.After(t.Context(), time.Second+time.Duration(index)*time.Microsecond, runs.wrapTask(pooltest.SucceedingTask))
			assertNoError(t, err)
		}
		synctest.Sleep(10 * time.Second)
		assertInRange(t, "goroutines", runtime.NumGoroutine(), 0, initialCount+20)
		assertEqual(t, "Stats.Blocked", pool.Stats().Blocked, 0)

		synctest.Sleep(time.Minute)
		assertEqual(t, "timer runs", runs.getCounts().finished, timerCount)
	})
}

func TestTimerRunQueueSlotUsage(t *testing.T) {
	runOnPool(t, "?max=1&queue=4", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		submitCopies(t.Context(), t, exec, 1, blockUntilCancelled)
		for range 10 {
			_, err := exec.After(t.Context(), time.Second, pooltest.SucceedingTask)
			assertNoError(t, err)
		}
		synctest.Sleep(2 * time.Second)
		assertEqual(t, "accepted tasks", submitUntilFull(t.Context(), t, exec), 4)
	})
}
