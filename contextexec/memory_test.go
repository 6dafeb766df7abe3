package contextexec_test

import (
	"context"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An open group, a cancelled future and an ended subscription keep no context.
func TestContextReleasedByGroupFutureAndSubscription(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p, held := fx.NewPool(1), make(map[string]weak.Pointer[pooltest.Payload])
		large := newPayloadContextFunc(fx, held)
		group := contextexec.NewGroup(fx.Context, p.Executor)
		fx.RequireNoError(group.Go(large("a group"), pooltest.SucceedingTask), "Group.Go")
		p.OccupyThreads(1)
		fx.SubmitFuture(large("a cancelled future"), p.Executor, fx.ForbiddenTask).Cancel()
		unsubscribe, err := contextexec.NewEventSource[int](p.Executor).Subscribe(large("a subscription"), func(context.Context, int) error { return nil })
		fx.RequireNoError(err, "Subscribe")
		unsubscribe()
		fx.WaitUntilCollected(held)
		unsubscribe()
		fx.AssertErrorIs(group.Wait(), nil, "Wait")
	})
}

// A task retried from the error handler grows no chain of contexts.
func TestContextDepthOfRetryFromHandler(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		var p pooltest.Pool
		var depths []int
		root := &depthProbeContext{Context: fx.Context}
		p = fx.NewPool(1, factory.WithErrorHandler(func(ctx context.Context, _ error) {
			depths = append(depths, ctx.Value(root).(int))
			if len(depths) < 30 {
				fx.AssertErrorIs(p.Executor.Go(ctx, pooltest.FailingTask), nil, "the handler's Go")
			}
		}))
		fx.RequireNoError(p.Executor.Go(root, pooltest.FailingTask), "Go")
		p.WaitUntilIdle()
		fx.AssertEqual(depths[29], depths[5], "the depth of a lookup in round 30, against round 6")
	})
}

// A queued task with only listed values does not hold its submitter's context.
func TestContextReleasedUnderWithOnlyValues(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p, held := fx.NewPool(1), make(map[string]weak.Pointer[pooltest.Payload])
		e := contextexec.New(p.Pool, contextexec.WithOnlyValues(pooltest.UserKey))
		latch := p.OccupyThreads(1)
		fx.ForEachMethod(pooltest.DetachedMethods, func(method pooltest.SubmitMethod) {
			v := new(pooltest.Payload)
			held[method.Name] = weak.Make(v)
			fx.RequireNoError(method.Submit(context.WithValue(fx.ContextFor("alice"), pooltest.Key("large"), v), e, fx.CheckUser("alice")), "submitting")
		})
		fx.WaitUntil("every task to be queued", func() bool { return p.Stats().Queued == len(pooltest.DetachedMethods) })
		fx.WaitUntilCollected(held)
		latch.Release()
	})
}

// An error handler that retries its task grows no chain of contexts.
func TestContextDepthOfRetryWithPropagator(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		for name, derive := range map[string]func(context.Context) context.Context{
			"its own context": func(ctx context.Context) context.Context { return ctx },
			"a derived one":   context.WithoutCancel,
		} {
			fx.SetVariant(name)
			var exec *pooltest.Executor
			var depths []int
			root := &depthProbeContext{Context: fx.ContextFor("alice")}
			p := fx.NewPool(1, factory.WithErrorHandler(func(ctx context.Context, _ error) {
				fx.AssertUser(ctx, "alice")
				depths = append(depths, ctx.Value(root).(int))
				if len(depths) < 30 {
					fx.AssertErrorIs(exec.Go(derive(ctx), pooltest.FailingTask), nil, "the retry")
				}
			}))
			exec = p.WithPropagators(new(pooltest.EventLog).Propagator("a"))
			fx.RequireNoError(exec.Go(root, pooltest.FailingTask), "Go")
			p.WaitUntilIdle()
			fx.AssertEqual(depths[29], depths[5], "the depth of a lookup in round 30, against round 6")
		}
	})
}

