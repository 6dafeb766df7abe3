// Package backend gets workers from a pool library. It owns the library's pools: it
// opens them, replaces one that is too small or whose worker was killed, and closes them.
// It does not decide when a worker is needed.
package backend

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// detachTimeout is how long Close waits for a borrowed library to return from a call. One that
// has not returned by then has the call, and is blocking it.
const detachTimeout = 100 * time.Millisecond

// ErrStopped means that a borrowed library pool has been stopped.
var ErrStopped = fmt.Errorf("%w: the borrowed pool has been stopped", adapter.ErrClosed)

// Options say how a Backend treats its workers.
type Options struct {
	Opener       adapter.Opener
	LockOSThread bool
	Guard        usercode.Guard
	Report       func(error) // receives the error of a library pool that failed to close
}

// A Backend is safe for concurrent use. It holds no lock while it calls the library.
type Backend struct {
	Options
	shared  adapter.Shared // nil unless the library pool is borrowed
	opening chan struct{}  // holds a token while a library pool is being opened
	pending sync.WaitGroup // the owned pools to be closed, or the calls into a borrowed one

	mu         sync.Mutex
	current    *library // nil if Goexit killed a worker and it has yet to be replaced
	size       int
	isIsolated bool // work runs on goroutines of its own, where Goexit kills no worker
	isClosed   bool
}

// A library is one pool that the Opener returned.
type library struct {
	adapter.Pool
	workerCount int  // that are running our functions
	isAbandoned bool // Goexit killed a worker, so its Close may never return
	isClosing   bool
}

// Open opens a library pool of size workers.
func Open(o Options, size int) (*Backend, error) {
	b := &Backend{Options: o, opening: make(chan struct{}, 1), size: size}
	pool, err := b.open(size)
	if err != nil {
		return nil, err
	}
	b.current = &library{Pool: pool}
	b.shared, _ = pool.(adapter.Shared)
	if b.shared == nil {
		b.pending.Add(1)
	}
	b.isIsolated = o.LockOSThread || b.shared != nil
	return b, nil
}

func (b *Backend) open(size int) (pool adapter.Pool, err error) {
	o := usercode.Outcome{Guard: b.Guard}
	usercode.RunOnNewGoroutine(false, func() {
		o.CallAndRecover(func() (err error) {
			if pool, err = b.Opener(size); err == nil && pool == nil {
				err = errors.New("the opener returned a nil pool")
			}
			return err
		})
	})
	if o.Err != nil {
		return nil, fmt.Errorf("ctxpool: opening the library's pool: %w", o.Err)
	}
	return pool, nil
}

// IsBorrowed reports whether the library pool belongs to someone else.
func (b *Backend) IsBorrowed() bool { return b.shared != nil }

// Poll returns a borrowed library's cap, which is 0 if it has none, and whether it
// has been stopped. ok is false if the library is not borrowed, or panicked.
func (b *Backend) Poll() (limit int, isStopped, ok bool) {
	if b.shared == nil || !b.beginCall() {
		return 0, false, false
	}
	defer b.pending.Done()
	err := b.Guard.CallAndRecover(func() error {
		limit, isStopped = b.shared.Cap(), b.shared.Closed()
		return nil
	})
	return limit, isStopped, err == nil
}

// beginCall counts the caller in pending, unless Close has been called.
func (b *Backend) beginCall() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isClosed {
		b.pending.Add(1)
	}
	return !b.isClosed
}

// Grow makes sure that an owned library has at least n workers. A larger pool is at
// least twice the size, so that growing by steps opens few.
func (b *Backend) Grow(n int) error {
	_, err := b.ensureLibrary(n)
	return err
}

