// Package submission holds the submission logic that several adapters share.
package submission

import "sync"

// A Request is a function that either starts once or is cancelled. No library
// can remove a function from its queue, so an adapter submits Run instead of
// the function, and may then submit it again or cancel it.
type Request struct {
	fn   func()
	once sync.Once
	done chan struct{}
	err  error
}

// NewRequest returns a pending Request for fn.
func NewRequest(fn func()) *Request {
	return &Request{fn: fn, done: make(chan struct{})}
}

// Run calls the function if r is pending, and reports whether it did.
func (r *Request) Run() bool {
	if !r.resolve(nil) {
		return false
	}
	r.fn()
	return true
}

// Cancel makes err the result of r if r is pending, and reports whether it did.
func (r *Request) Cancel(err error) bool { return r.resolve(err) }

// Done returns a channel that is closed when r has started or been cancelled.
func (r *Request) Done() <-chan struct{} { return r.done }

// IsPending reports whether r has neither started nor been cancelled.
func (r *Request) IsPending() bool {
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Wait waits for Done. It returns nil if r started, or else the error given to Cancel.
func (r *Request) Wait() error {
	<-r.done
	return r.err
}

func (r *Request) resolve(err error) (wasPending bool) {
	r.once.Do(func() {
		r.err, wasPending = err, true
		close(r.done)
	})
	return wasPending
}
