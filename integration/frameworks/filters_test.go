package frameworks

import (
	"context"
	"slices"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/valyala/fasthttp"

	"github.com/ctxpool/ctxpool/contextexec"
)

type transactionKey struct{}

func TestWithoutValuesOnEveryFramework(t *testing.T) {
	for _, s := range allSources {
		t.Run(s.name, func(t *testing.T) {
			f := newFixture(t, func(ctx context.Context) string {
				if ctx.Value(transactionKey{}) != nil {
					return "the transaction"
				}
				return s.read(ctx)
			}, contextexec.WithoutValues(transactionKey{}))
			sendRequests(t, s.serve, func(ctx context.Context, tenant string) {
				f.submitAll(executorMethods, context.WithValue(ctx, transactionKey{}, "committed"), tenant)
			})
			f.finish()
		})
	}
}

func TestOnlyValuesOnEveryFramework(t *testing.T) {
	only := contextexec.WithOnlyValues("tenant", tenantKey{}, objectKey{}, chi.RouteCtxKey, gin.ContextKey)
	for _, s := range slices.Concat(recycledContexts, recycledValues) {
		t.Run(s.name, func(t *testing.T) { newFixture(t, s.read, only).run(s.serve) })
	}
}

func TestOnlyValuesBehindUncopyableLayer(t *testing.T) {
	t.Run("a wrapper's own value", func(t *testing.T) {
		newFixture(t, readKey(tenantKey{}), contextexec.WithOnlyValues(tenantKey{})).run(serveContext(serveGin, wrapGinWithLock))
	})
	t.Run("a pointer key of fasthttp's", func(t *testing.T) {
		newFixture(t, readKey(pointerKey), contextexec.WithOnlyValues(pointerKey)).run(serveContext(serveFasthttp, func(c *fasthttp.RequestCtx) context.Context {
			c.SetUserValue(pointerKey, c.UserValue("tenant"))
			return context.WithoutCancel(c)
		}))
	})
}