// ensureLibrary returns the current library pool, which it opens first if there is none
// of at least n workers.
func (b *Backend) ensureLibrary(n int) (*library, error) {
	if l, _ := b.findLibrary(n); l != nil {
		return l, nil
	}
	b.opening <- struct{}{}
	defer func() { <-b.opening }()
	l, size := b.findLibrary(n)
	if l != nil {
		return l, nil
	}
	if !b.beginCall() {
		return nil, adapter.ErrClosed
	}
	pool, err := b.open(size)
	if err != nil {
		b.pending.Done()
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l, b.size = &library{Pool: pool}, size
	b.replaceLocked(l)
	if b.isClosed {
		b.replaceLocked(nil)
		return nil, adapter.ErrClosed
	}
	return l, nil
}

// findLibrary returns the current library pool if it will do, or else the size to open.
func (b *Backend) findLibrary(n int) (l *library, size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > b.size && b.shared == nil {
		return nil, max(n, 2*b.size)
	}
	return b.current, b.size
}

// Submit asks the library for a worker to run work on, and may block. If it returns an
// error, work never runs. Afterwards the worker calls done, whose argument says
// whether work's Goexit cost the library that worker. If so, the workers that were
// asked of it before may never come.
func (b *Backend) Submit(work func(), done func(isAbandoned bool)) error {
	pprof.SetGoroutineLabels(context.Background()) // a new worker would inherit some submitter's
	l, err := b.ensureLibrary(0)
	if err != nil {
		return err
	}
	if b.shared != nil {
		if !b.beginCall() {
			return adapter.ErrClosed
		}
		defer b.pending.Done()
	}
	for range 3 { // a worker is often still returning from the previous thread
		if err = l.Submit(func() { b.runOnWorker(l, work, done) }); !errors.Is(err, adapter.ErrFull) {
			break
		}
		runtime.Gosched()
	}
	if errors.Is(err, adapter.ErrClosed) && b.shared == nil {
		if now, _ := b.findLibrary(0); now != l {
			return b.Submit(work, done) // it was replaced meanwhile
		}
	}
	return err
}

// runOnWorker is what a library's worker runs.
func (b *Backend) runOnWorker(l *library, work func(), done func(bool)) {
	b.mu.Lock()
	l.workerCount++
	isIsolated := b.isIsolated || l.isClosing // a Close that is waited for must not lose a worker
	b.mu.Unlock()

	hasCalledGoexit := true
	defer func() {
		pprof.SetGoroutineLabels(context.Background())
		b.releaseWorker(l, hasCalledGoexit)
		done(hasCalledGoexit)
	}()
	if isIsolated {
		usercode.RunOnNewGoroutine(b.LockOSThread, work)
	} else {
		work()
	}
	hasCalledGoexit = false
}

func (b *Backend) releaseWorker(l *library, hasCalledGoexit bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.workerCount--
	if hasCalledGoexit && !l.isAbandoned {
		b.isIsolated, l.isAbandoned = true, true
		b.pending.Done()
		if l == b.current {
			b.current = nil
		}
	}
	b.closeIfUnusedLocked(l)
}

func (b *Backend) replaceLocked(l *library) {
	old := b.current
	b.current = l
	if old != nil {
		b.closeIfUnusedLocked(old)
	}
}

func (b *Backend) closeIfUnusedLocked(l *library) {
	if l != b.current && l.workerCount == 0 && !l.isClosing {
		l.isClosing = true
		go b.closeLibrary(l, l.isAbandoned)
	}
}

func (b *Backend) closeLibrary(l *library, isAbandoned bool) {
	pprof.SetGoroutineLabels(context.Background())
	if isAbandoned {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = b.Guard.CallAndRecover(func() error { return l.Close(ctx) }) // to free what it can
		return
	}
	defer b.pending.Done()
	if err := b.Guard.CallAndRecover(func() error { return l.Close(context.Background()) }); err != nil {
		b.Report(fmt.Errorf("ctxpool: closing the library's pool: %w", err))
	}
}

// Close closes the owned library pools and waits for them. For a borrowed one it
// waits for the calls in progress. No call to the library begins after it returns.
func (b *Backend) Close() {
	b.mu.Lock()
	b.isClosed = true
	if b.shared == nil {
		b.replaceLocked(nil)
	}
	b.mu.Unlock()
	if b.shared == nil {
		b.pending.Wait()
		return
	}
	if view, ok := b.shared.(interface{ Detach() }); ok {
		_ = b.Guard.CallAndRecover(func() error {
			view.Detach()
			return nil
		})
	}
	returned := make(chan struct{})
	go func() {
		b.pending.Wait()
		close(returned)
	}()
	select {
	case <-returned:
	case <-time.After(detachTimeout):
	}
}
