package pond_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/alitto/pond"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/pond"
	"github.com/ctxpool/ctxpool/conformance"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func TestConformance(t *testing.T) { conformance.Run(t, pond.New) }

func TestSynctest(t *testing.T) { conformance.RunSynctest(t, pond.New) }

func TestRegistered(t *testing.T) {
	if _, err := adapter.Lookup("pond"); err != nil {
		t.Error(err)
	}
}

func TestBorrowNilPool(t *testing.T) {
	if _, err := pond.Borrow(nil)(1); err == nil {
		t.Error("got no error for a nil pool")
	}
}

func TestShared(t *testing.T) {
	for name, queue := range map[string]int{"no queue": 0, "queue": 16} {
		t.Run(name, func(t *testing.T) {
			conformance.RunShared(t, func(size int) (conformance.Library, error) {
				p := lib.New(size, queue)
				submit := func(fn func()) error {
					p.Submit(fn)
					return nil
				}
				return conformance.Library{Borrow: pond.Borrow(p), Submit: submit, Stop: func() { <-p.Stop().Done() }}, nil
			})
		})
	}
}

// pond does not report a pool whose context has ended as stopped, and continues
// accepting functions that nothing will run.
func TestBorrowAfterContextCancellation(t *testing.T) {
	for name, c := range map[string]struct {
		queue int
		used  bool
	}{"no queue": {0, true}, "queue": {16, true}, "no queue, never used": {0, false}, "queue, never used": {16, false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				libCtx, stop := context.WithCancel(t.Context())
				defer stop()
				p := lib.New(1, c.queue, lib.Context(libCtx))
				defer p.Stop()
				pool, err := factory.New(ctx).NewPool(ctx, pond.Borrow(p), factory.Config{})
				if err != nil {
					t.Fatal(err)
				}
				run := func() error {
					_, err := contextexec.New(pool).Map(ctx, []int{1}, func(_ context.Context, n int) (int, error) { return n, nil })
					synctest.Sleep(time.Second) // for the thread to release its worker
					return err
				}
				if c.used {
					if err := run(); err != nil {
						t.Fatal(err)
					}
				}
				stop()
				synctest.Wait()
				// A worker that pond starts afterwards still runs its first function.
				err = run()
				if err == nil && !c.used {
					err = run()
				}
				if !errors.Is(err, factory.ErrClosed) {
					t.Errorf("a task after the cancellation: got %v, expected ErrClosed", err)
				}
				if err := pool.Shutdown(ctx); err != nil {
					t.Errorf("Shutdown: %v", err)
				}
			})
		})
	}
}
