package contextexec_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A wait that outlives its task no longer counts.
func TestNoDeadlockOfFinishedTasksWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPoolWithLocal(factory.Config{Max: 2}), fx.NewLatch()
		nested := fx.SubmitFuture(fx.Context, p.Executor, latch.Then(func(ctx context.Context) error {
			return pooltest.ViaSubmit.Submit(ctx, p.Executor, pooltest.SucceedingTask)
		}))
		latch.WaitForArrivals(1)
		var sideCall *pooltest.AsyncCall
		first, busy := fx.NewLatch(), fx.NewLatch()
		p.SubmitTask(first.Then(func(ctx context.Context) error {
			sideCall = fx.StartCall("a goroutine's wait", func() error { return pooltest.ErrorOf(nested.Wait(ctx)) }).AssertBlocked()
			return nil
		}))
		p.SubmitTask(busy.Task)
		first.Release()
		busy.WaitForArrivals(1)
		latch.Release()
		fx.WaitForQuiescence()
		busy.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(nested), nil, "a nested wait beside a busy thread")
		sideCall.AssertReturns(nil)
	})
}

// A task that holds state and waits inside its own full limit gets ErrDeadlock, though
// threads are free.
func TestNoDeadlockOfTaskWithLocalInFullLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(1, func(limit contextexec.Option) {
			p := fx.NewPoolWithLocal(factory.Config{Max: 3})
			e := p.Executor.With(limit)
			fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(fx.RunTask(e, method.Nest(e, pooltest.SucceedingTask)), nil, "the outcome")
				p.WaitUntilIdle()
			})
		})
	}, pooltest.Borrowed)
}

// The only thread's wait for a result completes, unless the thread holds state.
func TestNestedWaitOnOnlyThread(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for p, expected := range map[pooltest.Pool]error{fx.NewPool(1): nil, fx.NewPoolWithLocal(factory.Config{Max: 1}): factory.ErrDeadlock} {
			fx.ForEachMethod(pooltest.WaitingMethods, func(method pooltest.SubmitMethod) {
				awaitNestedTask := func(ctx context.Context) error {
					fx.AssertErrorIs(method.Submit(context.WithValue(ctx, pooltest.Key("derived"), 1), p.Executor, pooltest.SucceedingTask), expected, "the nested wait")
					return nil
				}
				p.RunUntilIdle(awaitNestedTask)
				fx.AssertErrorIs(fx.RunTask(p.Executor, awaitNestedTask), nil, "the outcome")
			})
		}
	}, pooltest.Borrowed)
}

// There is no deadlock while another thread is only busy.
func TestNoDeadlockWhileAnotherTaskRuns(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 1} {
			p := fx.NewPoolWithLocal(factory.Config{Max: 2, Queue: queue})
			latch := p.OccupyThreads(1)
			f := fx.SubmitFuture(fx.Context, p.Executor, func(ctx context.Context) error {
				return pooltest.ViaSubmit.Submit(ctx, p.Executor, pooltest.SucceedingTask)
			})
			c := fx.StartCall("a nested wait", func() error { return fx.WaitForOutcome(f) }).AssertBlocked()
			latch.Release()
			c.AssertReturns(nil)
		}
	}, pooltest.Borrowed)
}

// There is no deadlock when a wait is about to end.
func TestNoDeadlockWhenWaitIsEnding(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithLocal(factory.Config{Max: 2})
		p.RunUntilIdle(func(ctx context.Context) error {
			for range 100 {
				fx.AssertErrorIs(pooltest.ViaSubmit.Submit(ctx, p.Executor, pooltest.SucceedingTask), nil, "a nested wait with a thread free")
			}
			return nil
		})
		one := fx.NewPoolWithLocal(factory.Config{Max: 1})
		one.RunUntilIdle(func(ctx context.Context) error {
			fx.AssertErrorIs(pooltest.ErrorOf(fx.SubmitFuture(ctx, one.Executor, pooltest.SucceedingTask).Wait(pooltest.NewCancelledContext(ctx))), pooltest.ErrCause, "a wait whose context has ended")
			child, cancelCaller := pooltest.WithCancel(ctx)
			f := fx.SubmitFuture(child, one.Executor, fx.ForbiddenTask)
			cancelCaller()
			fx.AssertErrorIs(pooltest.ErrorOf(f.Wait(ctx)), pooltest.ErrCause, "a wait for a task whose submitter was cancelled")
			return nil
		})
	}, pooltest.Borrowed, pooltest.RealClock)
}

