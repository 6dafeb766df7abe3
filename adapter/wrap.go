package adapter

import (
	"context"
	"errors"
	"sync"
)

// SubmitFunc passes fn to a library, with the results of [Pool.Submit].
type SubmitFunc func(fn func()) error

// submitWithCleanup submits fn, and calls cleanup once fn has ended or been rejected.
func submitWithCleanup(submit SubmitFunc, fn, cleanup func()) error {
	err := submit(func() {
		defer cleanup()
		fn()
	})
	if err != nil {
		cleanup()
	}
	return err
}

// Own makes a [Pool] of a library pool that the adapter created. It resolves
// the race between Submit and Close, which each library handles
// differently: stop is called once, after every accepted function has ended, and no
// call to submit begins after that.
func Own(submit SubmitFunc, stop func()) Pool {
	return &ownedPool{submit: submit, stop: stop, stopped: make(chan struct{})}
}

type ownedPool struct {
	submit  SubmitFunc
	stop    func()
	stopped chan struct{}

	mu              sync.Mutex
	unfinishedCount int
	closed          bool
}

func (p *ownedPool) Submit(fn func()) error {
	if fn == nil {
		return errors.New("ctxpool: nil function")
	}
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return ErrClosed
	}
	p.unfinishedCount++
	p.mu.Unlock()
	return submitWithCleanup(p.submit, fn, p.finishFunction)
}

func (p *ownedPool) finishFunction() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unfinishedCount--
	p.stopIfDrainedLocked()
}

func (p *ownedPool) stopIfDrainedLocked() {
	if p.closed && p.unfinishedCount == 0 {
		go func() { // not on a worker, which stop may wait for
			defer close(p.stopped)
			p.stop()
		}()
	}
}

func (p *ownedPool) Close(ctx context.Context) error {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		p.stopIfDrainedLocked()
	}
	p.mu.Unlock()
	select {
	case <-p.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
