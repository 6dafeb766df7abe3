package frameworks

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/cloudwego/hertz/pkg/app"
	"github.com/gin-gonic/gin"
	echo4 "github.com/labstack/echo/v4"
)

// funcWrapper is a wrapper whose parent reflection cannot see.
type funcWrapper struct {
	neverCancelled
	value func(key any) any
}

func (f funcWrapper) Value(key any) any { return f.value(key) }

func TestGinBehindOpaqueWrapper(t *testing.T) {
	newFixture(t, readKey("tenant")).run(serveContext(serveGin, func(c *gin.Context) context.Context { return funcWrapper{value: c.Value} }))
}

// ginWrapper is an application's own context type.
type ginWrapper struct {
	*gin.Context
	user string
}

func (s ginWrapper) Value(key any) any {
	if key == (tenantKey{}) {
		return s.user + s.Param("tenant")
	}
	return s.Context.Value(key)
}

func TestWrapperEmbeddingGin(t *testing.T) {
	readTenant := func(ctx context.Context) string {
		tenant, ok := strings.CutPrefix(readKey(tenantKey{})(ctx), "alice@")
		if !ok {
			return "no user"
		}
		return tenant
	}
	newFixture(t, readTenant).run(serveContext(serveGin, func(c *gin.Context) context.Context { return ginWrapper{c, "alice@"} }))
}

// noCopyWrapper is a wrapper that must not be copied.
type noCopyWrapper struct {
	context.Context
	mu     sync.Mutex
	tenant string
}

func (g *noCopyWrapper) Value(key any) any {
	if key != (tenantKey{}) {
		return g.Context.Value(key)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tenant
}

func wrapGinWithLock(c *gin.Context) context.Context {
	return &noCopyWrapper{Context: c, tenant: c.Param("tenant")}
}

// hertzAdapter makes a context of Hertz's object. Its exported field can be given a copy.
type hertzAdapter struct {
	context.Context
	Request *app.RequestContext
}

func (h hertzAdapter) Value(key any) any {
	if value := h.Request.Value(key); value != nil {
		return value
	}
	return h.Context.Value(key)
}

func adaptHertz(r hertzRequest) context.Context { return hertzAdapter{r.ctx, r.c} }

func TestHertzAdapter(t *testing.T) {
	newFixture(t, readKey("tenant")).run(serveContext(serveHertz, adaptHertz))
}

// echoAdapter makes a context of echo's.
type echoAdapter struct {
	context.Context
	Echo echo4.Context
}

func (e echoAdapter) Value(key any) any {
	if name, ok := key.(string); ok {
		return e.Echo.Get(name)
	}
	return e.Context.Value(key)
}

func TestParentValuesOfWithheldAdapter(t *testing.T) {
	newFixture(t, readKey(tenantKey{})).run(serveContext(serveEcho4, func(c echo4.Context) context.Context {
		return echoAdapter{context.WithValue(c.Request().Context(), tenantKey{}, c.Param("tenant")), c}
	}))
}
