package pooltest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// NestToDepth returns a task that nests itself so many levels deep, and there runs leaf.
func (method SubmitMethod) NestToDepth(e *Executor, levels int, leaf factory.Task) factory.Task {
	for range levels {
		leaf = method.Nest(e, leaf)
	}
	return leaf
}

// CapacityBlockingMethods returns the methods with which a task can wait for capacity.
func (p Pool) CapacityBlockingMethods() []SubmitMethod {
	return []SubmitMethod{p.ViaPoolGo(), ViaGo, ViaSubmit, ViaGroup}
}

// A SubmitMethod is a call that has an executor run a task once. Those that have a
// waiter wait, and return the outcome.
type SubmitMethod struct {
	Name   string
	Submit func(ctx context.Context, e *Executor, task factory.Task) error
}

// The methods that wait for capacity.
var (
	ViaGo     = SubmitMethod{"Go", func(ctx context.Context, e *Executor, task factory.Task) error { return e.Go(ctx, task) }}
	ViaSubmit = SubmitMethod{"Submit", submitAndWait((*contextexec.ContextExecutor).Submit[int])}
	ViaGroup  = SubmitMethod{"Group.Go", submitToGroup((*contextexec.Group).Go)}
	ViaMap    = SubmitMethod{"Map", func(ctx context.Context, e *Executor, task factory.Task) error {
		return ErrorOf(e.Map(ctx, []int{0}, ForEveryInput(task)))
	}}
	ViaCall = SubmitMethod{"Call", func(ctx context.Context, e *Executor, task factory.Task) error {
		return ErrorOf(e.Call(ctx, WithZeroResult(task)))
	}}
	ViaStream = SubmitMethod{"Stream", func(ctx context.Context, e *Executor, task factory.Task) error {
		return ErrorOf(CollectResults(e.Stream(ctx, Sequence(1), ForEveryInput(task))))
	}}
)

// BlockingMethods wait for capacity on a full pool.
var BlockingMethods = []SubmitMethod{ViaGo, ViaSubmit, ViaGroup, ViaMap, ViaCall, ViaStream}

// DetachedMethods run a task that has no waiter and is not cancelled with its submitter.
var DetachedMethods = []SubmitMethod{
	ViaGo,
	{"TryGo", func(ctx context.Context, e *Executor, task factory.Task) error { return e.TryGo(ctx, task) }},
	{"After", func(ctx context.Context, e *Executor, task factory.Task) error { return ErrorOf(e.After(ctx, 0, task)) }},
	{"AtFixedRate", submitFirstRun((*Executor).AtFixedRate)},
	{"AtFixedDelay", submitFirstRun((*Executor).AtFixedDelay)},
}

// AttachedMethods wait for a task that is cancelled with its submitter.
var AttachedMethods = []SubmitMethod{
	ViaSubmit,
	{"TrySubmit", submitAndWait((*contextexec.ContextExecutor).TrySubmit[int])},
	ViaGroup,
	{"Group.TryGo", submitToGroup((*contextexec.Group).TryGo)},
	ViaMap,
	ViaCall,
	ViaStream,
}

// WaitingMethods are AttachedMethods, and the other two waits for a future.
var WaitingMethods = append([]SubmitMethod{
	{"WaitAll", submitAndWaitWith(func(ctx context.Context, f *Future) error { return ErrorOf(contextexec.WaitAll(ctx, f)) })},
	{"WaitAny", submitAndWaitWith(func(ctx context.Context, f *Future) error {
		if _, err := contextexec.WaitAny(ctx, f); err != nil {
			return err
		}
		return ErrorOf(f.Wait(ctx))
	})},
}, AttachedMethods...)

// InlineMethods run the task on the caller's goroutine.
var InlineMethods = []SubmitMethod{
	{"Bind", func(ctx context.Context, e *Executor, task factory.Task) error {
		return e.Bind(ctx, task)(context.WithValue(context.Background(), UserKey, "caller"))
	}},
	{"Subscribe", func(ctx context.Context, e *Executor, task factory.Task) error {
		source := contextexec.NewEventSource[int](e)
		if _, err := source.Subscribe(ctx, func(ctx context.Context, _ int) error { return task(ctx) }); err != nil {
			return err
		}
		return source.Publish(context.WithValue(context.Background(), UserKey, "publisher"), 0)
	}},
}

