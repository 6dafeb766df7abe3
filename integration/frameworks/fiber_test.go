package frameworks

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humafiber"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/requestid"
	"github.com/gofiber/fiber/v3/middleware/session"
	"github.com/gofiber/fiber/v3/middleware/timeout"
	"github.com/valyala/fasthttp"

	"github.com/ctxpool/ctxpool/contextexec"
)

func TestFiberTaskWithoutLookups(t *testing.T) {
	exec := newExecutor(t, "?max=1&queue=64")
	requestsDone := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Add(requestCount)
	sendRequests(t, serveContext(serveFiber, toContext), func(ctx context.Context, _ string) {
		checkNoError(t, exec.Go(ctx, func(context.Context) error { <-requestsDone; tasks.Done(); return nil }))
	})
	close(requestsDone)
	tasks.Wait()
}

func TestReleasedFiberContext(t *testing.T) {
	router := fiber.New()
	c := router.AcquireCtx(new(fasthttp.RequestCtx))
	router.ReleaseCtx(c)
	err := newExecutor(t, "?max=1").Go(c, func(context.Context) error { t.Error("the task ran"); return nil })
	if err == nil || !strings.Contains(err.Error(), "submit from the handler") {
		t.Errorf("got %v, expected an error that names the remedy", err)
	}
}

func useMiddleware(config fiber.Config, middleware ...any) func(*testing.T, func(fiber.Ctx)) string {
	return func(t *testing.T, handle func(fiber.Ctx)) string {
		router := fiber.New(config)
		router.Use(middleware...)
		return serveFiberApp(t, router, handle)
	}
}

// The key is a string in a buffer that fiber overwrites while the key's tasks are queued.
func TestPartitionKeyFromFiberHeader(t *testing.T) {
	type compositeKey struct {
		tenant string
		region any
	}
	readTenant := readKey("tenant")
	for name, option := range map[string]contextexec.Option{
		"string": contextexec.WithLimitPerKey(readTenant, 1),
		"struct": contextexec.WithOrderPerKey(func(ctx context.Context) compositeKey { return compositeKey{readTenant(ctx), readTenant(ctx)} }),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const tenantCount, submissionCount = 20, 2000
				exec := newExecutor(t, "?max=64&queue=2000", option)
				release := make(chan struct{})
				var startCounts [tenantCount]atomic.Int32
				var index int
				router := fiber.New()
				router.Get("/", func(c fiber.Ctx) error {
					c.Locals("tenant", c.Get("X-Tenant"))
					startCount := &startCounts[index%tenantCount]
					return exec.Go(c, func(context.Context) error {
						startCount.Add(1)
						<-release
						return nil
					})
				})
				handler, request := router.Handler(), new(fasthttp.RequestCtx)
				for index = range submissionCount {
					request.Request.Header.Set("X-Tenant", formatTenant(index%tenantCount))
					handler(request)
				}
				checkStartCounts := func(expected int32) {
					synctest.Wait()
					for tenant := range startCounts {
						if actual := startCounts[tenant].Load(); actual != expected {
							t.Errorf("tenant %d has started %d tasks, expected %d", tenant, actual, expected)
						}
					}
				}
				checkStartCounts(1)
				close(release)
				checkStartCounts(submissionCount / tenantCount)
			})
		})
	}
}

func TestWithheldFiberSession(t *testing.T) {
	serve := useMiddleware(fiber.Config{PassLocalsToContext: true}, session.New())
	for name, pick := range map[string]func(fiber.Ctx) context.Context{"Ctx": toContext[fiber.Ctx], "Context": fiber.Ctx.Context} {
		t.Run(name, func(t *testing.T) {
			checkWithheld(t, "*session.Middleware", serveContext(serve, func(c fiber.Ctx) context.Context {
				session.FromContext(c).Set("user", strings.Clone(c.Get("X-Tenant")))
				return pick(c)
			}), func(ctx context.Context) any { return session.FromContext(ctx) })
		})
	}
}

func readRequestID(ctx context.Context) string { return requestid.FromContext(ctx) }

func TestFiberRequestID(t *testing.T) {
	serve := useMiddleware(fiber.Config{PassLocalsToContext: true}, requestid.New())
	newFixture(t, readRequestID).run(serveContext(serve, fiber.Ctx.Context))
}

func TestFiberRequestIDThroughHuma(t *testing.T) {
	newFixture(t, readRequestID).run(func(t *testing.T, handle func(context.Context)) string {
		router := fiber.New()
		router.Use(requestid.New())
		type input struct {
			Tenant string `path:"tenant"`
		}
		operation := huma.Operation{Method: http.MethodGet, Path: "/{tenant}", DefaultStatus: http.StatusOK}
		huma.Register(humafiber.New(router, huma.DefaultConfig("test", "1")), operation, func(ctx context.Context, _ *input) (*struct{}, error) {
			handle(ctx)
			return nil, nil
		})
		return serveRequestHandler(t, router.Handler())
	})
}

func TestFiberContextDerivedFromItself(t *testing.T) {
	newFixture(t, func(ctx context.Context) string {
		return readKey("tenant")(ctx) + readKey(unreadKey{})(ctx)
	}).run(serveContext(serveFiber, func(c fiber.Ctx) context.Context {
		wrapper := &embeddingWrapper{Context: c}
		c.SetContext(withObject(wrapper, c))
		return wrapper
	}))
}

func TestFiberTimeoutMiddleware(t *testing.T) {
	callNext := timeout.New(fiber.Ctx.Next, timeout.Config{Timeout: time.Hour})
	newFixture(t, readKey("tenant")).run(serveContext(useMiddleware(fiber.Config{}, callNext), toContext))
}

func TestFasthttpTimeoutHandler(t *testing.T) {
	newFixture(t, readKey("tenant")).run(func(t *testing.T, handle func(context.Context)) string {
		handler := fasthttp.TimeoutHandler(func(c *fasthttp.RequestCtx) {
			c.SetUserValue("tenant", string(c.Path()[1:]))
			handle(c)
		}, time.Hour, "timeout")
		return serveRequestHandler(t, handler)
	})
}
