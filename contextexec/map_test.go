package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Map keeps the inputs' order.
func TestMapResultOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, last := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 2}), fx.NewLatch()
		in, expected := make([]int, 200), make([]string, 200)
		for i := range in {
			in[i], expected[i] = i, strconv.Itoa(i)
		}
		fx.StartCall("Map", func() error {
			out, err := p.Executor.Map(fx.Context, in, func(_ context.Context, n int) (string, error) {
				switch n {
				case 0:
					last.Block()
				case len(in) - 1:
					last.Release()
				}
				return strconv.Itoa(n), nil
			})

			fx.AssertEqual(out, expected, "the results")
			return err
		}).AssertReturns(nil)
		out, err := p.Executor.Map(fx.Context, nil, func(context.Context, int) (int, error) { return 0, pooltest.ErrTask })
		fx.AssertEqual([]any{len(out), err}, []any{0, nil}, "Map of nothing")
	}, pooltest.Borrowed, pooltest.Partitioned, pooltest.RealClock)
}

// Map submits as capacity becomes free and stops at the first failure.
func TestMapAfterFirstFailure(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 2}), fx.NewLatch()
		c := fx.StartCall("Map", func() error {
			out, err := p.Executor.Map(fx.Context, make([]int, 10_000), func(ctx context.Context, _ int) (int, error) { return 1, latch.Then(pooltest.FailingTask)(ctx) })
			fx.AssertTrue(out == nil, "no results from a failed Map")
			return err
		})
		latch.WaitForArrivals(1)
		fx.WaitForQuiescence()
		fx.AssertTrue(p.Stats().Accepted <= 2, "no more inputs accepted than the one that runs and Max that wait")
		latch.Release()
		c.AssertReturns(pooltest.ErrTask)
		latch.AssertNoArrival("the other inputs to be skipped")
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// Map and Stream capture once, and apply the propagators around each input.
func TestMapAndStreamPropagators(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			var events pooltest.EventLog
			recording := factory.PropagatorFunc(func(context.Context) factory.Apply { events.Add("capture"); return nil })
			e := fx.NewPool(1).WithPropagators(recording, events.Propagator("a"))
			fx.StartBatch(fx.ContextFor("alice"), s, e, 200, pooltest.ForEveryInput(pooltest.RunInSequence(checkValue(fx, "a", "alice"), events.Task("input")))).AssertReturns(nil)
			fx.AssertEqual(events.Drain(), "capture"+strings.Repeat(" +a input -a", 200), "steps")
		})
	}, pooltest.Borrowed)
}

// Each input of Map and Stream has its events.
func TestMapAndStreamEventsPerInput(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			var received [4]atomic.Int64
			kinds := []factory.EventKind{factory.Accepted, factory.Started, factory.Finished, factory.Rejected}
			p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 3}, factory.WithListener(func(ctx context.Context, e factory.Event) {
				fx.AssertUser(ctx, "alice")
				received[slices.Index(kinds, e.Kind)].Add(1)
			}))
			fx.StartBatch(fx.ContextFor("alice"), s, p.Executor, 300, pooltest.ForEveryInput(pooltest.SucceedingTask)).AssertReturns(nil)
			p.AssertIdleStats(factory.Stats{Succeeded: 300})
			for i, expected := range []int64{300, 300, 300, 0} {
				fx.AssertEqual(received[i].Load(), expected, fmt.Sprint("events of the kind ", kinds[i]))
			}
		})
	}, pooltest.Borrowed)
}

