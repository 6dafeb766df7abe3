package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Stream yields in input order, whatever order the inputs end in.
func TestStreamResultOrder(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		const inputs = 4
		p, latches := fx.NewPool(inputs), make([]*pooltest.Latch, inputs+1)
		for i := range latches {
			latches[i] = fx.NewLatch()
		}
		latches[inputs].Release()
		fx.StartCall("the loop", func() error {
			results, err := pooltest.CollectResults(p.Executor.Stream(fx.Context, pooltest.Sequence(inputs), func(_ context.Context, n int) (int, error) {
				latches[n+1].Block()
				latches[n].Release()
				return n, nil
			}))
			fx.AssertEqual(results, pooltest.SequenceSlice(inputs), "the results")
			return err
		}).AssertReturns(nil)
		for n, err := range p.Executor.Stream(fx.Context, pooltest.Sequence(0), pooltest.ForEveryInput(fx.ForbiddenTask)) {
			fx.Errorf("a stream of nothing yielded %d, %v", n, err)
		}
	}, pooltest.Borrowed)
}

// Stream yields each result as soon as it is ready, also while its source is blocked.
func TestStreamWithBlockedSource(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		runOutsideAndInsidePool(fx, p, func(ctx context.Context) error {
			// The source gives the next input only when the loop has had the last result.
			inputs := make(chan int, 1)
			inputs <- 0
			source := func(yield func(int) bool) {
				for n := range inputs {
					if !yield(n) {
						return
					}
				}
			}
			last := 0
			for n, err := range p.Executor.Stream(ctx, source, pooltest.ForEveryInput(pooltest.SucceedingTask)) {
				fx.AssertErrorIs(err, nil, "a result's error")
				last = n
				if n < 20 {
					inputs <- n + 1
				} else {
					close(inputs)
				}
			}
			fx.AssertEqual(last, 20, "the last result")
			return nil
		})
	}, pooltest.Borrowed)
}

// Stream reads at most Max plus Queue inputs ahead.
func TestStreamReadAheadLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 5} {
			for _, slow := range []string{"loop", "first input"} {
				fx.SetVariant(fmt.Sprintf("Queue %d, a slow %s", queue, slow))
				p, latch, ahead := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: queue}), fx.NewLatch(), 2+max(queue, 0)
				var source infiniteSource
				var yielded atomic.Int64
				fn := pooltest.ForEveryInput(pooltest.SucceedingTask)
				if slow == "first input" {
					fn = pooltest.ForOneInput(0, latch.Task)
				}
				c := fx.StartCall("the loop", func() error {
					for _, err := range p.Executor.Stream(fx.Context, source.all, fn) {
						yielded.Add(1)
						if slow == "loop" {
							latch.Block()
						}
						fx.AssertAtMost(int(source.read.Load()-yielded.Load()), ahead, "inputs read ahead")
						if err != nil || yielded.Load() == 50 {
							return err
						}
					}
					return errors.New("the stream ended")
				})
				latch.WaitForArrivals(1)
				fx.WaitForQuiescence()
				fx.AssertAtMost(int(source.read.Load()-yielded.Load()), ahead, "inputs read ahead")
				latch.Release()
				c.AssertReturns(nil)
			}
		}
	}, pooltest.Borrowed)
}

// An error or a panic in one input stops nothing in a stream.
func TestStreamInputErrorOrPanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		runOutsideAndInsidePool(fx, p, func(ctx context.Context) error {
			var events pooltest.EventLog
			tasks := []factory.Task{context.Cause, pooltest.FailingTask, context.Cause, pooltest.PanickingTask, pooltest.FailingApply, context.Cause}
			for n, err := range p.Executor.Stream(ctx, pooltest.Sequence(len(tasks)), func(ctx context.Context, n int) (int, error) { return n, tasks[n](ctx) }) {
				if _, panicked := errors.AsType[*factory.PanicError](err); panicked {
					events.Add("panic,")
				} else if err != nil {
					events.Add(err.Error() + ",")
				} else {
					events.Add(fmt.Sprint(n, ","))
				}
			}
			fx.AssertEqual(events.Drain(), "0, the task failed, 2, panic, the apply failed, 5,", "what the loop got")
			fx.ReceiveReport(pooltest.ErrTask)
			return nil
		})
	}, pooltest.Borrowed)
}

