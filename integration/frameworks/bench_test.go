package frameworks

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v3"
	"github.com/valyala/fasthttp"

	"github.com/ctxpool/ctxpool/contextexec"
)

// Bind takes a snapshot and queues nothing, so it shows what a copy costs.
func BenchmarkBind(b *testing.B) {
	exec := newExecutor(b, "?max=1")
	request := httptest.NewRequest(http.MethodGet, "/alice", nil)
	b.Run("Background", func(b *testing.B) { benchmarkBind(b, exec, context.Background()) })
	b.Run("gin", func(b *testing.B) {
		newGinEngine(false, func(c *gin.Context) { benchmarkBind(b, exec, c) }).ServeHTTP(httptest.NewRecorder(), request)
	})
	b.Run("chi", func(b *testing.B) {
		newChiRouter(newHandler(func(r *http.Request) { benchmarkBind(b, exec, r.Context()) })).ServeHTTP(httptest.NewRecorder(), request)
	})
	b.Run("fiber", func(b *testing.B) {
		router := fiber.New()
		router.Get("/:tenant", func(c fiber.Ctx) error {
			c.Locals("tenant", c.Params("tenant"))
			benchmarkBind(b, exec, c)
			return nil
		})
		c := new(fasthttp.RequestCtx)
		c.Request.SetRequestURI("/alice")
		router.Handler()(c)
	})
	b.Run("one string", func(b *testing.B) { benchmarkBind(b, exec, context.WithValue(b.Context(), tenantKey{}, "alice")) })
}

func benchmarkBind(b *testing.B, exec *contextexec.ContextExecutor, ctx context.Context) {
	b.ReportAllocs()
	for b.Loop() {
		exec.Bind(ctx, func(context.Context) error { return nil })
	}
}
