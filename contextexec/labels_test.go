package contextexec_test

import (
	"context"
	"errors"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Bind and Publish put their caller's labels back.
func TestLabelsRestoredAfterBindAndPublish(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		e := fx.NewPool(1).Executor
		fx.AssertErrorIs(e.Bind(fx.ContextFor("alice"), fx.CheckLabel("alice"))(fx.ContextFor("caller")), nil, "a bound task")
		fx.AssertEqual(pooltest.GoroutineLabel(), "caller", "the label after a bound task")
		source := contextexec.NewEventSource[int](e)
		addSubscriber(fx, fx.ContextFor("bob"), source, func(ctx context.Context, _ int) error {
			_ = fx.CheckLabel("bob")(ctx)
			return pooltest.PanickingTask(ctx)
		})
		fx.AssertErrorIs(source.Publish(fx.ContextFor("publisher"), 1), pooltest.ErrTask, "Publish")
		fx.AssertEqual(pooltest.GoroutineLabel(), "publisher", "the label after a subscriber's panic")
		fx.ReceiveReport(pooltest.ErrTask)
	})
}

// An heir has its own labels and does not change the donor's.
func TestLabelsOfHeirAndDonor(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		fx.AssertErrorIs(fx.RunTask(p.Executor, func(ctx context.Context) error {
			fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaGo, pooltest.ViaCall, pooltest.ViaMap}, func(method pooltest.SubmitMethod) {
				fx.AssertErrorIs(method.Submit(pooltest.WithUser(ctx, "bob"), p.Executor, fx.CheckLabel("bob")), nil, "the nested call")
			})
			return errors.Join(p.Go(ctx, fx.CheckLabel("owner")), fx.CheckLabel("alice")(ctx))
		}), nil, "the outcome")
	}, pooltest.Borrowed)
}