// A task that resubmits itself grows no chain of contexts.
func TestContextDepthOfResubmittedTask(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		reused := p.WithPropagators(new(pooltest.EventLog).Propagator("a"))
		for name, exec := range map[string]func() *pooltest.Executor{
			"plain":            func() *pooltest.Executor { return p.Executor },
			"a timeout":        func() *pooltest.Executor { return contextexec.New(p.Pool, contextexec.WithTimeout(time.Hour)) },
			"a propagator":     func() *pooltest.Executor { return reused },
			"a fresh executor": func() *pooltest.Executor { return p.WithPropagators(new(pooltest.EventLog).Propagator("a")) },
			"a propagator that adds nothing": func() *pooltest.Executor {
				return p.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil))
			},
		} {
			fx.SetVariant(name)
			var depths []int
			root := &depthProbeContext{Context: fx.ContextFor("alice")}
			var resubmitTask factory.Task
			resubmitTask = func(ctx context.Context) error {
				fx.AssertUser(ctx, "alice")
				depths = append(depths, ctx.Value(root).(int))
				if len(depths) == 30 {
					return nil
				}
				return exec().Go(ctx, resubmitTask)
			}
			fx.RequireNoError(exec().Go(root, resubmitTask), "Go")
			p.WaitUntilIdle()
			fx.AssertEqual(depths[29], depths[5], "the depth of a lookup in round 30, against round 6")
		}
	})
}

// A key with no unfinished task is collectable.
func TestPartitionKeyReleasedWhenIdle(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p, held := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1}), make(map[string]weak.Pointer[pooltest.Payload])
		getKey := func(ctx context.Context) *pooltest.Payload {
			return ctx.Value(pooltest.Key("large")).(*pooltest.Payload)
		}
		e := p.Executor.With(contextexec.WithLimitPerKey(getKey, 1), contextexec.WithOrderPerKey(getKey))
		keyed := newPayloadContextFunc(fx, held)
		fx.ForEachMethod(pooltest.PooledMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(keyed(method.Name), method, e, pooltest.SucceedingTask)
		})
		p.WaitUntilIdle()
		p.OccupyThreads(1)
		fx.SubmitFuture(keyed("a cancelled future"), e, fx.ForbiddenTask).Cancel()
		fx.SubmitDetached(fx.ContextFor("first"), p.Executor.With(pooltest.LimitPerUser(0)), pooltest.SucceedingTask)
		p.SubmitTask(pooltest.SucceedingTask)
		fx.AssertErrorIs(e.TryGo(keyed("a refused TryGo"), fx.ForbiddenTask), factory.ErrFull, "TryGo")
		ctx, cancelCaller := pooltest.WithCancel(keyed("a Go that was cancelled"))
		c := fx.StartSubmit(ctx, pooltest.ViaGo, e, fx.ForbiddenTask)
		p.WaitUntilBlocked(1)
		cancelCaller()
		c.AssertReturns(pooltest.ErrCause)
		fx.WaitUntilCollected(held)
		runtime.KeepAlive(e)
	}, pooltest.Borrowed)
}

// newPayloadContextFunc returns a function that makes a context with a new payload, and
// notes that payload in held.
func newPayloadContextFunc(fx *pooltest.Fixture, held map[string]weak.Pointer[pooltest.Payload]) func(name string) context.Context {
	return func(name string) context.Context {
		v := new(pooltest.Payload)
		held[name] = weak.Make(v)
		return context.WithValue(fx.Context, pooltest.Key("large"), v)
	}
}

// A depthProbeContext is a context whose Value, for itself as the key, is the depth of
// the stack, which grows with the contexts that the lookup went through.
type depthProbeContext struct{ context.Context }

func (s *depthProbeContext) Value(k any) any {
	if k == any(s) {
		return runtime.Callers(0, make([]uintptr, 1024))
	}
	return s.Context.Value(k)
}

// The pool is never idle, because another task is running.
func TestContextReleasedByFinishedMap(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		type payloadKey struct{}
		p, payload := fx.NewPool(2), new(pooltest.Payload)
		p.OccupyThreads(1)
		reference := weak.Make(payload)
		err := p.Executor.ForEach(context.WithValue(fx.Context, payloadKey{}, payload), []int{0}, func(context.Context, int) error { return nil })
		fx.AssertErrorIs(err, nil, "ForEach")
		fx.WaitForQuiescence()
		runtime.GC()
		fx.AssertTrue(reference.Value() == nil, "the context of ForEach to be collected")
	})
}
