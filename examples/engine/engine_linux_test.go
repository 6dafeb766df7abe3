package engine_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	_ "github.com/ctxpool/ctxpool/adapters/all"
	"github.com/ctxpool/ctxpool/examples/engine"
)

// A library opens handles that fail the test if they change threads.
type library struct {
	t       *testing.T
	opened  atomic.Int64
	closed  chan struct{}
	barrier sync.WaitGroup
}

type handle struct {
	*library
	thread int
}

func (l *library) openHandle(context.Context) (engine.Handle, error) {
	l.opened.Add(1)
	return handle{l, unix.Gettid()}, nil
}

func (h handle) checkThread() {
	if now := unix.Gettid(); now != h.thread {
		h.t.Errorf("a handle of thread %d was used on thread %d", h.thread, now)
	}
}

func (h handle) Eval(script string) (string, error) {
	if script == "barrier" {
		h.barrier.Done()
		h.barrier.Wait()
	}
	h.checkThread()
	return script, nil
}

func (h handle) Close() error {
	h.checkThread()
	h.closed <- struct{}{}
	return nil
}

func TestResizeUnderLoad(t *testing.T) {
	for _, name := range []string{"goroutine", "ants", "pond", "pondv2", "workerpool"} {
		t.Run(name, func(t *testing.T) {
			lib := &library{t: t, closed: make(chan struct{}, 100)}
			e, err := engine.Start(t.Context(), name+"?min=2&max=4&keepalive=1h", lib.openHandle)
			if err != nil {
				t.Fatal(err)
			}
			evalScript := func(script string) {
				if got, err := e.Eval(t.Context(), script); got != script || err != nil {
					t.Errorf("Eval(%q) = %q, %v", script, got, err)
				}
			}
			var load sync.WaitGroup
			var stopLoad atomic.Bool
			for range 16 {
				load.Go(func() {
					for !stopLoad.Load() {
						evalScript("load")
					}
				})
			}

			for _, step := range []struct{ size, opened, closes int }{{4, 4, 0}, {8, 8, 0}, {2, 8, 6}} {
				if err := e.Resize(step.size); err != nil {
					t.Error(err)
				}
				for range step.closes {
					<-lib.closed
				}
				var scripts sync.WaitGroup // which end only if they all run at once
				lib.barrier.Add(step.size)
				for range step.size {
					scripts.Go(func() { evalScript("barrier") })
				}
				scripts.Wait()
				if got := int(lib.opened.Load()); got != step.opened {
					t.Errorf("at size %d: %d handles opened, expected %d", step.size, got, step.opened)
				}
			}

			stopLoad.Store(true)
			load.Wait()
			if err := e.Stop(t.Context()); err != nil {
				t.Fatal(err)
			}
			if opened, closed := lib.opened.Load(), 6+len(lib.closed); opened != 8 || closed != 8 {
				t.Errorf("%d handles opened and %d closed, expected 8 of each", opened, closed)
			}
		})
	}
}
