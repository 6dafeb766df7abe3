// Package ants runs ctxpool's threads on github.com/panjf2000/ants/v2.
// Importing it registers the library as "ants".
package ants

import (
	"errors"

	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

func init() { adapter.Register("ants", New) }

// New opens an ants pool of size workers. It is an [adapter.Opener].
func New(size int) (adapter.Pool, error) {
	if err := adapter.CheckSize(size); err != nil {
		return nil, err
	}
	// A submitter that blocks inside ants can miss its wake-up when a worker
	// expires, so the pool is non-blocking and submitters wait in Limit.
	p, err := ants.NewPool(size, ants.WithNonblocking(true))
	if err != nil {
		return nil, err
	}
	return adapter.Own(adapter.Limit(size, submission.RetryWhileFull(newSubmitFunc(p))), p.Release), nil
}

// Borrow shares p, blocking or not, with its other users, and never closes it.
func Borrow(p *ants.Pool) adapter.Opener {
	if p == nil {
		return adapter.Refuse(errors.New("ctxpool: nil ants pool"))
	}
	getCapacity := func() int { return max(p.Cap(), 0) } // -1 is no limit
	return adapter.Borrow(newSubmitFunc(p), getCapacity, p.IsClosed)
}

func newSubmitFunc(p *ants.Pool) adapter.SubmitFunc {
	return func(fn func()) error { return translateError(p.Submit(fn)) }
}

func translateError(err error) error {
	switch {
	case errors.Is(err, ants.ErrPoolOverload):
		return adapter.ErrFull
	case errors.Is(err, ants.ErrPoolClosed):
		return adapter.ErrClosed
	}
	return err
}
