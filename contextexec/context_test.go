package contextexec_test

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// WithOnlyValues keeps the listed values and the labels.
func TestWithOnlyValuesListedValuesAndLabels(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		e := contextexec.New(fx.NewPool(1).Pool, contextexec.WithOnlyValues(pooltest.Key("listed")),
			contextexec.WithPropagators(new(pooltest.EventLog).Propagator("captured")))
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(context.WithValue(fx.ContextFor("alice"), pooltest.Key("listed"), 1), method, e, func(ctx context.Context) error {
				label, _ := pprof.Label(ctx, "user")
				fx.AssertEqual([]any{ctx.Value(pooltest.Key("listed")), ctx.Value(pooltest.UserKey), label, ctx.Value(pooltest.Key("captured"))},
					[]any{1, nil, "alice", "alice"}, "the listed value, an unlisted one, the label and a propagator's capture")
				return nil
			})
		})
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// WithOnlyValues survives a recycled request context.
func TestWithOnlyValuesWithRecycledContext(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		e := contextexec.New(p.Pool, contextexec.WithOnlyValues(pooltest.UserKey))
		latch, request, received := p.OccupyThreads(1), &recycledContext{Context: fx.Context}, make(chan string, len(pooltest.DetachedMethods))
		fx.ForEachMethod(pooltest.DetachedMethods, func(method pooltest.SubmitMethod) {
			request.name.Store(method.Name)
			fx.RequireNoError(method.Submit(request, e, func(ctx context.Context) error {
				fx.AssertEqual(pooltest.GetUser(ctx), method.Name, "the value")
				received <- method.Name
				return nil
			}), "submitting")
		})
		request.name.Store("the next request")
		latch.Release()
		for range pooltest.DetachedMethods {
			fx.Receive(received, "every task to run")
		}
	}, pooltest.Borrowed, pooltest.Partitioned)
}

// recycledContext is a context whose value changes, as a *gin.Context's does.
type recycledContext struct {
	context.Context
	name atomic.Value
}

func (r *recycledContext) Value(k any) any {
	if k == pooltest.UserKey {
		return r.name.Load()
	}
	return r.Context.Value(k)
}
