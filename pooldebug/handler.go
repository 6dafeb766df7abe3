// Package pooldebug serves a page that shows who holds a pool and who waits for it, as
// net/http/pprof does for a process. It shows the result of [factory.Pool.Inspect].
//
// The page has keys, such as tenants' names, and the paths of source files. Serve it only where
// you would serve pprof. Importing the package registers no route.
package pooldebug

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/ctxpool/ctxpool/factory"
)

// Handler returns a read-only handler that shows pools as one self-contained HTML page. With
// ?format=json it returns {"Pools": [...]}, with a [factory.Inspection] for each pool and
// durations in nanoseconds.
//
// It responds with status 405 to a method other than GET or HEAD, with 400 to an unknown format,
// and with 500 if one of pools is nil or zero.
func Handler(pools ...*factory.Pool) http.Handler {
	return &handler{slices.Clone(pools)}
}

type handler struct{ pools []*factory.Pool }

// A report is the body of a response.
type report struct{ Pools []factory.Inspection }

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, fmt.Sprintf("pooldebug: method %q is not allowed; use GET or HEAD", r.Method), http.StatusMethodNotAllowed)
		return
	}
	contentType, encode := "text/html; charset=utf-8", encodeHTML
	switch format := r.URL.Query().Get("format"); format {
	case "", "html":
	case "json":
		contentType, encode = "application/json", encodeJSON
	default:
		http.Error(w, fmt.Sprintf("pooldebug: format %.64q is unknown; use html or json", format), http.StatusBadRequest)
		return
	}

	var body bytes.Buffer
	result, err := h.inspectPools()
	if err == nil {
		err = encode(&body, result)
	}
	if err != nil {
		http.Error(w, "pooldebug: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	_, _ = body.WriteTo(w) // it fails only if the client has disconnected
}

func (h *handler) inspectPools() (report, error) {
	result := report{Pools: make([]factory.Inspection, len(h.pools))}
	for i, pool := range h.pools {
		if pool == nil || *pool == (factory.Pool{}) {
			return report{}, fmt.Errorf("pools[%d] of Handler is a nil or zero Pool; get one from ThreadFactory.Open or NewPool", i)
		}
		result.Pools[i] = pool.Inspect()
	}
	return result, nil
}

func encodeJSON(body *bytes.Buffer, result report) error { return json.NewEncoder(body).Encode(result) }
