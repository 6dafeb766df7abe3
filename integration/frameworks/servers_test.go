package frameworks

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/beego/beego/v2/server/web"
	beegocontext "github.com/beego/beego/v2/server/web/context"
	"github.com/cloudwego/hertz/pkg/app"
	hertz "github.com/cloudwego/hertz/pkg/app/server"
	"github.com/cloudwego/hertz/pkg/common/hlog"
	"github.com/cloudwego/hertz/pkg/network/standard"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	fiber2 "github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v3"
	"github.com/kataras/iris/v12"
	echo4 "github.com/labstack/echo/v4"
	echo5 "github.com/labstack/echo/v5"
	"github.com/valyala/fasthttp"
)

// Each function here starts a server on the loopback interface and returns its
// URL. The server answers GET /{tenant}. It stores the tenant in the framework's
// own key-value store, under the key "tenant", and then calls handle.

func init() {
	gin.SetMode(gin.TestMode)
	hlog.SetLevel(hlog.LevelFatal)
}

func serveHTTP(t *testing.T, h http.Handler) string {
	server := httptest.NewTestServer(t, h)
	server.Start() // on the loopback interface, as the other frameworks' servers are
	return server.URL
}

func listenOnLoopback(t *testing.T) (net.Listener, string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	checkNoError(t, err)
	return l, "http://" + l.Addr().String()
}

func serveRequestHandler(t *testing.T, h fasthttp.RequestHandler) string {
	l, url := listenOnLoopback(t)
	stopped := make(chan error, 1)
	go func() { stopped <- fasthttp.Serve(l, h) }()
	t.Cleanup(func() {
		checkNoError(t, l.Close())
		checkNoError(t, <-stopped)
	})
	return url
}

func newGinEngine(fallback bool, handle func(*gin.Context)) *gin.Engine {
	engine := gin.New()
	engine.ContextWithFallback = fallback
	engine.GET("/:tenant", func(c *gin.Context) {
		c.Set("tenant", c.Param("tenant"))
		handle(c)
	})
	return engine
}

func serveGin(t *testing.T, handle func(*gin.Context)) string {
	return serveHTTP(t, newGinEngine(false, handle))
}

func serveGinWithFallback(t *testing.T, handle func(*gin.Context)) string {
	return serveHTTP(t, newGinEngine(true, handle))
}

func serveFasthttp(t *testing.T, handle func(*fasthttp.RequestCtx)) string {
	return serveRequestHandler(t, func(c *fasthttp.RequestCtx) {
		c.SetUserValue("tenant", string(c.Path()[1:]))
		handle(c)
	})
}

func serveFiber(t *testing.T, handle func(fiber.Ctx)) string {
	return serveFiberApp(t, fiber.New(), handle)
}

func serveFiberApp(t *testing.T, router *fiber.App, handle func(fiber.Ctx)) string {
	router.Get("/:tenant", func(c fiber.Ctx) error {
		c.Locals("tenant", c.Get("X-Tenant")) // the string points into a buffer that is reused
		handle(c)
		return nil
	})
	return serveRequestHandler(t, router.Handler())
}

func serveFiber2(t *testing.T, handle func(*fiber2.Ctx)) string {
	router := fiber2.New()
	router.Get("/:tenant", func(c *fiber2.Ctx) error {
		c.Locals("tenant", c.Get("X-Tenant"))
		handle(c)
		return nil
	})
	return serveRequestHandler(t, router.Handler())
}

func newChiRouter(h http.Handler) http.Handler {
	router := chi.NewRouter()
	router.Handle("/{tenant}", h)
	return router
}

func serveChi(t *testing.T, handle func(*http.Request)) string {
	return serveHTTP(t, newChiRouter(newHandler(handle)))
}

func newHandler(handle func(*http.Request)) http.Handler {
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { handle(r) })
}

func serveEcho4(t *testing.T, handle func(echo4.Context)) string {
	router := echo4.New()
	router.GET("/:tenant", func(c echo4.Context) error {
		c.Set("tenant", c.Param("tenant"))
		handle(c)
		return nil
	})
	return serveHTTP(t, router)
}

func serveEcho5(t *testing.T, handle func(*echo5.Context)) string {
	router := echo5.New()
	router.GET("/:tenant", func(c *echo5.Context) error {
		c.Set("tenant", c.Param("tenant"))
		handle(c)
		return nil
	})
	return serveHTTP(t, router)
}

// A hertzRequest is the two arguments of a Hertz handler.
type hertzRequest struct {
	ctx context.Context
	c   *app.RequestContext
}

func serveHertz(t *testing.T, handle func(hertzRequest)) string {
	l, url := listenOnLoopback(t)
	server := hertz.New(hertz.WithListener(l), hertz.WithTransport(standard.NewTransporter))
	server.GET("/:tenant", func(ctx context.Context, c *app.RequestContext) {
		c.Set("tenant", c.Param("tenant"))
		handle(hertzRequest{ctx, c})
	})
	stopped := make(chan error, 1)
	go func() { stopped <- server.Run() }()
	t.Cleanup(func() {
		checkNoError(t, l.Close())
		t.Log("Hertz stopped:", <-stopped)
	})
	return url
}

func serveIris(t *testing.T, handle func(iris.Context)) string {
	router := iris.New()
	router.Logger().SetOutput(io.Discard)
	router.Get("/{tenant}", func(c iris.Context) {
		c.Values().Set("tenant", c.Params().Get("tenant"))
		handle(c)
	})
	checkNoError(t, router.Build())
	return serveHTTP(t, router)
}

func serveBeego(t *testing.T, handle func(*beegocontext.Context)) string {
	router := web.NewControllerRegister()
	router.Get("/:tenant", func(c *beegocontext.Context) { handle(c) })
	return serveHTTP(t, router)
}
