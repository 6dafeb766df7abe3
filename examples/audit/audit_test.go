package audit_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gin-gonic/gin"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/ctxpool/ctxpool/examples/audit"
	"github.com/ctxpool/ctxpool/factory"
)

func TestAuditAfterResponse(t *testing.T) {
	const tenantCount, ordersPerTenant = 50, 20
	gin.SetMode(gin.TestMode)
	spans := tracetest.NewSpanRecorder()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	threads := factory.New(t.Context())
	pool, err := threads.Open(t.Context(), fmt.Sprintf("?max=8&queue=%d", tenantCount*ordersPerTenant-8))
	if err != nil {
		t.Fatal(err)
	}

	answered := make(chan struct{})
	var orders sync.Map        // an audit's trace to its order
	var requestTraces sync.Map // an order to its request's trace
	router := audit.NewRouter(pool, traces, func(ctx context.Context, order string) error {
		<-answered
		if expected, _, _ := strings.Cut(order, "."); audit.Tenant(ctx) != expected || ctx.Err() != nil {
			t.Errorf("order %s: tenant %q, context error %v", order, audit.Tenant(ctx), ctx.Err())
		}
		orders.Store(trace.SpanContextFromContext(ctx).TraceID(), order)
		return nil
	})
	postOrder := func(tenant string, n, expected int) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel() // as net/http does when the handler returns
		ctx, client := traces.Tracer("test").Start(ctx, "client")
		defer client.End()
		order := fmt.Sprint(tenant, ".", n)
		requestTraces.Store(order, client.SpanContext().TraceID())
		r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/orders/"+order, nil), httptest.NewRecorder()
		r.Header.Set("X-Tenant", tenant)
		router.ServeHTTP(w, r)
		if w.Code != expected {
			t.Errorf("order %s: status %d, expected %d", order, w.Code, expected)
		}
	}

	var clients sync.WaitGroup
	for tenant := range tenantCount {
		clients.Go(func() {
			for n := range ordersPerTenant {
				postOrder(fmt.Sprint("tenant-", tenant), n, http.StatusAccepted)
			}
		})
	}
	clients.Wait()
	postOrder("one-too-many", 0, http.StatusServiceUnavailable)
	close(answered)
	if err := threads.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}

	auditCount := 0
	for _, span := range spans.Ended() {
		if span.Name() != "write audit" {
			continue
		}
		auditCount++
		order, _ := orders.Load(span.SpanContext().TraceID())
		request, _ := requestTraces.Load(order)
		if links := span.Links(); span.Parent().IsValid() || len(links) != 1 || links[0].SpanContext.TraceID() != request {
			t.Errorf("order %v: parent %v and links %v, expected a root linked to %v", order, span.Parent(), links, request)
		}
	}
	if auditCount != tenantCount*ordersPerTenant {
		t.Errorf("%d audits, expected %d", auditCount, tenantCount*ordersPerTenant)
	}
}

func TestAuditAfterClientDisconnects(t *testing.T) {
	gin.SetMode(gin.TestMode)
	threads := factory.New(t.Context())
	pool, err := threads.Open(t.Context(), "?max=1&queue=0")
	if err != nil {
		t.Fatal(err)
	}
	release := make(chan struct{})
	var entries []string
	router := audit.NewRouter(pool, noop.NewTracerProvider(), func(ctx context.Context, order string) error {
		<-release
		entries = append(entries, fmt.Sprint(order, " ", ctx.Err()))
		return nil
	})

	disconnected, cancel := context.WithCancel(t.Context())
	cancel()
	for order, expected := range []int{http.StatusAccepted, http.StatusServiceUnavailable} { // the first fills the pool
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequestWithContext(disconnected, http.MethodPost, fmt.Sprint("/orders/", order), nil))
		if w.Code != expected {
			t.Errorf("order %d: status %d, expected %d", order, w.Code, expected)
		}
	}
	close(release)
	if err := threads.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if expected := []string{"0 <nil>"}; !slices.Equal(entries, expected) {
		t.Errorf("got the entries %q, expected %q", entries, expected)
	}
}