// Each input of Map and Stream counts in Stats, however fast.
func TestMapAndStreamStatsPerInput(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			p := fx.NewPool(3)
			fx.StartBatch(fx.Context, s, p.Executor, 2000, pooltest.ForEveryInput(pooltest.SucceedingTask)).AssertReturns(nil)
			p.AssertIdleStats(factory.Stats{Succeeded: 2000})
			var ran atomic.Uint64
			fx.StartBatch(fx.Context, s, p.Executor, 2000, func(ctx context.Context, n int) (int, error) {
				ran.Add(1)
				return pooltest.ForOneInput(1500, pooltest.FailingTask)(ctx, n)
			}).AssertReturns(pooltest.ErrTask)
			p.WaitUntilIdle()
			stats := p.Stats()
			fx.AssertEqual([]uint64{stats.Succeeded, stats.Failed}, []uint64{2000 + ran.Load() - 1, 1}, "Succeeded and Failed")
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// Inputs begin in order.
func TestMapAndStreamInputStartOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			fx.StartBatch(fx.Context, s, fx.NewPool(1).Executor, 1000, checkInputOrder(fx)).AssertReturns(nil)

			// Each input here runs until it is released, so none is fast.
			began, release := make(chan int, 12), make(chan struct{})
			e := fx.NewPool(3).WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil))
			c := fx.StartBatch(fx.Context, s, e, cap(began), func(_ context.Context, n int) (int, error) {
				began <- n
				select {
				case <-release:
				case <-fx.Context.Done():
				}
				return n, nil
			})
			first := []int{fx.Receive(began, "an input"), fx.Receive(began, "a second input"), fx.Receive(began, "a third input")}
			fx.AssertEqual(slices.Sorted(slices.Values(first)), pooltest.SequenceSlice(3), "the first three inputs")
			for n := 3; n < cap(began); n++ {
				release <- struct{}{}
				fx.AssertEqual(fx.Receive(began, "the next input"), n, "the next input")
			}
			close(release)
			c.AssertReturns(nil)
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A slow input delays none that a free thread could take.
func TestMapAndStreamWithOneSlowInput(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		const inputs = 1000 // a stream may read as far ahead
		p := fx.NewPool(2)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			for _, slow := range []int{0, 1, 37, 500, 900, inputs - 2} {
				var others atomic.Int64
				latch := fx.NewLatch()
				fx.StartBatch(fx.Context, s, p.Executor, inputs, func(_ context.Context, n int) (int, error) {
					if n == slow {
						latch.Block()
					} else if others.Add(1) == inputs-1 {
						latch.Release()
					}
					return n, nil
				}).AssertReturns(nil)
			}
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// Max slow inputs after many fast ones all run at once.
func TestMapAndStreamWithSlowInputsAfterFastOnes(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(4)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			latch := fx.NewLatch()
			c := fx.StartBatch(fx.Context, s, p.Executor, 2000, func(_ context.Context, n int) (int, error) {
				if n >= 1900 && n < 1904 {
					latch.Block()
				}
				return n, nil
			})
			latch.WaitForArrivals(4)
			latch.Release()
			c.AssertReturns(nil)
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// An input's context is live while it runs, and has ended when the call returns.
func TestMapAndStreamInputContextLifetime(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
			retained := make([]context.Context, 500)
			fx.StartBatch(fx.ContextFor("alice"), s, p.Executor, len(retained), func(ctx context.Context, n int) (int, error) {
				retained[n] = ctx
				return n, pooltest.RunInSequence(fx.CheckUser("alice"), context.Cause)(ctx)
			}).AssertReturns(nil)
			for _, ctx := range retained {
				fx.AssertErrorIs(ctx.Err(), context.Canceled, "an input's context")
			}
		})
	}, pooltest.Borrowed)
}

// Among fast inputs none begins after a failure or the caller's end.
func TestMapInputStartsAfterFailureOrCancellation(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for _, expected := range []error{pooltest.ErrTask, pooltest.ErrCause} {
			ctx, cancelCaller := pooltest.WithCancel(fx.Context)
			last := 0
			fx.StartCall("Map", func() error {
				return pooltest.ErrorOf(p.Executor.Map(ctx, pooltest.SequenceSlice(3000), func(_ context.Context, n int) (int, error) {
					last = n
					if n != 2000 {
						return n, nil
					}
					if errors.Is(expected, pooltest.ErrTask) {
						return n, pooltest.ErrTask
					}
					cancelCaller()
					return n, nil
				}))
			}).AssertReturns(expected)
			fx.AssertEqual(last, 2000, "the last input that began")
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A Map that was admitted runs to its end in a graceful shutdown.
func TestMapDuringGracefulShutdown(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 2}), fx.NewLatch()
		c := fx.StartCall("Map", func() error {
			return pooltest.ErrorOf(p.Executor.Map(fx.Context, pooltest.SequenceSlice(100), pooltest.ForEveryInput(latch.Task)))
		})
		latch.WaitForArrivals(2)
		p.Close()
		latch.Release()
		p.ShutdownAndWait()
		fx.AssertEqual(p.Stats().Succeeded, uint64(100), "inputs run when Shutdown returned")
		c.AssertReturns(nil)
	}, pooltest.Borrowed)
}

// One task takes both inputs as a batch, so the queue still has an entry for the second. A thread
// then fails to start while that input is suspended.
func TestMapBatchWhenThreadInitializationFails(t *testing.T) {
	var openCount atomic.Int32
	local := factory.NewLocal(func(context.Context) (int, error) {
		if openCount.Add(1) > 1 {
			return 0, pooltest.ErrTask
		}
		return 0, nil
	}, nil)
	runOnPool(t, "?min=1&max=2", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		assertErrorIs(t, exec.ForEach(t.Context(), []int{0, 1}, func(ctx context.Context, input int) error {
			if input == 0 {
				time.Sleep(time.Nanosecond) // a batch continues only if the clock advances
				return nil
			}
			return exec.Run(ctx, pooltest.SucceedingTask)
		}), pooltest.ErrTask)
	}, factory.WithPropagators(local), factory.WithErrorHandler(func(_ context.Context, err error) { assertErrorIs(t, err, pooltest.ErrTask) }))
}

func TestForEachAfterFirstFailure(t *testing.T) {
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		var tasks taskGauge
		err := contextexec.New(pool).ForEach(t.Context(), []int{0, 1, 2, 3}, func(ctx context.Context, input int) error {
			if input != 1 {
				return tasks.wrapTask(blockUntilCancelled)(ctx)
			}
			time.Sleep(time.Second)
			return pooltest.ErrTask
		})
		assertErrorIs(t, err, pooltest.ErrTask)
		assertEqual(t, "other tasks", tasks.getCounts(), taskCounts{peak: 1, finished: 1})
	})
}
