package frameworks

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/beego/beego/v2/server/web"
	hertzclient "github.com/cloudwego/hertz/pkg/app/client"
	hertz "github.com/cloudwego/hertz/pkg/app/server"
	"github.com/cloudwego/hertz/pkg/route"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	fiber2 "github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v3"
	fiberclient "github.com/gofiber/fiber/v3/client"
	"github.com/gofiber/fiber/v3/middleware/session"
	"github.com/kataras/iris/v12"
	echo4 "github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"
	"github.com/valyala/fasthttp"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// checkWithheld checks that tasks read nil, and that the executors report typeName.
func checkWithheld(t *testing.T, typeName string, serve server, read func(context.Context) any, opts ...contextexec.Option) {
	t.Helper()
	f := newFixture(t, func(ctx context.Context) string {
		if value := reflect.ValueOf(read(ctx)); value.IsValid() && !value.IsZero() {
			return "a value"
		}
		return ""
	}, opts...)
	f.expectsNil, f.withheldType = true, typeName
	f.run(serve)
	if count := f.reportCount.Load(); count != 2 {
		t.Errorf("got %d reports of %s, expected one from each of the two executors", count, typeName)
	}
}

func lookUpKey(key any) func(context.Context) any {
	return func(ctx context.Context) any { return ctx.Value(key) }
}

// serveObject makes a server whose handler stores the result of pick under objectKey.
func serveObject[C any](serve func(*testing.T, func(C)) string, pick func(C) any) server {
	return serveContext(serve, func(c C) context.Context { return withObject(context.Background(), pick(c)) })
}

func toValue[C any](c C) any { return c }

type (
	ginHolder  struct{ c *gin.Context }
	anyHolder  struct{ Values [1]any }
	echoHolder struct{ echo4.Context }
)

func TestWithheldValues(t *testing.T) {
	for _, c := range []struct {
		name, typeName string
		serve          server
	}{
		{"fiber", "*fiber.DefaultCtx", serveObject(serveFiber, toValue)},
		{"fiber with a custom context", "*frameworks.customFiberCtx", serveObject(serveCustomFiber, toValue)},
		{"fiber 2", "*fiber.Ctx", serveObject(serveFiber2, toValue)},
		{"echo 4", "*echo.context", serveObject(serveEcho4, toValue)},
		{"echo 5", "*echo.Context", serveObject(serveEcho5, toValue)},
		{"beego", "*context.Context", serveObject(serveBeego, toValue)},
		{"gin in a struct", "*gin.Context", serveObject(serveGin, func(c *gin.Context) any { return ginHolder{c} })},
		{"gin in a struct's array of interfaces", "*gin.Context", serveObject(serveGin, func(c *gin.Context) any { return anyHolder{[1]any{c}} })},
		{"gin in a slice", "[]*gin.Context", serveObject(serveGin, func(c *gin.Context) any { return []*gin.Context{c} })},
		{"echo in a struct", "*echo.context", serveObject(serveEcho4, func(c echo4.Context) any { return echoHolder{c} })},

		// The library's source names none of these types.
		{"gin's writer", "*gin.responseWriter", serveObject(serveGin, func(c *gin.Context) any { return c.Writer })},
		{"gin's parameters", "gin.Params", serveObject(serveGin, func(c *gin.Context) any { return c.Params })},
		{"fasthttp's URI", "*fasthttp.URI", serveObject(serveFasthttp, func(c *fasthttp.RequestCtx) any { return c.URI() })},
		{"Hertz's request", "*protocol.Request", serveObject(serveHertz, func(r hertzRequest) any { return &r.c.Request })},
		{"chi's parameters", "chi.RouteParams", serveObject(serveChi, func(r *http.Request) any { return chi.RouteContext(r.Context()).URLParams })},
	} {
		t.Run(c.name, func(t *testing.T) { checkWithheld(t, c.typeName, c.serve, lookUpKey(objectKey{})) })
		t.Run(c.name+" with WithOnlyValues", func(t *testing.T) {
			checkWithheld(t, c.typeName, c.serve, lookUpKey(objectKey{}), contextexec.WithOnlyValues(objectKey{}))
		})
	}
}

func TestWithheldBehindOtherLayers(t *testing.T) {
	for _, c := range []struct {
		name, typeName string
		key            any
		serve          server
	}{
		{"a value in gin's keys", "*gin.responseWriter", "writer", serveContext(serveGin, func(c *gin.Context) context.Context {
			c.Set("writer", c.Writer)
			return c
		})},
		{"gin under a pointer key and WithoutCancel", "*gin.Context", pointerKey, serveContext(serveGin, func(c *gin.Context) context.Context {
			return context.WithoutCancel(context.WithValue(c.Request.Context(), pointerKey, c))
		})},
		{"a pointer in fasthttp under a pointer key and WithoutCancel", "*int", pointerKey, serveContext(serveFasthttp, func(c *fasthttp.RequestCtx) context.Context {
			c.SetUserValue(pointerKey, new(int))
			return context.WithoutCancel(c)
		})},
		{"chi behind a function", "*chi.Context", chi.RouteCtxKey, serveContext(serveChi, func(r *http.Request) context.Context {
			return funcWrapper{value: r.Context().Value}
		})},
		{"gin in a wrapper's field", "*gin.Context", extraKey{}, serveContext(serveGin, func(c *gin.Context) context.Context {
			return &embeddingWrapper{c.Request.Context(), c}
		})},
		{"the own value of a wrapper with a lock", "*frameworks.noCopyWrapper", tenantKey{}, serveContext(serveGin, wrapGinWithLock)},
		{"Hertz in an adapter under WithoutCancel", "*app.RequestContext", "tenant", serveContext(serveHertz, func(r hertzRequest) context.Context {
			return context.WithoutCancel(adaptHertz(r))
		})},
		{"echo in an adapter", "*echo.context", "tenant", serveContext(serveEcho4, func(c echo4.Context) context.Context {
			return echoAdapter{c.Request().Context(), c}
		})},
	} {
		t.Run(c.name, func(t *testing.T) { checkWithheld(t, c.typeName, c.serve, lookUpKey(c.key)) })
	}
}

