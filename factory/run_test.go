package factory_test

import (
	"context"
	"testing"

	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// The context of Run ends when it returns.
func TestRunContextAfterReturn(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		var retained context.Context
		fx.AssertErrorIs(fx.NewFactory().Run(func(ctx context.Context) error { retained = ctx; return ctx.Err() }), nil, "Run")
		fx.AssertErrorIs(retained.Err(), context.Canceled, "its context afterwards")
	}, pooltest.Borrowed, pooltest.Partitioned)
}
