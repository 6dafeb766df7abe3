package frameworks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// A submitMethod passes a task to ctxpool, to run after the caller's request has ended.
type submitMethod func(f *fixture, ctx context.Context, task factory.Task) error

// executorMethods are those that an executor's options apply to.
var executorMethods = map[string]submitMethod{
	"Go":    func(f *fixture, ctx context.Context, task factory.Task) error { return f.queued.Go(ctx, task) },
	"TryGo": func(f *fixture, ctx context.Context, task factory.Task) error { return f.queued.TryGo(ctx, task) },
	"After": func(f *fixture, ctx context.Context, task factory.Task) error {
		_, err := f.queued.After(ctx, time.Microsecond, task)
		return err
	},
	"AtFixedRate": func(f *fixture, ctx context.Context, task factory.Task) error {
		return startRepeating(f.queued.AtFixedRate, ctx, task)
	},
	"AtFixedDelay": func(f *fixture, ctx context.Context, task factory.Task) error {
		return startRepeating(f.queued.AtFixedDelay, ctx, task)
	},
	"Bind": func(f *fixture, ctx context.Context, task factory.Task) error {
		bound := f.queued.Bind(ctx, task)
		f.deferUntilFinish(func() { f.checkOutcome(bound(context.Background())) })
		return nil
	},
	"Subscribe": func(f *fixture, ctx context.Context, task factory.Task) error {
		events := contextexec.NewEventSource[int](f.queued)
		_, err := events.Subscribe(ctx, func(ctx context.Context, _ int) error { return task(ctx) })
		f.deferUntilFinish(func() { f.checkOutcome(events.Publish(context.Background(), 0)) })
		return err
	},
	"a future that is still running": func(f *fixture, ctx context.Context, task factory.Task) error {
		return submitAndAwaitStart(task, func(task factory.Task) error {
			_, err := f.immediate.Submit(ctx, func(ctx context.Context) (int, error) { return 0, task(ctx) })
			return err
		})
	},
	"a group that is still running": func(f *fixture, ctx context.Context, task factory.Task) error {
		group := contextexec.NewGroup(ctx, f.immediate)
		f.deferUntilFinish(func() { _ = group.Wait() }) // it may have been cancelled with its request
		return submitAndAwaitStart(task, func(task factory.Task) error { return group.Go(ctx, task) })
	},
	"a task of a longer-lived group": func(f *fixture, ctx context.Context, task factory.Task) error {
		group := contextexec.NewGroup(context.Background(), f.queued)
		f.deferUntilFinish(func() { f.checkOutcome(group.Wait()) })
		return group.Go(ctx, task)
	},
	"Go from a task": func(f *fixture, ctx context.Context, task factory.Task) error {
		return f.queued.Go(ctx, func(ctx context.Context) error {
			return f.immediate.Go(context.WithValue(context.WithoutCancel(ctx), unreadKey{}, 1), task)
		})
	},
	"Go from Call": func(f *fixture, ctx context.Context, task factory.Task) error {
		_, err := f.immediate.Call(ctx, func(ctx context.Context) (int, error) { return 0, f.queued.Go(ctx, task) })
		return err
	},
	"Go from Stream": func(f *fixture, ctx context.Context, task factory.Task) (err error) {
		submit := func(ctx context.Context, _ int) (int, error) { return 0, f.queued.Go(ctx, task) }
		for _, failure := range f.immediate.Stream(ctx, slices.Values([]int{0}), submit) {
			err = errors.Join(err, failure)
		}
		return err
	},
	"Go from Map": func(f *fixture, ctx context.Context, task factory.Task) error {
		_, err := f.immediate.Map(ctx, []int{0}, func(ctx context.Context, _ int) (int, error) { return 0, f.queued.Go(ctx, task) })
		return err
	},
}

// otherMethods take the request's values whatever an executor's options are.
var otherMethods = map[string]submitMethod{
	"Go with a group's context": func(f *fixture, ctx context.Context, task factory.Task) error {
		group := contextexec.NewGroup(ctx, f.immediate)
		f.deferUntilFinish(func() {
			checkNoError(f.t, f.immediate.Go(context.WithoutCancel(group.Context()), task))
			_ = group.Wait()
		})
		return nil
	},
	"ThreadFactory.Run": func(f *fixture, ctx context.Context, task factory.Task) error {
		return f.useNewFactory(ctx, func(threads *factory.ThreadFactory) { f.checkOutcome(threads.Run(task)) })
	},
	"ThreadFactory.Go": func(f *fixture, ctx context.Context, task factory.Task) error {
		return f.useNewFactory(ctx, func(threads *factory.ThreadFactory) { checkNoError(f.t, submitAndAwaitStart(task, threads.Go)) })
	},
	"Pool.Go": func(f *fixture, ctx context.Context, task factory.Task) error {
		return f.useNewFactory(ctx, func(threads *factory.ThreadFactory) {
			checkNoError(f.t, f.openPool(threads, "?max=1").Go(f.t.Context(), task))
		})
	},
}

func listAllMethods() map[string]submitMethod {
	methods := maps.Clone(executorMethods)
	maps.Copy(methods, otherMethods)
	return methods
}

type unreadKey struct{}

// useNewFactory makes a factory now, and uses it when the requests have ended.
func (f *fixture) useNewFactory(ctx context.Context, use func(*factory.ThreadFactory)) error {
	threads := factory.New(ctx, factory.WithErrorHandler(func(ctx context.Context, err error) { f.receiveError("an owner's error handler", ctx, err) }))
	f.deferUntilFinish(func() {
		use(threads)
		checkNoError(f.t, threads.Shutdown(f.t.Context()))
	})
	return nil
}

// checkOutcome checks that err came from one of the fixture's tasks.
func (f *fixture) checkOutcome(err error) {
	if _, ok := errors.AsType[tenantError](err); !ok {
		f.t.Errorf("the outcome is %v, expected the task's own", err)
	}
}

// submitAndAwaitStart submits task, and waits until it has begun.
func submitAndAwaitStart(task factory.Task, submit func(factory.Task) error) error {
	begun := make(chan struct{})
	err := submit(func(ctx context.Context) error {
		close(begun)
		return task(ctx)
	})
	if err == nil {
		<-begun
	}
	return err
}

// startRepeating starts a repeating timer that runs task on its first tick only.
func startRepeating(start func(context.Context, time.Duration, factory.Task) (*contextexec.Timer, error), ctx context.Context, task factory.Task) error {
	var once sync.Once
	_, err := start(ctx, time.Millisecond, func(ctx context.Context) (err error) {
		once.Do(func() { err = task(ctx) })
		return err
	})
	return err
}
