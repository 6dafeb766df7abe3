package contextexec_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A task's Call, Map or Stream needs no capacity.
func TestNestedCallMapAndStreamOnFullQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, queue := range []int{factory.NoQueue, 2} {
			fx.SetVariant(fmt.Sprint("Queue ", queue))
			p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: queue})
			p.OccupyThreads(1) // so that not every permit's holder waits
			fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
				fx.SubmitUntilFull(ctx, p.TryGo)
				fx.SubmitUntilFull(ctx, p.Executor.With(pooltest.LimitPerUser(0)).TryGo)
				fx.AssertEqual(p.Stats().Queued, 3*max(queue, 0)/2, "tasks in the queue and the first half of the reserve")
				fx.ForEachBatchMethod(func(s pooltest.BatchMethod) {
					fx.StartBatch(ctx, s, p.Executor, 10, pooltest.ForEveryInput(pooltest.SucceedingTask)).AssertReturns(nil)
				})
				return pooltest.ViaCall.NestToDepth(p.Executor, 3, pooltest.SucceedingTask)(ctx)
			}), nil, "the outcome")
		}
	}, pooltest.Borrowed)
}

func TestNestedSubmitBesideExternalSubmitters(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 2, Queue: factory.NoQueue})
		fx.ForEachMethod(unawaitedMethods(p), func(method pooltest.SubmitMethod) {
			busy, parent, child, external := p.OccupyThreads(1), fx.NewLatch(), fx.NewLatch(), fx.NewLatch()
			f := fx.SubmitFuture(fx.Context, p.Executor, parent.Then(pooltest.RunInSequence(method.Nest(p.Executor, child.Task), child.Task)))
			externalCall := fx.StartSubmit(fx.Context, pooltest.ViaGo, p.Executor, external.Task)
			p.WaitUntilBlocked(1)
			parent.Release()
			child.WaitForArrivals(1) // the submitter, which did not block
			busy.Release()
			child.WaitForArrivals(1)
			external.AssertNoArrival("the external task to be behind the nested one")
			child.Release()
			external.Release()
			externalCall.AssertReturns(nil)
			fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "the outcome")
			p.WaitUntilIdle()
		})
	}, pooltest.Borrowed)
}

func TestNestedSubmitOnFullPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		fx.ForEachMethod(unawaitedMethods(p), func(method pooltest.SubmitMethod) {
			var events pooltest.EventLog
			submit := func(ctx context.Context) error {
				return method.Submit(context.WithoutCancel(ctx), p.Executor, events.Task("ended"))
			}
			fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.RunInSequence(submit, events.Task("returned"))), nil, "the outcome")
			p.WaitUntilIdle()
			fx.AssertEqual(events.Drain(), "returned ended", "steps")
		})
		p.AssertIdleStats(factory.Stats{Succeeded: 8})
	}, pooltest.Borrowed)
}

// When every permit's holder is blocked, each task that waits for capacity runs its own
// new task.
func TestNestedSubmitsWhenAllTasksSubmit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: factory.NoQueue})
		fx.ForEachMethod(p.CapacityBlockingMethods(), func(method pooltest.SubmitMethod) {
			assertChildrenRunConcurrently(fx, p, p.Executor, method.Nest, method.Nest, method.Nest)
			fx.RunVariant("with donors", func() {
				assertChildrenRunConcurrently(fx, p, p.Executor, method.Nest, pooltest.ViaCall.Nest, pooltest.ViaMap.Nest)
			})
		})
	}, pooltest.Borrowed)
}

// When every holder of a limit's permits is blocked, each task that waits for capacity
// in it runs its own new task.
func TestNestedSubmitsInFullLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(2, func(limit contextexec.Option) {
			p := fx.NewPoolWithConfig(factory.Config{Max: 4, Queue: factory.NoQueue})
			e := p.Executor.With(limit)
			p.OccupyThreads(1)
			fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaGo, pooltest.ViaSubmit, pooltest.ViaGroup}, func(method pooltest.SubmitMethod) {
				assertChildrenRunConcurrently(fx, p, e, method.Nest, method.Nest)
				fx.RunVariant("with a donor", func() { assertChildrenRunConcurrently(fx, p, e, method.Nest, pooltest.ViaCall.Nest) })
			})
		})
	}, pooltest.Borrowed)
}

