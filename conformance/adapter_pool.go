package conformance

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An adapterPool is the adapter without the core. It records each call of Submit.
type adapterPool struct {
	adapter.Pool
	fx                 *pooltest.Fixture
	accepted, finished atomic.Int64
	mu                 sync.Mutex
	submissions        []*submission
}

type submission struct {
	err  error
	runs atomic.Int64
}

func openAdapterPool(fx *pooltest.Fixture, size int) *adapterPool {
	p, err := fx.NewOpener(size)(size)
	fx.RequireNoError(err, fmt.Sprintf("opening a pool of size %d", size))
	return &adapterPool{Pool: p, fx: fx}
}

// submitOnce calls Submit once.
func (p *adapterPool) submitOnce(fn func()) error {
	o := new(submission)
	o.err = p.Submit(func() {
		defer p.finished.Add(1)
		o.runs.Add(1)
		fn()
	})
	if o.err == nil {
		p.accepted.Add(1)
		p.fx.Progress.Add(1)
	} else if !errors.Is(o.err, adapter.ErrFull) && !errors.Is(o.err, adapter.ErrClosed) {
		p.fx.Errorf("Submit: got %q, expected nil, ErrFull or ErrClosed", o.err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.submissions = append(p.submissions, o)
	return o.err
}

// submitWithRetry calls Submit until it no longer returns ErrFull.
func (p *adapterPool) submitWithRetry(fn func()) {
	err := p.submitOnce(fn)
	for try := 0; errors.Is(err, adapter.ErrFull) && p.fx.Context.Err() == nil; try++ {
		runtime.Gosched()
		time.Sleep(time.Duration(min(try, 1000)) * time.Microsecond)
		err = p.submitOnce(fn)
	}
	p.fx.RequireNoError(err, "Submit")
}

// occupyWorkers returns once n more functions are running, held by the latch.
func (p *adapterPool) occupyWorkers(n int) *pooltest.Latch {
	latch := p.fx.NewLatch()
	wait := p.fx.StartConcurrently(1, "Submit to a pool with a free worker", func(int) {
		for range n {
			p.submitWithRetry(latch.Block)
		}
	})
	latch.WaitForArrivals(n)
	wait()
	return latch
}

// waitForLateStarts gives a faulty library more time than WaitForQuiescence does to
// start a function.
func (p *adapterPool) waitForLateStarts() {
	for range 5 {
		p.fx.WaitForQuiescence()
	}
}

func (p *adapterPool) waitUntilDrained() {
	p.fx.WaitUntil("every accepted function to run", func() bool { return p.finished.Load() >= p.accepted.Load() })
}

func (p *adapterPool) startClose() *pooltest.AsyncCall {
	return p.fx.StartCall("Close", func() error { return p.Close(context.Background()) })
}

func (p *adapterPool) drainAndClose() {
	p.waitUntilDrained()
	p.startClose().AssertReturns(nil)
	p.assertRunCounts()
}

func (p *adapterPool) assertRunCounts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range p.submissions {
		if runs := o.runs.Load(); o.err == nil && runs != 1 {
			p.fx.Errorf("an accepted function ran %d times, expected exactly once", runs)
		} else if o.err != nil && runs != 0 {
			p.fx.Errorf("a function refused with %q ran, expected it never to", o.err)
		}
	}
}
