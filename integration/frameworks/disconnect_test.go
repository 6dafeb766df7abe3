package frameworks

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestGoOnFullPoolAfterClientDisconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exec := newExecutor(t, "?max=1&queue=0")
		release, audited := make(chan struct{}), make(chan string, 2)
		checkNoError(t, exec.Go(t.Context(), func(context.Context) error { <-release; return nil }))
		writeAudit := func(ctx context.Context) error {
			audited <- readChiParam(ctx)
			return nil
		}
		results := make(chan error, 2)
		router := newChiRouter(newHandler(func(r *http.Request) {
			results <- exec.Go(r.Context(), writeAudit)
			err := exec.Go(context.WithoutCancel(r.Context()), writeAudit)
			results <- err
		}))
		server := httptest.NewTestServer(t, router)
		ctx, disconnect := context.WithTimeout(t.Context(), time.Second)
		defer disconnect()
		client := server.Client()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/alice", nil)
		checkNoError(t, err)
		if _, err := client.Do(request); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the request ended with %v, expected the client's timeout", err)
		}
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("Go with the request's context returned %v, expected context.Canceled", err)
		}
		synctest.Wait()
		close(release)
		checkNoError(t, <-results)
		synctest.Wait()
		if len(audited) != 1 || <-audited != "alice" {
			t.Error("expected one audit event, for alice, from the call with WithoutCancel")
		}
	})
}
