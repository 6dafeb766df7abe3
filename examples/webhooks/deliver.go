package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	idHeader    = "Webhook-Id" // the same in every attempt, so that a receiver can drop duplicates
	maxAttempts = 4
)

// client follows no redirect, which would let a receiver choose another target.
var client = &http.Client{
	Timeout:       5 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type event struct {
	id, url, contentType string
	body                 []byte
}

// deliver retries inside the task, so that the endpoint's later events wait
// until this one has been delivered or has failed its last attempt.
func (e event) deliver(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		isRetryable, err := e.post(ctx)
		if !isRetryable || attempt == maxAttempts {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond << attempt):
		case <-ctx.Done():
			return errors.Join(err, context.Cause(ctx))
		}
	}
}

// post makes one attempt, and reports whether a retry could succeed.
func (e event) post(ctx context.Context) (isRetryable bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(e.body))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", cmp.Or(e.contentType, "application/octet-stream"))
	request.Header.Set(idHeader, e.id)
	response, err := client.Do(request)
	if err != nil {
		return true, err
	}
	// Only the status matters. A short reply is read so that its connection is kept.
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	_ = response.Body.Close()

	status := response.StatusCode
	if status/100 == 2 {
		return false, nil
	}
	isRetryable = status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	return isRetryable, fmt.Errorf("the endpoint answered %d", status)
}
