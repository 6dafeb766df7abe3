package contextexec_test

import (
	"context"
	"errors"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Bind captures when it wraps and runs on its caller's goroutine.
func TestBindCaptureTimeAndGoroutine(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var events pooltest.EventLog
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		p.OccupyThreads(1)
		e := contextexec.New(p.Pool, contextexec.WithOnlyValues(pooltest.UserKey), contextexec.WithPropagators(events.Propagator("a")))
		request := &recycledContext{Context: pooltest.NewCancelledContext(fx.Context)}
		request.name.Store("alice")
		bound := e.Bind(request, func(ctx context.Context) error {
			fx.AssertTrue(pooltest.IsCalledFrom(".(*Fixture).runBody"), "the task on its caller's goroutine")
			fx.AssertEqual([]any{pooltest.GetUser(ctx), ctx.Value(pooltest.Key("a"))}, []any{"alice", "alice"}, "the value and the capture")
			return ctx.Err()
		})
		request.name.Store("bob")
		fx.AssertEqual(events.Drain(), "", "steps before the call")
		fx.AssertErrorIs(errors.Join(bound(fx.ContextFor("carol")), bound(fx.Context)), nil, "two calls")
		fx.AssertEqual(events.Drain(), "+a -a +a -a", "steps")
		fx.AssertEqual(p.Stats().Accepted, uint64(1), "tasks accepted by the pool")
	})
}

// A bound task is cancelled with its caller and gets none of its Locals.
func TestBindCancellationAndLocals(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option())
		fx.StartCall("a bound task", func() error {
			return p.Executor.Bind(fx.Context, pooltest.WaitForCancellation)(pooltest.NewCancelledContext(fx.Context))
		}).AssertReturns(pooltest.ErrCause)
		p.RunUntilIdle(p.Executor.Bind(fx.Context, fx.CheckLocal(c, 0)))
		p.RunUntilIdle(p.Executor.Bind(fx.ContextFor("alice"), fx.CheckUser("alice")))
	})
}
