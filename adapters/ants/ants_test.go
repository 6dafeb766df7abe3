package ants_test

import (
	"testing"
	"testing/synctest"

	lib "github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, ants.New) }

func TestSynctest(t *testing.T) { conformance.RunSynctest(t, ants.New) }

func TestRegistered(t *testing.T) {
	if _, err := adapter.Lookup("ants"); err != nil {
		t.Error(err)
	}
}

func TestBorrowNilPool(t *testing.T) {
	if _, err := ants.Borrow(nil)(1); err == nil {
		t.Error("got no error for a nil pool")
	}
	if _, err := ants.BorrowMulti(nil)(1); err == nil {
		t.Error("got no error for a nil MultiPool")
	}
}

func TestShared(t *testing.T) {
	for name, nonblocking := range map[string]bool{"blocking": false, "non-blocking": true} {
		t.Run(name, func(t *testing.T) {
			conformance.RunShared(t, func(size int) (conformance.Library, error) {
				p, err := lib.NewPool(size, lib.WithNonblocking(nonblocking))
				if err != nil {
					return conformance.Library{}, err
				}
				return conformance.Library{Borrow: ants.Borrow(p), Submit: p.Submit, Stop: p.Release, Resize: p.Tune}, nil
			})
		})
	}
}

func TestBorrowUnlimitedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, err := lib.NewPool(0)
		borrowtest.RequireNoError(t, err)
		t.Cleanup(p.Release)
		borrowtest.StartBlockingTasks(t, borrowtest.OpenPool(t, ants.Borrow(p)), 500)
	})
}
