package factory_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A Spec opens the pool that it was read from.
func TestOpenAfterSpecRoundTrip(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var read, again factory.Spec
		fx.RequireNoError(read.UnmarshalText([]byte(strings.ToUpper(fx.RegisteredName())+"?max=2&queue=0&name=Mail+%26+SMS")), "UnmarshalText")
		text, err := read.MarshalText()
		fx.RequireNoError(errors.Join(err, again.UnmarshalText(text)), "writing the Spec and reading it back")
		fx.AssertEqual(again, factory.Spec{Library: fx.RegisteredName(), Max: 2, Queue: factory.NoQueue, Name: "Mail & SMS"}, "the Spec")

		p := fx.AdoptPool(fx.NewFactory().Open(fx.Context, again.String()))
		fx.AssertEqual(p.Name(), "Mail & SMS", "the pool's name")
		latch := p.OccupyThreads(2)
		fx.AssertErrorIs(p.TryGo(fx.Context, fx.ForbiddenTask), factory.ErrFull, "TryGo with no queue")
		latch.Release()
	})
}

// A pool and its events have the pool's own name, or else the factory's.
func TestPoolNameInEvents(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		received := make(chan string, 3)
		f := fx.NewFactory(factory.WithName("billing"), factory.WithListener(func(_ context.Context, e factory.Event) { received <- e.Pool }))
		for name, expected := range map[string]string{"": "billing", "Mail": "Mail"} {
			p := fx.NewPoolInFactory(f, factory.Config{Max: 1, Name: name})
			fx.AssertEqual(p.Name(), expected, "the pool's name")
			p.RunUntilIdle(pooltest.SucceedingTask)
			for range cap(received) {
				fx.AssertEqual(fx.Receive(received, "an event"), expected, "the name in an event")
			}
		}
	})
}

// A bad spec is an error that names the fault.
func TestOpenWithInvalidSpec(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f, name := fx.NewFactory(), fx.RegisteredName()
		for settings, substring := range map[string]string{
			"size=1": "size", "max=1&max=2": "repeated", "max=1&MAX=1": "repeated", "max=two": "max=two", "max=0": "max=0",
			"min=-1": "min=-1", "min=3&max=2": "min 3", "max=1000001": "max=1000001", "queue=10000001": "queue=10000001",
			"queue=-1": "queue=-1", "keepalive=5": "keepalive=5", "max=%zz": "%zz", "name=a&name=b": "repeated",
		} {
			fx.AssertErrorContains(pooltest.ErrorOf(f.Open(fx.Context, name+"?"+settings)), substring, settings)
			fx.AssertErrorContains(new(factory.Spec).UnmarshalText([]byte(name+"?"+settings)), substring, "a Spec of "+settings)
		}
		err := pooltest.ErrorOf(f.Open(fx.Context, "no-such-library"))
		for _, substring := range []string{"no-such-library", name, "import"} {
			fx.AssertErrorContains(err, substring, "an unknown library")
		}
	})
}

// A bad Config is an error that names the field.
func TestNewPoolWithInvalidConfig(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		for cfg, substring := range map[factory.Config]string{
			{Min: -1}: "min", {Max: -1}: "max", {Max: 1_000_001}: "max", {Min: 3, Max: 2}: "min",
			{Queue: -2}: "queue", {Queue: 10_000_001}: "queue", {KeepAlive: -1}: "keepalive",
		} {
			fx.AssertErrorContains(pooltest.ErrorOf(f.NewPool(fx.Context, fx.Spy.WrapOpener(fx.Opener), cfg)), substring, fmt.Sprintf("%+v", cfg))
		}
	})
}

// A nil task or context is an error.
func TestNilTaskOrContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var none context.Context
		f := fx.NewFactory()
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		for i, err := range []error{
			p.Go(fx.Context, nil), p.TryGo(fx.Context, nil), f.Run(nil), f.Go(nil), p.Executor.Go(fx.Context, nil), p.Executor.TryGo(fx.Context, nil),
			pooltest.ErrorOf(p.Executor.Submit[int](fx.Context, nil)), pooltest.ErrorOf(p.Executor.TrySubmit[int](fx.Context, nil)),
			pooltest.ErrorOf(p.Executor.Map[int, int](fx.Context, []int{1}, nil)), pooltest.ViaGroup.Submit(fx.Context, p.Executor, nil),
			pooltest.ErrorOf(p.Executor.After(fx.Context, 0, nil)), pooltest.ErrorOf(p.Executor.AtFixedRate(fx.Context, time.Second, nil)), p.Executor.Bind(fx.Context, nil)(fx.Context),
			pooltest.ErrorOf(p.Executor.Call[int](fx.Context, nil)), pooltest.ErrorOf(pooltest.CollectResults(p.Executor.Stream[int, int](fx.Context, pooltest.Sequence(1), nil))),
			pooltest.ErrorOf(contextexec.NewEventSource[int](p.Executor).Subscribe(fx.Context, nil)),
		} {
			fx.AssertErrorContains(err, "nil task", fmt.Sprint("call ", i))
		}
		for i, err := range []error{
			p.Go(none, fx.ForbiddenTask), p.Wait(none), p.Shutdown(none), f.Shutdown(none), pooltest.ErrorOf(f.Open(none, "")), pooltest.ErrorOf(p.Pause(none)),
			factory.New(none).Run(fx.ForbiddenTask), p.Executor.Bind(fx.Context, fx.ForbiddenTask)(none),
		} {
			fx.AssertErrorContains(err, "nil context", fmt.Sprint("call ", i))
		}
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.AssertErrorContains(method.Submit(none, p.Executor, fx.ForbiddenTask), "nil context", "submitting")
		})
		fx.AssertErrorContains(pooltest.ErrorOf(f.NewPool(fx.Context, nil, factory.Config{})), "nil opener", "NewPool")
		p.SubmitTask(pooltest.SucceedingTask)
		p.AssertIdleStats(factory.Stats{Succeeded: 1})
	}, pooltest.Borrowed, pooltest.Partitioned)
}
