package contextexec_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func abortHandler(context.Context) error { panic(http.ErrAbortHandler) }

func TestAbortHandlerInReverseProxy(t *testing.T) {
	for name, call := range callMethods {
		runSubtestOnPool(t, name, "?max=2", func(t *testing.T, pool *factory.Pool) {
			upstream := httptest.NewTestServer(t, http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(writer, "first half")
				assertNoError(t, http.NewResponseController(writer).Flush())
				time.Sleep(time.Second)
				panic(http.ErrAbortHandler)
			}))
			proxy := &httputil.ReverseProxy{Transport: upstream.Client().Transport, ErrorLog: log.New(io.Discard, "", 0)}
			target, err := url.Parse(upstream.URL)
			if err != nil {
				t.Fatal(err)
			}
			proxy.Rewrite = func(request *httputil.ProxyRequest) { request.SetURL(target) }
			server := httptest.NewTestServer(t, http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
				_ = call(request.Context(), contextexec.New(pool), func(ctx context.Context) error {
					proxy.ServeHTTP(writer, request.WithContext(ctx))
					return nil
				})
			}))

			client := server.Client()
			response, err := client.Get(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			body, err := io.ReadAll(response.Body)
			assertErrorIs(t, err, io.ErrUnexpectedEOF)
			assertEqual(t, "body", string(body), "first half")
			assertNoError(t, response.Body.Close())
		})
	}
}

func TestAbortHandlerThroughNestedCalls(t *testing.T) {
	for name, call := range callMethods {
		runSubtestOnPool(t, name, "?max=2", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			defer func() {
				assertEqual[any](t, "panic value", recover(), http.ErrAbortHandler)
				assertEqual(t, "Stats.Running", pool.Stats().Running, 0)
			}()
			_ = call(t.Context(), exec, func(ctx context.Context) error { return call(ctx, exec, abortHandler) })
		})
	}
}

func TestAbortHandlerWithSimilarErrors(t *testing.T) {
	for name, call := range callMethods {
		var reports errorLog
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool)
			assertErrorIs(t, call(t.Context(), exec, func(context.Context) error { return http.ErrAbortHandler }), http.ErrAbortHandler)
			assertErrorIs(t, call(t.Context(), exec, pooltest.PanickingTask), pooltest.ErrTask)
			assertErrorIs(t, reports.takeOnlyError(t), pooltest.ErrTask)
		}, factory.WithErrorHandler(reports.handleError))
	}
}

func TestAbortHandlerReportInOtherMethods(t *testing.T) {
	for name, await := range awaitMethods {
		if callMethods[name] != nil {
			continue
		}
		var reports errorLog
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			assertErrorIs(t, await(t.Context(), contextexec.New(pool), abortHandler), http.ErrAbortHandler)
			assertErrorIs(t, reports.takeOnlyError(t), http.ErrAbortHandler)
		}, factory.WithErrorHandler(reports.handleError))
	}
}

func TestDependenciesWithoutNetHTTP(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := strings.Fields(string(output))
	assertEqual(t, "links context", slices.Contains(packages, "context"), true)
	assertEqual(t, "links net/http", slices.Contains(packages, "net/http"), false)
}
