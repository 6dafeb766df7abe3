package adapter

import (
	"context"
	"time"
)

// Borrow makes an Opener of a library pool that belongs to the user. It opens
// a [Shared] view, with capacity as its Cap and closed as its Closed. The
// view's Close waits for the functions submitted through it and does not close the
// library pool.
func Borrow(submit SubmitFunc, capacity func() int, closed func() bool) Opener {
	return BorrowLinked(func() Link { return plainLink{submit, capacity, closed} })
}

// A Link joins one ctxpool pool to a library pool that belongs to the user.
// Submit, Cap and Closed are those of [Shared].
type Link interface {
	Submit(fn func()) error
	Cap() int
	Closed() bool

	// Detach ends whatever the adapter does by itself, such as submitting a
	// function again from a timer. The application may stop the library next,
	// so the adapter must begin no submission to it once Detach has returned.
	// Detach must not wait for a worker, and accepted functions need no longer run.
	Detach()
}

// BorrowLinked is [Borrow] for an adapter that keeps state, or that calls its
// library at other times than ctxpool calls it. It calls link once for each
// view that is opened.
func BorrowLinked(link func() Link) Opener {
	return func(size int) (Pool, error) {
		if err := CheckSize(size); err != nil {
			return nil, err
		}
		l := link()
		return &view{Link: l, accepted: Own(l.Submit, func() {})}, nil
	}
}

// Refuse returns an Opener that fails with err. It lets a function that
// returns only an Opener reject its argument.
func Refuse(err error) Opener {
	return func(int) (Pool, error) { return nil, err }
}

type plainLink struct {
	submit   SubmitFunc
	capacity func() int
	closed   func() bool
}

func (l plainLink) Submit(fn func()) error { return l.submit(fn) }
func (l plainLink) Cap() int               { return l.capacity() }
func (l plainLink) Closed() bool           { return l.closed() }
func (plainLink) Detach()                  {}

// A view is a Link that counts its functions, so that it can be closed.
type view struct {
	Link
	accepted Pool
}

func (v *view) Submit(fn func()) error { return v.accepted.Submit(fn) }

// Close stops waiting once the application has stopped the library, which may
// have dropped functions. No library signals that, so Close polls.
func (v *view) Close(ctx context.Context) error {
	for {
		pollCtx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		err := v.accepted.Close(pollCtx)
		cancel()
		if err == nil || v.Closed() {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}
