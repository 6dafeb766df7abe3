package pondv2_test

import (
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/adapters/pondv2"
	"github.com/ctxpool/ctxpool/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, pondv2.New) }

func TestSynctest(t *testing.T) { conformance.RunSynctest(t, pondv2.New) }

func TestRegistered(t *testing.T) {
	if _, err := adapter.Lookup("pondv2"); err != nil {
		t.Error(err)
	}
}

func TestBorrowNilPool(t *testing.T) {
	if _, err := pondv2.Borrow(nil)(1); err == nil {
		t.Error("got no error for a nil pool")
	}
}

func TestShared(t *testing.T) {
	for name, opts := range map[string][]lib.Option{
		"queue":        nil,
		"no queue":     {lib.WithQueueSize(0)},
		"non-blocking": {lib.WithQueueSize(0), lib.WithNonBlocking(true)},
	} {
		t.Run(name, func(t *testing.T) {
			conformance.RunShared(t, func(size int) (conformance.Library, error) {
				p := lib.NewPool(size, opts...)
				return conformance.Library{Borrow: pondv2.Borrow(p), Submit: p.Go, Stop: p.StopAndWait, Resize: p.Resize}, nil
			})
		})
	}
}

func TestBorrowUnlimitedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, pondv2.Borrow(lib.NewPool(0))), 500)
	})
}

// pond's Resize does not wake the calls that are blocked in Go.
func TestResizeWithBlockedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := lib.NewPool(1, lib.WithQueueSize(0))
		borrowtest.RequireNoError(t, p.Go(func() { <-t.Context().Done() }))
		time.AfterFunc(time.Second, func() { p.Resize(2) })
		if elapsed := borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, pondv2.Borrow(p)), 1); elapsed > 2*time.Second {
			t.Errorf("the task started after %v, expected soon after the Resize at 1s", elapsed)
		}
	})
}
