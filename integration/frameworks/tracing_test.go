package frameworks

import (
	"context"
	"testing"

	"github.com/gin-gonic/gin"
	fiberotel "github.com/gofiber/contrib/v3/otel"
	"github.com/gofiber/fiber/v3"
	"go.opentelemetry.io/contrib/instrumentation/github.com/gin-gonic/gin/otelgin"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/otelpool"
)

// checkTaskSpan checks that a task is in the span that serve's middleware started.
func checkTaskSpan(t *testing.T, serve func(trace.TracerProvider) server) {
	spans := tracetest.NewSpanRecorder()
	exec := newExecutor(t, "?max=1")
	sendRequests(t, serve(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))), func(ctx context.Context, _ string) {
		started := spans.Started()
		expected := started[len(started)-1].SpanContext()
		for _, ctx := range []context.Context{ctx, context.WithoutCancel(ctx)} {
			if actual := readInTask(t, exec, ctx, trace.SpanContextFromContext); !actual.Equal(expected) {
				t.Errorf("the task is in span %v, expected %v", actual.SpanID(), expected.SpanID())
			}
		}
	})
}

func serveOtelgin(provider trace.TracerProvider) server {
	return func(t *testing.T, handle func(context.Context)) string {
		engine := gin.New()
		engine.Use(otelgin.Middleware("test", otelgin.WithTracerProvider(provider)))
		engine.GET("/:tenant", func(c *gin.Context) { handle(c) })
		return serveHTTP(t, engine)
	}
}

func TestSpanFromOtelgin(t *testing.T) { checkTaskSpan(t, serveOtelgin) }

func TestSpanFromFiberOtel(t *testing.T) {
	checkTaskSpan(t, func(provider trace.TracerProvider) server {
		return serveContext(useMiddleware(fiber.Config{}, fiberotel.Middleware(fiberotel.WithTracerProvider(provider))), toContext)
	})
}

func TestPrecedenceOfFrameworkKeysOverRequestContext(t *testing.T) {
	const stringKey = "tenant"
	shadowed := context.WithValue(context.Background(), stringKey, "shadowed") //nolint:staticcheck // gin's keys are strings
	t.Run("gin", func(t *testing.T) {
		newFixture(t, readKey(stringKey)).run(serveContext(serveGin, func(c *gin.Context) context.Context {
			c.Request = c.Request.WithContext(shadowed)
			return c
		}))
	})
	t.Run("fiber", func(t *testing.T) {
		newFixture(t, readKey(stringKey)).run(serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			c.SetContext(shadowed)
			return c
		}))
	})
}

// A propagator's Capture and a key function get the submitter's context, not the snapshot.
func TestTracingPropagatorLinkToSpanFromOtelgin(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	exec := newExecutor(t, "?max=1", contextexec.WithPropagators(otelpool.Tracing(provider, "task")))
	sendRequests(t, serveOtelgin(provider), func(ctx context.Context, _ string) {
		expected := trace.SpanContextFromContext(ctx.(*gin.Context).Request.Context())
		links := readInTask(t, exec, ctx, trace.SpanFromContext).(sdktrace.ReadOnlySpan).Links()
		if len(links) != 1 || !links[0].SpanContext.Equal(expected) {
			t.Errorf("the task's span has the links %v, expected one to %v", links, expected.SpanID())
		}
	})
}
