// Package pondv2 runs ctxpool's threads on github.com/alitto/pond/v2.
// Importing it registers the library as "pondv2".
package pondv2

import (
	"context"
	"errors"

	"github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/adapter"
)

func init() { adapter.Register("pondv2", New) }

// New opens a pond pool of size workers. It is an [adapter.Opener].
func New(size int) (adapter.Pool, error) {
	if err := adapter.CheckSize(size); err != nil {
		return nil, err
	}
	// pond's Stop runs on a package-level pool, which is fatal inside a
	// testing/synctest bubble. Cancelling the pool's context is not.
	ctx, stop := context.WithCancel(context.Background())
	p := pond.NewPool(size, pond.WithContext(ctx))
	return adapter.Own(func(fn func()) error { return translateError(p.Go(fn)) }, stop), nil
}

// Borrow shares p with its other users, and never closes it. p must be a
// top-level pool, from pond.NewPool.
//
// Subpools are not supported, because a subpool silently drops a function that
// its parent rejects. pond's API does not identify a subpool, so Borrow cannot
// reject one. Instead, when a function has been dequeued by p and does not start
// within five seconds, tasks fail with an error that names the remedy: borrow
// the top-level pool, and use contextexec.WithLimit.
func Borrow(p pond.Pool) adapter.Opener {
	if p == nil {
		return adapter.Refuse(errors.New("ctxpool: nil pond pool"))
	}
	return adapter.BorrowLinked(func() adapter.Link { return newLink(p) })
}

func translateError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pond.ErrQueueFull):
		return adapter.ErrFull
	default: // ErrPoolStopped, or the error of the pool's context
		return adapter.ErrClosed
	}
}
