package main

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
	"github.com/ctxpool/ctxpool/pooldebug"
)

//go:embed index.html
var page embed.FS

const (
	owner         = "sample-service"
	hungThreshold = 5 * time.Second
	queueTimeout  = 5 * time.Second // a search that has waited this long is no longer useful
)

type userKey struct{}

func withUser(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

func getUser(ctx context.Context) string {
	user, _ := ctx.Value(userKey{}).(string)
	return user
}

type app struct {
	http.ServeMux
	spec                      factory.Spec
	library                   string
	threads                   *factory.ThreadFactory
	pool                      *factory.Pool
	identity, search, exports *contextexec.ContextExecutor
	benchmarkSemaphore        chan struct{} // benchmarks that ran concurrently would slow each other
}

func newApp(ctx context.Context, text string) (*app, error) {
	var spec factory.Spec
	if err := spec.UnmarshalText([]byte(text)); err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry))
	if err != nil {
		return nil, err
	}
	metrics, err := otelpool.NewMetrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)))
	if err != nil {
		return nil, err
	}

	threads := factory.New(withUser(ctx, owner), factory.WithName("sample"), factory.WithListener(metrics.Listen),
		factory.WithHungThreshold(hungThreshold))
	pool, err := threads.Open(ctx, spec.String())
	if err != nil {
		return nil, err
	}
	metrics.Observe(pool)

	a := &app{
		spec:     spec,
		library:  cmp.Or(spec.Library, "goroutine"),
		threads:  threads,
		pool:     pool,
		identity: contextexec.New(pool, contextexec.WithName("identity")),
		search: contextexec.New(pool, contextexec.WithName("search"), contextexec.WithQueueTimeout(queueTimeout),
			contextexec.WithLimitPerKey(getUser, tenantLimit), contextexec.WithQueueLimit(50), contextexec.WithWeight(4)),
		exports:            contextexec.New(pool, contextexec.WithName("exports"), contextexec.WithLimit(1), contextexec.WithQueueLimit(1)),
		benchmarkSemaphore: make(chan struct{}, 1),
	}
	a.Handle("GET /{$}", http.FileServerFS(page))
	a.Handle("GET /factory", newEndpoint(a.library, 1, maxTasks, a.reportIdentities))
	a.Handle("GET /bench/global", newEndpoint(a.library, 100_000, maxTasks, a.benchmarkGlobal))
	a.Handle("GET /bench/component", newEndpoint(a.library, 100_000, maxTasks, a.benchmarkComponent))
	a.Handle("GET /burst", newEndpoint(a.library, 200, maxBurstTasks, a.measureBurst))
	a.Handle("GET /overload", newEndpoint(a.library, 120, maxBurstTasks, a.overloadPool))
	a.Handle("/debug/pools", pooldebug.Handler(pool))
	a.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return a, nil
}