// PooledMethods run the task on the pool, and AllMethods adds InlineMethods.
var (
	PooledMethods = slices.Concat(DetachedMethods, AttachedMethods)
	AllMethods    = slices.Concat(PooledMethods, InlineMethods)
)

func submitAndWait(submit func(*Executor, context.Context, func(context.Context) (int, error)) (*Future, error)) func(context.Context, *Executor, factory.Task) error {
	return func(ctx context.Context, e *Executor, task factory.Task) error {
		f, err := submit(e, ctx, WithZeroResult(task))
		if err != nil {
			return err
		}
		return ErrorOf(f.Wait(context.WithoutCancel(ctx)))
	}
}

func submitAndWaitWith(wait func(context.Context, *Future) error) func(context.Context, *Executor, factory.Task) error {
	return func(ctx context.Context, e *Executor, task factory.Task) error {
		f, err := e.Submit(ctx, WithZeroResult(task))
		if err != nil {
			return err
		}
		return wait(context.WithoutCancel(ctx), f)
	}
}

func submitToGroup(add func(*contextexec.Group, context.Context, factory.Task) error) func(context.Context, *Executor, factory.Task) error {
	return func(ctx context.Context, e *Executor, task factory.Task) error {
		g := contextexec.NewGroup(ctx, e)
		_ = add(g, ctx, task) // Wait returns it too
		return g.Wait()
	}
}

func submitFirstRun(repeat func(*Executor, context.Context, time.Duration, factory.Task) (*contextexec.Timer, error)) func(context.Context, *Executor, factory.Task) error {
	return func(ctx context.Context, e *Executor, task factory.Task) (err error) {
		var timer *contextexec.Timer
		var known sync.WaitGroup
		known.Add(1)
		defer known.Done()
		timer, err = repeat(e, ctx, time.Microsecond, func(ctx context.Context) error {
			known.Wait()
			timer.Stop()
			return task(ctx)
		})
		return err
	}
}

// ForEachMethod calls f for each of methods, and names the method in f's failures.
func (fx *Fixture) ForEachMethod(methods []SubmitMethod, f func(method SubmitMethod)) {
	for _, method := range methods {
		fx.RunVariant(method.Name, func() { f(method) })
	}
}

// StartSubmit submits a task from a goroutine of its own.
func (fx *Fixture) StartSubmit(ctx context.Context, method SubmitMethod, e *Executor, task factory.Task) *AsyncCall {
	return fx.StartCall(method.Name, func() error { return method.Submit(ctx, e, task) })
}

// Nest returns a task that submits next with its own context.
func (method SubmitMethod) Nest(e *Executor, next factory.Task) factory.Task {
	return func(ctx context.Context) error { return method.Submit(ctx, e, next) }
}

// ViaPoolGo is Pool.Go as a SubmitMethod. It ignores the executor, and the task runs as
// the owner.
func (p Pool) ViaPoolGo() SubmitMethod {
	return SubmitMethod{"Pool.Go", func(ctx context.Context, _ *Executor, task factory.Task) error { return p.Go(ctx, task) }}
}

// UnawaitedMethods are Submit and Group.Go with nobody waiting for the task.
func (fx *Fixture) UnawaitedMethods() []SubmitMethod {
	return []SubmitMethod{
		{"Submit", func(ctx context.Context, e *Executor, task factory.Task) error {
			return ErrorOf(e.Submit(ctx, WithZeroResult(task)))
		}},
		{"Group.Go", func(ctx context.Context, e *Executor, task factory.Task) error {
			return contextexec.NewGroup(fx.Context, e).Go(ctx, task)
		}},
	}
}

// SubmitMethods returns ViaPoolGo and PooledMethods.
func (p Pool) SubmitMethods() []SubmitMethod {
	return append([]SubmitMethod{p.ViaPoolGo()}, PooledMethods...)
}

// RunTaskVia submits a task that succeeds, and waits until it has returned.
func (fx *Fixture) RunTaskVia(ctx context.Context, method SubmitMethod, e *Executor, task factory.Task) {
	defer fx.TrackWait("the task to run")()
	ran := make(chan struct{})
	fx.RequireNoError(method.Submit(ctx, e, func(ctx context.Context) error {
		defer close(ran)
		return task(ctx)
	}), "submitting")
	<-ran
}