func TestWithheldKitexRPCInfo(t *testing.T) {
	exec, reports := newReportingExecutor(t)
	info := rpcinfo.NewRPCInfo(nil, nil, rpcinfo.NewInvocation("service", "method"), nil, nil)
	if readInTask(t, exec, rpcinfo.NewCtxWithRPCInfo(t.Context(), info), rpcinfo.GetRPCInfo) != nil {
		t.Error("the task has the pooled RPCInfo")
	}
	reports.checkTypes(t, "*rpcinfo.rpcInfo")
}

func TestCopyWithNestedRecycledValues(t *testing.T) {
	exec, _ := newReportingExecutor(t)
	sendRequests(t, serveContext(serveGin, func(c *gin.Context) context.Context {
		c.Set("writer", c.Writer)
		c.Request = c.Request.WithContext(withObject(c.Request.Context(), c))
		return c.Request.Context()
	}), func(ctx context.Context, _ string) {
		clone := readInTask(t, exec, ctx, lookUpKey(objectKey{})).(*gin.Context)
		if writer, _ := clone.Get("writer"); writer != nil {
			t.Error("the copy's keys have the recycled writer")
		}
		if clone.Request.Context().Value(objectKey{}) == ctx.Value(objectKey{}) {
			t.Error("the copy's request leads to the recycled context")
		}
	})
}

func TestSharingOfLongLivedValues(t *testing.T) {
	exec := newExecutor(t, "?max=1")
	engine, fiberApp, echoApp, hertzServer := gin.New(), fiber.New(), echo4.New(), new(hertz.Hertz)
	for _, value := range []any{
		engine, engine.Group("/"), fiberApp, fiberApp.Group("/"), new(fiberclient.Client), new(session.Store), fiber2.New(),
		echoApp, echoApp.Group("/"), echo5.New(), chi.NewRouter(), iris.New(), new(web.HttpServer),
		hertzServer, new(route.Engine), new(hertzclient.Client), new(fasthttp.Server), new(fasthttp.Client), new(fasthttp.HostClient),
		new(gin.Context).Copy(), ginHolder{}, (*gin.Context)(nil),
	} {
		if readInTask(t, exec, withObject(t.Context(), value), lookUpKey(objectKey{})) != value {
			t.Errorf("the task did not get the %T", value)
		}
	}
}

func TestWithheldValueReport(t *testing.T) {
	exec, reports := newReportingExecutor(t)
	ctx := context.WithValue(withObject(t.Context(), new(fasthttp.URI)), extraKey{}, new(fasthttp.Args))
	ctx = context.WithValue(ctx, tenantKey{}, "alice")

	readInTask(t, exec, ctx, lookUpKey(tenantKey{}))
	readInTask(t, exec, ctx, lookUpKey(unreadKey{}))
	reports.checkTypes(t)

	readInTask(t, exec, ctx, lookUpKey(objectKey{}))
	readInTask(t, exec, ctx, lookUpKey(objectKey{}))
	readInTask(t, exec, ctx, lookUpKey(extraKey{}))
	readInTask(t, exec.With(), ctx, lookUpKey(objectKey{}))
	reports.checkTypes(t, "*fasthttp.URI", "*fasthttp.Args", "*fasthttp.URI")
	if first := reports.messages[0]; !strings.HasPrefix(first, "alice: ") || !strings.Contains(first, "store the data that the task needs") {
		t.Errorf("got %q, expected the task's tenant and the remedy", first)
	}
}

func TestWithheldValueReportThroughGroupAndFactory(t *testing.T) {
	exec, reports := newReportingExecutor(t)
	group := contextexec.NewGroup(withObject(t.Context(), new(fasthttp.URI)), exec)
	readInTask(t, exec, group.Context(), lookUpKey(objectKey{}))
	checkNoError(t, group.Wait())

	threads := factory.New(withObject(t.Context(), new(fasthttp.Args)), factory.WithErrorHandler(reports.addError))
	checkNoError(t, threads.Run(func(ctx context.Context) error {
		ctx.Value(objectKey{})
		return nil
	}))
	checkNoError(t, threads.Shutdown(t.Context()))
	reports.checkTypes(t, "*fasthttp.URI", "*fasthttp.Args")
}