// Exiting the loop of an infinite stream cancels its tasks and waits for them and for
// its source.
func TestStreamEarlyLoopExit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: 2})
		for name, cancelCaller := range map[string]func(){"break": func() {}, "a panic": func() { panic(pooltest.ErrTask) }} {
			fx.SetVariant(name)
			var source infiniteSource
			var results []int
			later, running := fx.NewLatch(), make(chan context.Context, 1)
			c := fx.StartCall("the loop", func() error {
				_ = pooltest.CallAndRecover(func() {
					for n, err := range p.Executor.Stream(fx.Context, source.all, func(ctx context.Context, n int) (int, error) {
						if n >= 3 {
							return n, later.Task(ctx)
						}
						return n, nil
					}) {
						fx.AssertErrorIs(err, nil, "a result's error")
						results = append(results, n)
						if len(results) == 3 {
							running <- later.WaitForArrivals(1)
							cancelCaller()
							break
						}
					}
				})
				return nil
			})
			fx.Receive(fx.Receive(running, "three results").Done(), "a running input to be cancelled")
			c.AssertBlocked()
			later.Release()
			c.AssertReturns(nil)
			fx.AssertEqual(results, pooltest.SequenceSlice(3), "the results")
			assertSourceReturned(fx, &source)
			fx.AssertAtMost(int(source.read.Load()), 3+3+2, "inputs read")
			p.WaitUntilIdle()
		}
	}, pooltest.Borrowed)
}

// If its context ends or the pool closes, a stream yields that error last.
func TestStreamCancellationOrPoolClose(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, blocked := range []bool{false, true} {
			for _, trigger := range []string{"the context ends", "Close", "a forced shutdown"} {
				fx.SetVariant(fmt.Sprintf("%s, the source is blocked: %t", trigger, blocked))
				p, source, expected := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: 2}), new(infiniteSource), factory.ErrClosed
				ctx, endStream := pooltest.WithCancel(fx.Context)
				switch trigger {
				case "Close":
					endStream = p.Close
				case "a forced shutdown":
					endStream = func() { _ = p.Shutdown(pooltest.NewCancelledContext(fx.Context)) }
				default:
					expected = pooltest.ErrCause
				}
				submitLatch := fx.NewLatch()
				if blocked {
					source.latch, source.blockIndex = submitLatch, 3
				}
				fx.StartCall("the loop", func() (last error) {
					results := 0
					for n, err := range p.Executor.Stream(ctx, source.all, pooltest.ForEveryInput(pooltest.SucceedingTask)) {
						last = err
						if err != nil {
							continue
						}
						fx.AssertTrue(n >= results, "the results in order")
						results++
						if results == 3 {
							endStream()
						}
					}
					return last
				}).AssertReturns(expected)
				submitLatch.Release()
				if blocked {
					fx.WaitUntil("the source to return", source.returned.Load)
				} else {
					assertSourceReturned(fx, source)
				}
			}
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A panic in a stream's source reaches the loop, once its tasks have returned.
func TestStreamSourcePanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(3)
		runOutsideAndInsidePool(fx, p, func(ctx context.Context) error {
			var active atomic.Int64
			started := make(chan struct{})
			source := func(yield func(int) bool) {
				yield(0)
				<-started
				panic(pooltest.ErrTask)
			}
			got := pooltest.CallAndRecover(func() {
				_, _ = pooltest.CollectResults(p.Executor.Stream(ctx, source, pooltest.ForEveryInput(func(context.Context) error {
					active.Add(1)
					defer active.Add(-1)
					close(started)
					time.Sleep(time.Millisecond)
					return nil
				})))
			})
			err, _ := got.(error)
			fx.AssertErrorIs(err, pooltest.ErrTask, "the loop's panic")
			fx.AssertEqual(active.Load(), int64(0), "inputs still running")
			return nil
		})
	}, pooltest.Borrowed)
}

