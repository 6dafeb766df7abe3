package frameworks

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	echo4 "github.com/labstack/echo/v4"

	"github.com/ctxpool/ctxpool/contextexec"
)

// submitFromGoroutines submits each request's context from a goroutine that nothing orders
// with the following requests, so that the race detector sees any read of a recycled object.
func submitFromGoroutines(t *testing.T, serve server, key any, typeName string) {
	exec, reports := newReportingExecutor(t)
	var goroutines sync.WaitGroup
	sendRequests(t, serve, func(ctx context.Context, _ string) {
		goroutines.Go(func() {
			if readInTask(t, exec, ctx, lookUpKey(key)) != nil {
				t.Errorf("a %s was read outside the handler's goroutine", typeName)
			}
		})
		time.Sleep(time.Millisecond) // lets the submission overlap the request, without ordering them
	})
	goroutines.Wait()
	reports.checkTypes(t, typeName)
}

func TestSubmissionFromOtherGoroutine(t *testing.T) {
	t.Run("chi", func(t *testing.T) {
		submitFromGoroutines(t, serveContext(serveChi, (*http.Request).Context), chi.RouteCtxKey, "*chi.Context")
	})
	t.Run("gin as a value", func(t *testing.T) {
		serve := serveContext(serveGin, func(c *gin.Context) context.Context { return withObject(c.Request.Context(), c) })
		submitFromGoroutines(t, serve, objectKey{}, "*gin.Context")
	})
	t.Run("gin", func(t *testing.T) {
		submitFromGoroutines(t, serveContext(serveGin, toContext), "tenant", "*gin.Context")
	})
}

func TestFrameworkContextOnAwaitedGoroutine(t *testing.T) {
	for typeName, serve := range map[string]server{
		"*gin.Context":         serveContext(serveGin, toContext),
		"*fiber.DefaultCtx":    serveContext(serveFiber, toContext),
		"*fasthttp.RequestCtx": serveContext(serveFasthttp, toContext),
		"*context.Context":     serveContext(serveIris, toContext),
	} {
		t.Run(typeName, func(t *testing.T) {
			checkWithheld(t, typeName, func(t *testing.T, handle func(context.Context)) string {
				return serve(t, func(ctx context.Context) {
					var goroutines sync.WaitGroup
					goroutines.Go(func() { handle(ctx) })
					goroutines.Wait()
				})
			}, lookUpKey("tenant"))
		})
	}
}

func TestChiRouteContextOutsideRouter(t *testing.T) {
	exec, reports := newReportingExecutor(t)
	if readInTask(t, exec, context.WithValue(t.Context(), chi.RouteCtxKey, chi.NewRouteContext()), chi.RouteContext) != nil {
		t.Error("the route context was read outside a handler")
	}
	reports.checkTypes(t, "*chi.Context")
}

func TestOnlyValuesFromGoroutineThatHandlerAwaits(t *testing.T) {
	for name, serve := range map[string]server{"gin": serveContext(serveGin, toContext), "fiber": serveContext(serveFiber, toContext)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, readKey("tenant"), contextexec.WithOnlyValues("tenant"))
			sendRequests(t, serve, func(ctx context.Context, tenant string) {
				var goroutines sync.WaitGroup
				goroutines.Go(func() { f.submitAll(executorMethods, ctx, tenant) })
				goroutines.Wait()
			})
			f.finish()
		})
	}
}

func TestEchoSetDuringSubmission(t *testing.T) {
	exec, reports := newReportingExecutor(t)
	sendRequests(t, serveObject(serveEcho4, toValue), func(ctx context.Context, _ string) {
		c := ctx.Value(objectKey{}).(echo4.Context)
		var writer sync.WaitGroup
		writer.Go(func() {
			for i := range 100 {
				c.Set(strconv.Itoa(i), i)
			}
		})
		readInTask(t, exec, ctx, lookUpKey(objectKey{}))
		writer.Wait()
	})
	reports.checkTypes(t, "*echo.context")
}

func TestGinSetDuringSubmission(t *testing.T) {
	exec := newExecutor(t, "?max=1")
	sendRequests(t, serveContext(serveGin, toContext), func(ctx context.Context, tenant string) {
		var writer sync.WaitGroup
		writer.Go(func() { ctx.(*gin.Context).Set("other", 1) })
		if actual := readInTask(t, exec, ctx, readKey("tenant")); actual != tenant {
			t.Errorf("got %q, expected %q", actual, tenant)
		}
		writer.Wait()
	})
}

// As middleware, http.TimeoutHandler lets chi recycle the route context while the handler runs.
func TestChiWithTimeoutHandler(t *testing.T) {
	withTimeoutHandler := func(next http.Handler) http.Handler { return http.TimeoutHandler(next, time.Hour, "") }
	t.Run("inside the router", func(t *testing.T) {
		checkWithheld(t, "*chi.Context", serveContext(func(t *testing.T, handle func(*http.Request)) string {
			router := chi.NewRouter()
			router.Use(withTimeoutHandler)
			router.Mount("/", newChiRouter(newHandler(handle)))
			return serveHTTP(t, router)
		}, (*http.Request).Context), lookUpKey(chi.RouteCtxKey))
	})
	t.Run("around the router", func(t *testing.T) {
		newFixture(t, readChiParam).run(serveContext(func(t *testing.T, handle func(*http.Request)) string {
			return serveHTTP(t, withTimeoutHandler(newChiRouter(newHandler(handle))))
		}, (*http.Request).Context))
	})
}

func TestChiAfterRequestIsCancelled(t *testing.T) {
	exec := newExecutor(t, "?max=1")
	sendRequests(t, func(t *testing.T, handle func(context.Context)) string {
		router := newChiRouter(newHandler(func(r *http.Request) { handle(r.Context()) }))
		return serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			cancel()
			router.ServeHTTP(w, r.WithContext(ctx))
		}))
	}, func(ctx context.Context, tenant string) {
		if actual := readInTask(t, exec, ctx, readChiParam); actual != tenant {
			t.Errorf("got %q, expected %q", actual, tenant)
		}
	})
}

// A request's context may be used after its handler has returned, even from the
// handler of a later request that has the same recycled object.
func TestEarlierContextInLaterHandler(t *testing.T) {
	for _, s := range recycledValues {
		if strings.Contains(s.name, "fasthttp") || strings.Contains(s.name, "Hertz") || strings.Contains(s.name, "fallback") {
			continue // the first two do not identify their request, and the last is itself recycled
		}
		t.Run(s.name, func(t *testing.T) {
			exec, _ := newReportingExecutor(t)
			earlier := make(map[string]context.Context)
			sendRequests(t, s.serve, func(current context.Context, currentTenant string) {
				for tenant, ctx := range earlier {
					for _, ctx := range []context.Context{ctx, context.WithoutCancel(ctx)} {
						if actual := readInTask(t, exec, ctx, s.read); actual != "" && actual != tenant {
							t.Errorf("%s read %q", tenant, actual)
						}
					}
				}
				earlier[currentTenant] = current
			})
		})
	}
}

func TestGinContextOutsideAnyPool(t *testing.T) {
	exec := newExecutor(t, "?max=1")
	c, _ := gin.CreateTestContext(httptest.NewRecorder())
	c.Set("tenant", "alice")
	for name, ctx := range map[string]context.Context{"CreateTestContext": c, "Copy": c.Copy()} {
		if actual := readInTask(t, exec, ctx, readKey("tenant")); actual != "alice" {
			t.Errorf("%s: got %q, expected alice", name, actual)
		}
	}
}
