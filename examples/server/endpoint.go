package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"strconv"
)

const maxTasks = 1_000_000

type errorResponse struct {
	Library string `json:"library"`
	Error   string `json:"error"`
}

// newEndpoint serves what run returns as JSON. run gets the requesting user's
// context, and ?tasks, which may be at most limit, or else defaultCount.
func newEndpoint[T any](library string, defaultCount, limit int, run func(ctx context.Context, taskCount int) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, taskCount, err := parseQuery(r.URL.RawQuery, defaultCount, limit)
		if err != nil {
			writeJSON(w, http.StatusBadRequest, errorResponse{library, err.Error()})
			return
		}
		result, err := run(withUser(r.Context(), user), taskCount)
		if err != nil {
			writeJSON(w, http.StatusServiceUnavailable, errorResponse{library, err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, result)
	}
}

func parseQuery(raw string, defaultCount, limit int) (user string, taskCount int, err error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return "", 0, fmt.Errorf("bad query: %w", err)
	}
	taskCount = defaultCount
	if query.Has("tasks") {
		text := query.Get("tasks")
		taskCount, err = strconv.Atoi(text)
		if err != nil || taskCount < 1 || taskCount > limit {
			return "", 0, fmt.Errorf("tasks must be an integer from 1 to %d, not %q", limit, text)
		}
	}
	return cmp.Or(query.Get("user"), "guest"), taskCount, nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Print("writing a response: ", err)
	}
}
