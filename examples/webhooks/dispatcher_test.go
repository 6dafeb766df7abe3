package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ctxpool/ctxpool/factory"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An attempt is one request, as its receiver saw it.
type attempt struct{ path, body, id string }

// A receiver is a loopback server that serves every endpoint.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	attempts []attempt
}

// newReceiver records each attempt, and then replies with the status that respond returns.
func newReceiver(t *testing.T, respond func(attempt) int) *receiver {
	r := new(receiver)
	r.Server = httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if kind := request.Header.Get("Content-Type"); err != nil || kind != "text/plain" {
			t.Errorf("received %q as %q: %v", body, kind, err)
		}
		a := attempt{request.URL.Path[1:], string(body), request.Header.Get(idHeader)}
		r.mu.Lock()
		r.attempts = append(r.attempts, a)
		r.mu.Unlock()
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(respond(a))
	}))
	r.Start() // the dispatcher's client needs a real socket
	return r
}

// getBodies returns what has arrived at the paths with that prefix, in order.
func (r *receiver) getBodies(prefix string) (bodies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.attempts {
		if strings.HasPrefix(a.path, prefix) {
			bodies = append(bodies, a.body)
		}
	}
	return bodies
}

// postEvent posts an event, and returns the reply's status.
func (s service) postEvent(t *testing.T, path, body string) int {
	t.Helper()
	response, err := s.client.Post(s.url+"/events/"+path, "text/plain", strings.NewReader(body))
	requireNoError(t, err)
	requireNoError(t, response.Body.Close())
	return response.StatusCode
}

// postNumberedEvents sends n events, which must be accepted, and returns their bodies.
func (s service) postNumberedEvents(t *testing.T, path string, n int) (bodies []string) {
	t.Helper()
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
		if status := s.postEvent(t, path, bodies[i]); status != http.StatusAccepted {
			t.Fatalf("event %d for %s got %d", i, path, status)
		}
	}
	return bodies
}

// A service is a dispatcher on a server, and a client for it.
type service struct {
	client      *http.Client
	url         string
	drainPool   func()
	undelivered chan string
}

func startService(t *testing.T, spec string, to *receiver, paths ...string) service {
	urls, undelivered := endpoints{}, make(chan string, 100)
	for _, path := range paths {
		requireNoError(t, urls.addEndpoint(path+"="+to.URL+"/"+path))
	}
	threads := factory.New(t.Context(), factory.WithErrorHandler(func(ctx context.Context, err error) {
		undelivered <- fmt.Sprint(getTenant(ctx), ": ", err)
	}))
	pool, err := threads.Open(t.Context(), spec)
	requireNoError(t, err)
	server := httptest.NewTestServer(t, newDispatcher(pool, urls))
	serverClient := server.Client() // which also sets server.URL
	drainPool := func() { requireNoError(t, threads.Shutdown(context.Background())) }
	t.Cleanup(drainPool)
	return service{serverClient, server.URL, drainPool, undelivered}
}

// newLatch returns a response function that waits until release is called, or the test ends.
func newLatch(t *testing.T) (respond func(attempt) int, release func()) {
	released, release := context.WithCancel(t.Context())
	return func(attempt) int { <-released.Done(); return http.StatusOK }, release
}

func TestOrderPerEndpointWithRetries(t *testing.T) {
	var failedOnce sync.Map
	r := newReceiver(t, func(a attempt) int {
		if _, isRetry := failedOnce.LoadOrStore(a.id, true); a.body == "0" && !isRetry {
			return http.StatusBadGateway
		}
		return http.StatusNoContent
	})
	paths := []string{"acme/orders", "acme/refunds", "zenith/orders"}
	s := startService(t, "?max=8", r, paths...)
	var sent []string
	for _, path := range paths {
		sent = s.postNumberedEvents(t, path, 50)
	}
	s.drainPool()
	for _, path := range paths {
		if got, expected := r.getBodies(path), append([]string{"0"}, sent...); !slices.Equal(got, expected) {
			t.Errorf("%s got %v, expected %v", path, got, expected)
		}
	}
}

