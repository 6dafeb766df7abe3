package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

const (
	perTenant       = 4   // concurrent deliveries
	queuedPerTenant = 256 // events that may wait beyond those
	maxEventSize    = 64 << 10
)

// A dispatcher accepts events, and submits the delivery of each as one task.
type dispatcher struct {
	urls  endpoints
	hooks *contextexec.ContextExecutor
}

func newDispatcher(pool *factory.Pool, urls endpoints) http.Handler {
	hooks := contextexec.New(pool,
		contextexec.WithName("deliveries"),
		contextexec.WithLimitPerKey(getTenant, perTenant), // no tenant gets every thread
		contextexec.WithQueueLimit(queuedPerTenant),       // or the whole queue
		contextexec.WithOrderPerKey(getEndpoint),          // inside a tenant, each endpoint in order
	)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /events/{tenant}/{name}", dispatcher{urls, hooks}.acceptEvent)
	return mux
}

func (d dispatcher) acceptEvent(w http.ResponseWriter, r *http.Request) {
	to := endpoint{r.PathValue("tenant"), r.PathValue("name")}
	url, known := d.urls[to]
	if !known {
		http.Error(w, "no such endpoint", http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEventSize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "an event may have at most 64 KiB", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the event could not be read", http.StatusBadRequest)
		return
	}

	e := event{id: rand.Text(), url: url, contentType: r.Header.Get("Content-Type"), body: body}
	switch err := d.hooks.TryGo(withEvent(withEndpoint(r.Context(), to), e.id), e.deliver); {
	case errors.Is(err, factory.ErrFull):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many events are waiting", http.StatusTooManyRequests)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		w.Header().Set(idHeader, e.id)
		w.WriteHeader(http.StatusAccepted)
	}
}

type eventKey struct{}

func withEvent(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, eventKey{}, id)
}

// logUndelivered receives the error of every accepted event that was not delivered,
// whether its attempts failed or a shutdown timed out, with its task's values.
func logUndelivered(ctx context.Context, err error) {
	to := getEndpoint(ctx)
	slog.ErrorContext(ctx, "not delivered", "tenant", to.tenant, "endpoint", to.name, "event", ctx.Value(eventKey{}), "error", err)
}
