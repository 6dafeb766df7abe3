// Package audit writes an audit entry after the response, on gin.
//
// The entry is written under the request's tenant, with a context that is still
// live, in a trace that links to the request's. When the pool is full, the
// request is refused instead of going unaudited. TryGo never waits, so a client
// that disconnects cannot cancel the submission, as it could with Go.
//
// The handler submits with its *gin.Context, which gin gives to another request
// as soon as the handler returns. That is safe, and needs no option: the task gets
// a copy of this request's values.
package audit

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

type tenantKey struct{}

// Tenant returns the tenant that ctx's request, or task, belongs to.
func Tenant(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

// NewRouter serves POST /orders/:id, and calls write on pool for each order
// that it accepts.
func NewRouter(pool *factory.Pool, traces trace.TracerProvider, write func(ctx context.Context, order string) error) *gin.Engine {
	exec := contextexec.New(pool,
		contextexec.WithName("audit"),
		contextexec.WithPropagators(otelpool.Tracing(traces, "write audit")),
		contextexec.WithTimeout(time.Minute),
	)

	router := gin.New()
	router.ContextWithFallback = true // the propagator reads the request's span from c
	router.Use(newIdentityMiddleware(traces.Tracer("audit")))
	router.POST("/orders/:id", func(c *gin.Context) {
		order := c.Param("id") // the closure must not use c, which gin reuses
		err := exec.TryGo(c, func(ctx context.Context) error {
			return write(ctx, order)
		})
		if err != nil { // factory.ErrFull, or factory.ErrClosed during a shutdown
			c.Header("Retry-After", "1")
			c.String(http.StatusServiceUnavailable, "%v", err)
			return
		}
		c.Status(http.StatusAccepted)
	})
	return router
}

// newIdentityMiddleware is a stub of a service's authentication and tracing middleware.
func newIdentityMiddleware(tracer trace.Tracer) gin.HandlerFunc {
	return func(c *gin.Context) {
		ctx, span := tracer.Start(c.Request.Context(), c.FullPath(), trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		c.Request = c.Request.WithContext(context.WithValue(ctx, tenantKey{}, c.GetHeader("X-Tenant")))
		c.Next()
	}
}