// There is no deadlock behind a queued task whose submitter was cancelled.
func TestNoDeadlockBehindCancelledQueuedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithLocal(factory.Config{Max: 1, Queue: 1})
		for _, submitCancellable := range []func(context.Context){
			func(ctx context.Context) { fx.SubmitFuture(ctx, p.Executor, fx.ForbiddenTask) },
			func(ctx context.Context) {
				fx.AssertErrorIs(contextexec.NewGroup(ctx, p.Executor).Go(ctx, fx.ForbiddenTask), nil, "Group.Go")
			},
		} {
			p.RunUntilIdle(func(ctx context.Context) error {
				child, cancelCaller := pooltest.WithCancel(ctx)
				submitCancellable(child)
				cancelCaller()
				fx.AssertErrorIs(p.Go(ctx, pooltest.SucceedingTask), nil, "a wait for the queue slot of such a task")
				return nil
			})
		}
	}, pooltest.Borrowed)
}

// A group or a handler's context that outlives its task is nobody's wait.
func TestNoDeadlockWithContextOfFinishedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		var group *contextexec.Group
		p.RunUntilIdle(func(ctx context.Context) error {
			group = contextexec.NewGroup(ctx, p.Executor)
			return pooltest.ErrTask
		})
		handlers, latch := fx.ReceiveReport(pooltest.ErrTask).Context, fx.NewLatch()
		fx.RequireNoError(group.Go(fx.Context, latch.Task), "Group.Go")
		latch.WaitForArrivals(1)
		waits := []*pooltest.AsyncCall{
			fx.StartCall("the group's Wait", group.Wait).AssertBlocked(),
			fx.StartCall("Wait with the handler's context", func() error { return p.Wait(handlers) }).AssertBlocked(),
		}
		latch.Release()
		for _, c := range waits {
			c.AssertReturns(nil)
		}
	}, pooltest.Borrowed)
}

// A wait on another pool is not a deadlock.
func TestNoDeadlockOnAnotherPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory(pooltest.NewCountingLocal().Option())
		a, b := fx.NewPoolInFactory(f, factory.Config{Max: 1}), fx.NewPoolInFactory(f, factory.Config{Max: 1})
		latch := b.OccupyThreads(1)
		nested := fx.SubmitFuture(fx.Context, a.Executor, func(ctx context.Context) error {
			either := pooltest.ErrorOf(contextexec.WaitAny(ctx, fx.SubmitFuture(ctx, b.Executor, pooltest.SucceedingTask), fx.SubmitFuture(ctx, a.Executor, pooltest.SucceedingTask)))
			return errors.Join(either, pooltest.ViaSubmit.Submit(ctx, b.Executor, pooltest.SucceedingTask), b.Wait(ctx))
		})
		fx.WaitUntil("a queued task", func() bool { return b.Stats().Queued == 1 })
		fx.WaitForQuiescence()
		latch.Release()
		fx.AssertErrorIs(fx.WaitForOutcome(nested), nil, "the outcome")
	}, pooltest.Borrowed)
}

// singleWorkerPool is a library that is slow to give out any worker but its first.
type singleWorkerPool struct {
	given atomic.Bool
	more  chan struct{}
}

func (l *singleWorkerPool) Submit(fn func()) error {
	if l.given.Swap(true) {
		<-l.more
	}
	go fn()
	return nil
}

func (*singleWorkerPool) Close(context.Context) error { return nil }

func TestNoDeadlockOnForcedShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		library := &singleWorkerPool{more: make(chan struct{})}
		defer close(library.more)
		threads := factory.New(t.Context(), withThreadLocal(func() error { return nil }))
		pool, err := threads.NewPool(t.Context(), func(int) (adapter.Pool, error) { return library, nil }, factory.Config{Max: 2})
		assertNoError(t, err)
		exec := contextexec.New(pool)
		waiter := submitTask(t.Context(), t, exec, func(ctx context.Context) error {
			return waitForOutcome(context.WithoutCancel(ctx), submitTask(ctx, t, exec, pooltest.SucceedingTask))
		})
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = threads.Shutdown(ended)
		if err := waitForOutcome(t.Context(), waiter); !errors.Is(err, factory.ErrClosed) {
			t.Errorf("got %v, expected ErrClosed", err)
		}
	})
}

func TestNoDeadlockOfNewerWaitThatCanEnd(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		limited := contextexec.New(pool, contextexec.WithLimit(1))
		submitCopies(t.Context(), t, limited, 1, newSleepingTask(20*time.Second))
		submitCopies(t.Context(), t, contextexec.New(pool), 1, func(ctx context.Context) error {
			time.Sleep(4*time.Second + time.Nanosecond) // just after the cycle is complete
			return limited.Run(ctx, pooltest.SucceedingTask)
		})
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		assertNewestWaitFails(t, time.Second, cycleMember{ordered, "a"}, cycleMember{ordered, "b"})
		assertNoError(t, pool.Wait(t.Context()))
	})
}

func TestNoDeadlockOfWaitAnyWithRunningFuture(t *testing.T) {
	runOnPool(t, "?max=4", func(t *testing.T, pool *factory.Pool) {
		ordered := contextexec.New(pool, pooltest.OrderPerUser())
		assertNoError(t, ordered.Run(t.Context(), func(ctx context.Context) error {
			blocked, err := ordered.Submit(ctx, pooltest.WithZeroResult(pooltest.SucceedingTask))
			if err != nil {
				return err
			}
			running, err := contextexec.New(pool).Submit(ctx, pooltest.WithZeroResult(newSleepingTask(5*time.Second)))
			if err != nil {
				return err
			}
			index, err := contextexec.WaitAny(ctx, blocked, running)
			assertEqual(t, "index", index, 1)
			return err
		}))
	})
}

func TestNoDeadlockOfWaitForResume(t *testing.T) {
	runSubtestOnPool(t, "task of another pool", "?max=1", func(t *testing.T, pool *factory.Pool) {
		paused := openTestPool(t, "?max=1")
		resume, err := paused.Pause(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(5*time.Second, resume)
		assertNoError(t, contextexec.New(pool).Run(t.Context(), func(ctx context.Context) error {
			return contextexec.New(paused).Run(ctx, pooltest.SucceedingTask)
		}))
	})

	runSubtestOnPool(t, "blocked producer", "?max=2&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool)
		var children taskGauge
		submitCopies(t.Context(), t, exec, 1, func(ctx context.Context) error {
			time.Sleep(time.Second)
			submitCopies(ctx, t, exec, overflowLimit+10, children.wrapTask(pooltest.SucceedingTask))
			return nil
		})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if resume, err := pool.Pause(ctx); err == nil {
			resume()
		}
		assertNoError(t, pool.Wait(t.Context()))
		assertEqual(t, "finished tasks", children.getCounts().finished, overflowLimit+10)
	}, pooltest.NewCountingLocal().Option())
}

func TestNoDeadlockOfWaitForLibraryWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		submit := adapter.Limit(2, func(fn func()) error { go fn(); return nil })
		// The library's owner uses one of its two workers.
		assertNoError(t, submit(func() { time.Sleep(5 * time.Second) }))
		opener := adapter.Borrow(submit, func() int { return 2 }, func() bool { return false })
		pool, err := newTestFactory(t, pooltest.NewCountingLocal().Option()).NewPool(t.Context(), opener, factory.Config{})
		if err != nil {
			t.Fatal(err)
		}
		exec := contextexec.New(pool)
		start := time.Now()
		assertNoError(t, exec.Run(t.Context(), func(ctx context.Context) error { return exec.Run(ctx, pooltest.SucceedingTask) }))
		assertInRange(t, "wait for the worker", time.Since(start), 5*time.Second, 6*time.Second)
	})
}
