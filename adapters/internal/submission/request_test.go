package submission_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

func TestRequestWithConcurrentRuns(t *testing.T) {
	var runCount atomic.Int64
	request := submission.NewRequest(func() { runCount.Add(1) })
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() { request.Run() })
	}
	workers.Wait()
	if request.Cancel(adapter.ErrClosed) {
		t.Error("Cancel after Run returned true")
	}
	if err := request.Wait(); err != nil || runCount.Load() != 1 {
		t.Errorf("got %v after %d runs, expected nil after 1", err, runCount.Load())
	}
}

func TestRequestRunAfterCancel(t *testing.T) {
	request := submission.NewRequest(func() { t.Error("a cancelled request ran") })
	if !request.Cancel(adapter.ErrClosed) {
		t.Error("Cancel of a pending request returned false")
	}
	if request.Run() {
		t.Error("Run after Cancel returned true")
	}
	if err := request.Wait(); !errors.Is(err, adapter.ErrClosed) {
		t.Errorf("got %v, expected ErrClosed", err)
	}
}
