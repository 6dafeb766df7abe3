package frameworks

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/cloudwego/hertz/pkg/app"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	fiber2 "github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v3"
	"github.com/gorilla/mux"
	"github.com/julienschmidt/httprouter"
	"github.com/kataras/iris/v12"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// A source is one method by which a handler obtains a context that has its tenant.
type source struct {
	name  string
	serve server
	read  func(context.Context) string // the tenant, or "" if it is missing
}

// A server starts serving, and returns its URL.
type server func(t *testing.T, handle func(context.Context)) string

// serveContext makes a server whose handler passes on the context that pick returns.
func serveContext[C any](serve func(*testing.T, func(C)) string, pick func(C) context.Context) server {
	return func(t *testing.T, handle func(context.Context)) string {
		return serve(t, func(c C) { handle(pick(c)) })
	}
}

func toContext[C context.Context](c C) context.Context { return c }

type (
	tenantKey struct{}
	objectKey struct{}
	extraKey  struct{}
)

func readKey(key any) func(context.Context) string {
	return func(ctx context.Context) string {
		tenant, _ := ctx.Value(key).(string)
		return tenant
	}
}

func withObject(ctx context.Context, object any) context.Context {
	return context.WithValue(ctx, objectKey{}, object)
}

// readObject reads the tenant from the object that withObject stored. All the fields in
// which the object has it must agree.
func readObject[T any](readFields func(T) []any) func(context.Context) string {
	return func(ctx context.Context) string {
		object, ok := ctx.Value(objectKey{}).(T)
		if !ok {
			return ""
		}
		all := readFields(object)
		for _, tenant := range all {
			if tenant != all[0] {
				return fmt.Sprint("a mixture: ", all)
			}
		}
		return fmt.Sprint(all[0])
	}
}

func readChiParam(ctx context.Context) string { return chi.URLParamFromCtx(ctx, "tenant") }

func readGinFields(c *gin.Context) []any {
	return []any{c.GetString("tenant"), c.Param("tenant"), c.GetHeader("X-Tenant")}
}

// customFiberCtx is an application's own context type, which fiber pools.
type customFiberCtx struct{ fiber.DefaultCtx }

func serveCustomFiber(t *testing.T, handle func(fiber.Ctx)) string {
	return serveFiberApp(t, fiber.NewWithCustomCtx(func(router *fiber.App) fiber.CustomCtx {
		return &customFiberCtx{*fiber.NewDefaultCtx(router)}
	}), handle)
}

// recycledContexts are frameworks' objects that are contexts, or answer for one.
var recycledContexts = []source{
	{"gin", serveContext(serveGin, toContext), readKey("tenant")},
	{"gin's request without the fallback", serveContext(serveGin, func(c *gin.Context) context.Context {
		c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), tenantKey{}, c.Param("tenant")))
		return c
	}), readKey(tenantKey{})},
	{"gin's request behind its fallback", serveContext(serveGinWithFallback, func(c *gin.Context) context.Context {
		c.Request = c.Request.WithContext(context.WithValue(c.Request.Context(), tenantKey{}, c.Param("tenant")))
		return c
	}), readKey(tenantKey{})},
	{"gin asked for itself", serveContext(serveGin, toContext), func(ctx context.Context) string {
		return readObject(readGinFields)(withObject(ctx, ctx.Value(gin.ContextKey)))
	}},
	{"gin under chi", serveContext(func(t *testing.T, handle func(*gin.Context)) string {
		return serveHTTP(t, newChiRouter(newGinEngine(true, handle)))
	}, toContext), readChiParam},
	{"fasthttp", serveContext(serveFasthttp, toContext), readKey("tenant")},
	{"net/http on fasthttp", serveContext(func(t *testing.T, handle func(*http.Request)) string {
		adapted := fasthttpadaptor.NewFastHTTPHandler(newChiRouter(newHandler(handle)))
		return serveFasthttp(t, func(c *fasthttp.RequestCtx) { adapted(c) })
	}, (*http.Request).Context), func(ctx context.Context) string {
		return readObject(func(ctx context.Context) []any { return []any{readChiParam(ctx), ctx.Value("tenant")} })(withObject(ctx, ctx))
	}},
	{"fiber", serveContext(serveFiber, toContext), readKey("tenant")},
	{"fiber with a custom context", serveContext(serveCustomFiber, toContext), readKey("tenant")},
	{"a string of fiber's in a derived context", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
		return context.WithValue(c, tenantKey{}, c.Get("X-Tenant"))
	}), readKey(tenantKey{})},
	{"fiber 2", serveContext(serveFiber2, func(c *fiber2.Ctx) context.Context { return c.Context() }), readKey("tenant")},
	{"fiber's request context", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
		c.SetContext(context.WithValue(c.Context(), tenantKey{}, c.Get("X-Tenant")))
		return c
	}), readKey(tenantKey{})},
	{"fiber 2's request context", serveContext(serveFiber2, func(c *fiber2.Ctx) context.Context {
		c.SetUserContext(context.WithValue(c.UserContext(), tenantKey{}, c.Get("X-Tenant")))
		return c.Context()
	}), readKey(tenantKey{})},
	{"iris", serveContext(serveIris, toContext), readKey("tenant")},
	{"iris's request", serveContext(serveIris, func(c iris.Context) context.Context {
		c.ResetRequest(c.Request().WithContext(context.WithValue(c.Request().Context(), tenantKey{}, c.Params().Get("tenant"))))
		return c
	}), readKey(tenantKey{})},
}