// An heir that holds a limit's only permit and waits for capacity in it runs its new task.
func TestNestedSubmitByHeirInFullLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		fx.ForEachLimitOption(1, func(limit contextexec.Option) {
			p := fx.NewPoolWithConfig(factory.Config{Min: 2, Max: 2, Queue: factory.NoQueue})
			e := p.Executor.With(limit)
			fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaGo, pooltest.ViaSubmit, pooltest.ViaGroup}, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.ViaCall.Nest(e, method.Nest(e, pooltest.SucceedingTask))), nil, "the outcome")
				p.WaitUntilIdle()
			})
		})
	}, pooltest.Borrowed)
}

// A task's TryGo on a full pool is refused and runs nothing.
func TestNestedTryGoOnFullPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		group := contextexec.NewGroup(fx.Context, p.Executor)
		p.RunUntilIdle(func(ctx context.Context) error {
			for _, try := range []pooltest.SubmitFunc{p.TryGo, p.Executor.TryGo, group.TryGo} {
				fx.AssertErrorIs(try(ctx, fx.ForbiddenTask), factory.ErrFull, "TryGo")
			}
			return nil
		})
		fx.AssertErrorIs(group.Wait(), nil, "Wait")
	}, pooltest.Borrowed)
}

// The failure of a Go that ran in its submitter's permit goes to the handler.
func TestNestedGoFailureOnFullPool(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		for _, task := range []factory.Task{pooltest.FailingTask, pooltest.PanickingTask} {
			fx.AssertErrorIs(fx.RunTask(p.Executor, pooltest.RunInSequence(pooltest.ViaGo.Nest(p.Executor, task), p.ViaPoolGo().Nest(nil, task))), nil, "the submitter's outcome")
			fx.AssertUser(fx.ReceiveReport(pooltest.ErrTask).Context, "alice")
			fx.AssertUser(fx.ReceiveReport(pooltest.ErrTask).Context, "owner")
		}
	}, pooltest.Borrowed)
}

// unawaitedMethods are the methods that block on a full pool, and return once the task
// is accepted.
func unawaitedMethods(p pooltest.Pool) []pooltest.SubmitMethod {
	return append([]pooltest.SubmitMethod{p.ViaPoolGo(), pooltest.ViaGo}, p.Fixture.UnawaitedMethods()...)
}

// assertChildrenRunConcurrently starts one parent on e for each nest. Once all have
// started, each nests a child on e, and the children must all be running at once.
func assertChildrenRunConcurrently(fx *pooltest.Fixture, p pooltest.Pool, e *pooltest.Executor, nests ...func(*pooltest.Executor, factory.Task) factory.Task) {
	parents, children := fx.NewLatch(), fx.NewLatch()
	var futures []*pooltest.Future
	for _, nest := range nests {
		futures = append(futures, fx.SubmitFuture(fx.Context, e, parents.Then(nest(e, children.Task))))
	}
	parents.WaitForArrivals(len(nests))
	before := p.Stats().Running
	parents.Release()
	children.WaitForArrivals(len(nests))
	fx.AssertEqual(p.Stats().Running, before, "permits in use")
	children.Release()
	for _, f := range futures {
		fx.AssertErrorIs(fx.WaitForOutcome(f), nil, "a parent's outcome")
	}
	fx.WaitUntil("the children to end", func() bool { return p.Stats().Running == before-len(nests) })
}

func TestNestedSubmitAfterPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		var threads atomic.Int32
		slowInitialization, pausing := make(chan struct{}), make(chan struct{})
		pool := openPool(t, "?max=2&queue=0", withThreadLocal(func() error {
			if threads.Add(1) > 1 {
				<-slowInitialization
			}
			return nil
		}))

		// The task waits for capacity that only a second thread can make, and then stops waiting.
		var started atomic.Bool
		assertNoError(t, pool.Go(ctx, func(ctx context.Context) error {
			<-pausing
			assertNoError(t, pool.Go(ctx, func(context.Context) error { started.Store(true); return nil }))
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			_ = pool.Go(ctx, pooltest.SucceedingTask)
			return nil
		}))
		time.AfterFunc(time.Second, func() { close(pausing) })
		synctest.Wait()
		resume, err := pool.Pause(ctx)
		assertNoError(t, err)
		defer resume()

		close(slowInitialization)
		synctest.Wait()
		if started.Load() {
			t.Error("a task started on a paused pool")
		}
	})
}