// A stream may be the source of another on the same pool, and its loop may wait on the
// pool.
func TestStreamPipelineOnOnePool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 2} {
			fx.SetVariant(fmt.Sprint("Queue ", queue))
			p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: queue})
			runOutsideAndInsidePool(fx, p, func(ctx context.Context) error {
				var first iter.Seq[int] = func(yield func(int) bool) {
					for n, err := range p.Executor.Stream(ctx, pooltest.Sequence(20), pooltest.ForEveryInput(pooltest.SucceedingTask)) {
						fx.AssertErrorIs(errors.Join(err, pooltest.ViaCall.Submit(ctx, p.Executor, pooltest.SucceedingTask)), nil, "the first stream and a Call in its loop")
						if !yield(n) {
							return
						}
					}
				}
				results, err := pooltest.CollectResults(p.Executor.Stream(ctx, first, pooltest.ForEveryInput(pooltest.SucceedingTask)))
				fx.AssertEqual(results, pooltest.SequenceSlice(20), "the results")
				return err
			})
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// A nil source is an error.
func TestStreamNilSource(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.AssertErrorContains(pooltest.ErrorOf(pooltest.CollectResults(fx.NewPool(1).Executor.Stream(fx.Context, nil, pooltest.ForEveryInput(fx.ForbiddenTask)))), "nil", "the stream")
	}, pooltest.Borrowed)
}

// A loop that has ended waits 100 ms for a blocked source, whose next yield returns false.
func TestStreamExitWithBlockedSource(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		for blocked, expected := range map[time.Duration]time.Duration{30 * time.Millisecond: 30 * time.Millisecond, pooltest.Tick: 100 * time.Millisecond} {
			next := make(chan bool, 1)
			source := func(yield func(int) bool) {
				yield(0)
				time.Sleep(blocked)
				next <- yield(1)
			}
			fx.AssertDuration(expected, "the loop", func() {
				for _, err := range p.Executor.Stream(fx.Context, source, pooltest.ForOneInput(1, fx.ForbiddenTask)) {
					fx.AssertErrorIs(err, nil, "the first result's error")
					fx.WaitForQuiescence()
					break
				}
			})
			fx.AssertEqual(fx.Receive(next, "the source's next yield to return"), false, "what it returned")
		}
	}, pooltest.Borrowed)
}

// runOutsideAndInsidePool calls f from outside the pool, and then as one of its tasks.
func runOutsideAndInsidePool(fx *pooltest.Fixture, p pooltest.Pool, f factory.Task) {
	fx.RunVariant("from outside", func() { fx.StartCall("the loop", func() error { return f(fx.Context) }).AssertReturns(nil) })
	fx.RunVariant("from a task", func() { fx.AssertErrorIs(fx.RunTask(p.Executor, f), nil, "the outcome") })
}

// An infiniteSource counts from 0. If latch is not nil, it blocks on it at blockIndex.
type infiniteSource struct {
	latch      *pooltest.Latch
	blockIndex int
	read       atomic.Int64
	returned   atomic.Bool
}

func (s *infiniteSource) all(yield func(int) bool) {
	defer s.returned.Store(true)
	for n := range math.MaxInt {
		if s.latch != nil && n == s.blockIndex {
			s.latch.Block()
		}
		s.read.Add(1)
		if !yield(n) {
			return
		}
	}
}

// assertSourceReturned checks that a finished loop's source has returned. On the real clock
// a loaded machine can make the source look blocked, so there it may be late.
func assertSourceReturned(fx *pooltest.Fixture, s *infiniteSource) {
	if fx.InBubble {
		fx.AssertTrue(s.returned.Load(), "the source to have returned when the loop has ended")
	}
	fx.WaitUntil("the source to return", s.returned.Load)
}

func TestStreamYieldedInputsDuringClose(t *testing.T) {
	for round := 0; round < 10_000/scaleDivisor && !t.Failed(); round++ {
		runOnPool(t, []string{"?max=2&queue=2", "?max=1&queue=0", "?max=4&queue=64"}[round%3], func(t *testing.T, pool *factory.Pool) {
			var acceptedCount atomic.Int64
			inputs := func(yield func(int) bool) {
				for input := range 10_000 {
					if !yield(input) {
						return
					}
					acceptedCount.Add(1)
				}
			}
			// A task closes the pool, so that Close races with the goroutine that reads inputs.
			closeOnInput := pooltest.ForOneInput(round%23, func(context.Context) error { pool.Close(); return nil })
			var resultCount int64
			var lastError error
			for result, err := range contextexec.New(pool).Stream(t.Context(), inputs, closeOnInput) {
				lastError = err
				if err == nil {
					assertEqual(t, "result", int64(result), resultCount)
					resultCount++
				}
			}
			synctest.Wait()
			assertErrorIs(t, lastError, factory.ErrClosed)
			// The input whose yield returned false may have a result too.
			assertInRange(t, "results", resultCount, acceptedCount.Load(), acceptedCount.Load()+1)
		})
	}
}