// recycledValues are contexts that have a framework's object as a value.
var recycledValues = []source{
	{"chi", serveContext(serveChi, (*http.Request).Context), readChiParam},
	{"gin as a value", serveContext(serveGin, func(c *gin.Context) context.Context { return withObject(c.Request.Context(), c) }), readObject(readGinFields)},
	{"gin as a value behind its own fallback", serveContext(serveGinWithFallback, func(c *gin.Context) context.Context {
		c.Request = c.Request.WithContext(withObject(c.Request.Context(), c))
		return c
	}), readObject(readGinFields)},
	{"fasthttp as a value", serveContext(serveFasthttp, func(c *fasthttp.RequestCtx) context.Context { return withObject(context.Background(), c) }),
		readObject(func(c *fasthttp.RequestCtx) []any { return []any{c.UserValue("tenant"), string(c.Path()[1:])} })},
	{"Hertz as a value", serveContext(serveHertz, func(r hertzRequest) context.Context { return withObject(r.ctx, r.c) }), readObject(readHertzFields)},
	{"iris as a value", serveContext(serveIris, func(c iris.Context) context.Context { return withObject(c.Request().Context(), c) }),
		readObject(func(c iris.Context) []any {
			return []any{c.Value("tenant"), c.Params().Get("tenant"), c.GetHeader("X-Tenant")}
		})},
}

func readHertzFields(c *app.RequestContext) []any {
	return []any{c.GetString("tenant"), c.Param("tenant"), string(c.GetHeader("X-Tenant"))}
}

// safeContexts have no recycled object in them.
var safeContexts = []source{
	{"gin's Copy", serveContext(serveGin, func(c *gin.Context) context.Context { return c.Copy() }), readKey("tenant")},
	{"gin's request", serveContext(serveGin, func(c *gin.Context) context.Context {
		return context.WithValue(c.Request.Context(), tenantKey{}, c.Param("tenant"))
	}), readKey(tenantKey{})},
	{"chi's other values", serveContext(serveChi, func(r *http.Request) context.Context {
		return context.WithValue(r.Context(), tenantKey{}, chi.URLParam(r, "tenant"))
	}), readKey(tenantKey{})},
	{"fiber's Context", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
		return context.WithValue(c.Context(), tenantKey{}, c.Params("tenant"))
	}), readKey(tenantKey{})},
	{"Hertz's Copy", serveContext(serveHertz, func(r hertzRequest) context.Context { return withObject(r.ctx, r.c.Copy()) }), readObject(readHertzFields)},
	{"httprouter", serveContext(func(t *testing.T, handle func(*http.Request)) string {
		router := httprouter.New()
		router.Handler(http.MethodGet, "/:tenant", newHandler(handle))
		return serveHTTP(t, router)
	}, (*http.Request).Context), func(ctx context.Context) string { return httprouter.ParamsFromContext(ctx).ByName("tenant") }},
	{"gorilla", serveContext(func(t *testing.T, handle func(*http.Request)) string {
		router := mux.NewRouter()
		router.Handle("/{tenant}", newHandler(handle))
		return serveHTTP(t, router)
	}, (*http.Request).Context), func(ctx context.Context) string { return mux.Vars(new(http.Request).WithContext(ctx))["tenant"] }},
}
