package frameworks

import (
	"context"
	"reflect"
	"runtime/pprof"
	"testing"

	"github.com/gofiber/fiber/v3"
	"google.golang.org/grpc/metadata"

	"github.com/ctxpool/ctxpool/contextexec"
)

type principal struct {
	Tenant string
	Roles  []string
	Token  []byte
	Extra  any
	id     int
}

func newPrincipal(c fiber.Ctx) principal {
	tenant := c.Get("X-Tenant")
	return principal{tenant, []string{tenant}, c.Request().Header.Peek("X-Tenant"), tenant, 7}
}

var readPrincipal = readObject(func(p principal) []any {
	if p.id != 7 {
		return []any{"no unexported field"}
	}
	return []any{p.Tenant, p.Roles[0], string(p.Token), p.Extra}
})

func TestCloningOfAliasedStrings(t *testing.T) {
	for _, s := range []source{
		{"a pprof label", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			return pprof.WithLabels(c.Context(), pprof.Labels("tenant", c.Get("X-Tenant")))
		}), func(ctx context.Context) string {
			tenant, _ := pprof.Label(ctx, "tenant")
			return tenant
		}},
		{"a struct value", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			return withObject(context.Background(), newPrincipal(c))
		}), readPrincipal},
		{"a struct value in the locals", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			c.Locals(objectKey{}, newPrincipal(c))
			return c
		}), readPrincipal},
		{"a struct value under WithoutCancel", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			return context.WithoutCancel(withObject(c, newPrincipal(c)))
		}), readPrincipal},
		{"a pointer key under WithoutCancel", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			return context.WithoutCancel(context.WithValue(c.Context(), pointerKey, c.Get("X-Tenant")))
		}), readKey(pointerKey)},
		{"a local with a pointer key under WithoutCancel", serveContext(serveFiber, func(c fiber.Ctx) context.Context {
			c.Locals(pointerKey, c.Get("X-Tenant"))
			return context.WithoutCancel(c)
		}), readKey(pointerKey)},
	} {
		t.Run(s.name, func(t *testing.T) { newFixture(t, s.read).run(s.serve) })
		t.Run(s.name+" with WithOnlyValues", func(t *testing.T) {
			newFixture(t, s.read, contextexec.WithOnlyValues(objectKey{}, pointerKey)).run(s.serve)
		})
	}
}

// gRPC keeps outgoing metadata in unexported fields, which the manual lists as shared.
func TestGRPCMetadataFromFiberHeader(t *testing.T) {
	serveWithMetadata := func(config fiber.Config) server {
		return serveContext(useMiddleware(config, fiber.Ctx.Next), func(c fiber.Ctx) context.Context {
			return metadata.AppendToOutgoingContext(c.Context(), "tenant", c.Get("X-Tenant"))
		})
	}
	readMetadata := func(ctx context.Context) string {
		outgoing, _ := metadata.FromOutgoingContext(ctx)
		return outgoing.Get("tenant")[0]
	}
	t.Run("shared by default", func(t *testing.T) {
		exec := newExecutor(t, "?max=1")
		sendRequests(t, serveWithMetadata(fiber.Config{}), func(ctx context.Context, _ string) {
			if reflect.ValueOf(readInTask(t, exec, ctx, readMetadata)).Pointer() != reflect.ValueOf(readMetadata(ctx)).Pointer() {
				t.Error("the string was cloned, and the manual says that it is shared")
			}
		})
	})
	t.Run("safe with Immutable", func(t *testing.T) {
		newFixture(t, readMetadata).run(serveWithMetadata(fiber.Config{Immutable: true}))
	})
}
