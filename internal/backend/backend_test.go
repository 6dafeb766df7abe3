package backend

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
)

// An eventLog records the library pools that are opened and closed.
type eventLog struct {
	mu     sync.Mutex
	events []string
}

func (log *eventLog) recordEvent(event string, size int) {
	log.mu.Lock()
	defer log.mu.Unlock()
	log.events = append(log.events, fmt.Sprint(event, size))
}

func (log *eventLog) openPool(size int) (adapter.Pool, error) {
	log.recordEvent("open ", size)
	return adapter.Own(func(fn func()) error { go fn(); return nil }, func() { log.recordEvent("close ", size) }), nil
}

func (log *eventLog) assertEvents(t *testing.T, expected ...string) {
	t.Helper()
	synctest.Wait()
	if !slices.Equal(log.events, expected) {
		t.Errorf("got %q, expected %q", log.events, expected)
	}
	log.events = nil
}

func openBackend(t *testing.T, open adapter.Opener) *Backend {
	s, err := Open(Options{Opener: open, Guard: func(v any, _ []byte) error { return fmt.Errorf("%v", v) }, Report: func(err error) { t.Error(err) }}, 2)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestReplacedLibraryAfterLastWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		s, release := openBackend(t, log.openPool), make(chan struct{})
		err := s.Submit(func() { <-release }, func(bool) {})
		log.assertEvents(t, "open 2")
		if err := errors.Join(err, s.Grow(3), s.Grow(4)); err != nil {
			t.Fatal(err)
		}
		log.assertEvents(t, "open 4")
		close(release)
		log.assertEvents(t, "close 2")
		s.Close()
		log.assertEvents(t, "close 4")
		if err := s.Grow(9); !errors.Is(err, adapter.ErrClosed) {
			t.Errorf("Grow after Close: got %v, expected ErrClosed", err)
		}
	})
}

func TestAbandonedPoolCountAfterGoexit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		s, abandoned := openBackend(t, log.openPool), make(chan bool)
		for _, expected := range []bool{true, false} {
			if err := s.Submit(runtime.Goexit, func(isAbandoned bool) { abandoned <- isAbandoned }); err != nil || <-abandoned != expected {
				t.Fatalf("got %v, expected isAbandoned to be %t", err, expected)
			}
			synctest.Wait()
		}
		s.Close()
		log.assertEvents(t, "open 2", "close 2", "open 2", "close 2")
	})
}

type slowShared struct {
	delay    time.Duration
	detached int
}

func (s *slowShared) Submit(func()) error       { time.Sleep(s.delay); return adapter.ErrClosed }
func (*slowShared) Close(context.Context) error { panic("a borrowed pool was closed") }
func (*slowShared) Cap() int                    { return 2 }
func (*slowShared) Closed() bool                { return false }
func (s *slowShared) Detach()                   { s.detached++ }

func TestCloseWithCallIntoBorrowedLibrary(t *testing.T) {
	for delay, expected := range map[time.Duration]time.Duration{time.Millisecond: time.Millisecond, time.Hour: detachTimeout} {
		synctest.Test(t, func(t *testing.T) {
			shared := &slowShared{delay: delay}
			s := openBackend(t, func(int) (adapter.Pool, error) { return shared, nil })
			go func() { _ = s.Submit(nil, nil) }()
			synctest.Wait()
			start := time.Now()
			s.Close()
			_, _, wasPolled := s.Poll()
			if err := s.Submit(nil, nil); time.Since(start) != expected || shared.detached != 1 || wasPolled || err == nil {
				t.Errorf("Close took %v and detached %d times, expected %v, once, and no call after it", time.Since(start), shared.detached, expected)
			}
			time.Sleep(delay)
		})
	}
}
