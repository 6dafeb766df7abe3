// Package adapter is the small interface through which ctxpool uses a pool
// library, the registry that maps a spec's library name to it, and a default
// on plain goroutines.
//
// A library supplies, caps and recycles workers. ctxpool submits one long
// function per thread, not one per task, and never lets it panic. Most
// adapters are a call to [Own] and a call to [Borrow]; package conformance
// checks them.
package adapter

import (
	"context"
	"errors"
	"fmt"
)

var (
	// ErrFull means that a pool has no free capacity now. Trying later may work.
	ErrFull = errors.New("ctxpool: pool is full")
	// ErrClosed means that a pool accepts no more work.
	ErrClosed = errors.New("ctxpool: pool is closed")
)

// Pool is a library's pool of a fixed size. That many functions that wait for
// each other all run, no more than that many run at once, and none runs on
// the goroutine that submitted it. Its methods may be called concurrently.
type Pool interface {
	// Submit passes fn to a worker, and may block. If it returns nil, fn runs
	// exactly once. If it returns an error, fn never runs. The error is
	// [ErrFull] or [ErrClosed]; ctxpool treats any other as a thread that failed
	// to start. Submit does not panic, even during or after Close.
	Submit(fn func()) error

	// Close rejects further functions, waits for the accepted ones and ends
	// the pool's goroutines. It returns ctx's error if ctx ends first.
	Close(ctx context.Context) error
}

// Shared is a library pool that belongs to the application. ctxpool releases
// its workers promptly, and never calls its Close. It may have as many calls
// of Submit in progress as it may have threads.
//
// A Shared may also have the method Detach, which [Link] describes. ctxpool
// calls it once, before the Shutdown of the pool that opened it returns.
type Shared interface {
	Pool

	// Cap returns the library's limit on workers, or 0 if it has none. ctxpool
	// polls it, because the application may change it.
	Cap() int

	// Closed reports whether the application has stopped the pool, which may have
	// dropped accepted functions.
	Closed() bool
}

// Opener opens a pool of size workers. A size below 1 is an error. ctxpool
// may call it again to grow a pool, or to replace one whose worker was killed.
type Opener func(size int) (Pool, error)

// CheckSize returns the error that an [Opener] gives for a size below 1.
func CheckSize(size int) error {
	if size < 1 {
		return fmt.Errorf("ctxpool: pool size %d is below 1", size)
	}
	return nil
}