func TestFairnessDuringBurstOfOneTenant(t *testing.T) {
	const queue = 20
	respond, release := newLatch(t)
	r := newReceiver(t, respond)
	s := startService(t, fmt.Sprint("?max=1&queue=", queue), r, "burst/a", "burst/b", "light/a")
	accepted := 0
	for accepted <= 2*queue && s.postEvent(t, []string{"burst/a", "burst/b"}[accepted%2], "burst") == http.StatusAccepted {
		accepted++
	}
	if status := s.postEvent(t, "burst/a", "burst"); status != http.StatusTooManyRequests {
		t.Errorf("the burst got %d after %d events, expected 429", status, accepted)
	}
	s.postNumberedEvents(t, "light/a", 1)
	release()
	s.drainPool()

	// One event of the burst was running, and the burst may also start the next task.
	if got := r.getBodies(""); len(got) != accepted+1 || !slices.Contains(got[:3], "0") {
		t.Errorf("got %v, expected %d of the burst and the light tenant's among the first three", got, accepted)
	}
}

func TestQueueLimitPerTenant(t *testing.T) {
	respond, release := newLatch(t)
	s := startService(t, "?max=8", newReceiver(t, respond), "burst/a", "burst/b", "light/a")
	s.postNumberedEvents(t, "burst/a", perTenant+queuedPerTenant)
	if status := s.postEvent(t, "burst/b", "over the limit"); status != http.StatusTooManyRequests {
		t.Errorf("the tenant's other endpoint got %d, expected 429", status)
	}
	s.postNumberedEvents(t, "light/a", 10)
	release()
	s.drainPool()
}

func TestTenantLimitWithBlockedEndpoints(t *testing.T) {
	blocked, _ := newLatch(t)
	arrived := make(chan string, 100)
	r := newReceiver(t, func(a attempt) int {
		arrived <- a.path
		return blocked(a)
	})
	var paths []string
	for i := range 2 * perTenant {
		paths = append(paths, fmt.Sprint("blocked/", i))
	}
	s := startService(t, fmt.Sprint("?max=", perTenant+1), r, append(paths, "light/a")...)
	for _, path := range paths {
		s.postNumberedEvents(t, path, 1)
	}
	for range perTenant {
		<-arrived
	}
	s.postNumberedEvents(t, "light/a", 1)
	if got := <-arrived; got != "light/a" {
		t.Errorf("the last thread went to %s", got)
	}
}

func TestUndeliverableEvents(t *testing.T) {
	r := newReceiver(t, func(a attempt) int {
		status, _ := strconv.Atoi(a.body)
		return status
	})
	s := startService(t, "", r, "acme/orders")
	for _, body := range []string{"503", "400", "307", "200"} {
		s.postEvent(t, "acme/orders", body)
	}
	s.drainPool()
	close(s.undelivered)

	if got, expected := r.getBodies(""), append(slices.Repeat([]string{"503"}, maxAttempts), "400", "307", "200"); !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
	for _, status := range []string{"503", "400", "307"} {
		if got, expected := <-s.undelivered, "acme: the endpoint answered "+status; got != expected {
			t.Errorf("reported %q, expected %q", got, expected)
		}
	}
}

func TestInvalidEvents(t *testing.T) {
	r := newReceiver(t, func(attempt) int { return http.StatusOK })
	s := startService(t, "", r, "acme/orders")
	got := []int{s.postEvent(t, "zenith/orders", ""), s.postEvent(t, "acme/orders", strings.Repeat("x", maxEventSize+1))}
	s.drainPool()
	got = append(got, s.postEvent(t, "acme/orders", "late"))
	if expected := []int{404, 413, 503}; !slices.Equal(got, expected) || r.getBodies("") != nil {
		t.Errorf("got %v and %d deliveries, expected %v and none", got, len(r.getBodies("")), expected)
	}
}

func TestInvalidEndpoints(t *testing.T) {
	urls := endpoints{}
	requireNoError(t, urls.addEndpoint("acme/orders=http://127.0.0.1/hook?a=b"))
	for text, expected := range map[string]string{
		"":                              "tenant/name=URL",
		"acme=http://127.0.0.1":         "tenant/name=URL",
		"acme/a/b=http://127.0.0.1":     "tenant/name=URL",
		"acme/refunds":                  "not an http",
		"acme/refunds=ftp://127.0.0.1":  "not an http",
		"acme/orders=http://127.0.0.1/": "repeated",
	} {
		if err := urls.addEndpoint(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, expected an error that says %q", text, err, expected)
		}
	}
}
