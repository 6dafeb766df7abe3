package pooltest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/adapter"
)

// A Spy records what the core does with the library under test.
type Spy struct {
	SubmitsStarted  atomic.Int64 // calls of Submit
	SubmitsReturned atomic.Int64 // those that have returned
	ActiveWorkers   atomic.Int64 // functions running now
	ReleasedWorkers atomic.Int64 // functions that gave their worker back
	KilledWorkers   atomic.Int64 // functions that ended in Goexit
	DetachCalls     atomic.Int64 // calls of Detach
	submitDisabled  atomic.Bool  // Submit no longer reaches the library

	// Set before a pool is opened.
	BeforeSubmit  func() error // an error is Submit's
	AfterFunction func()       // runs on the worker

	mu    sync.Mutex
	pools []*SpiedPool
}

// SpiedPool is an adapter's pool whose calls a Spy records.
type SpiedPool struct {
	adapter.Pool
	spy            *Spy
	Size           int
	Closed, killed atomic.Bool
}

// spiedSharedPool gives a spied pool the methods that make it an adapter.Shared.
type spiedSharedPool struct {
	adapter.Shared
	spiedPool *SpiedPool
}

func (p spiedSharedPool) Submit(fn func()) error { return p.spiedPool.Submit(fn) }

func (p spiedSharedPool) Detach() {
	p.spiedPool.spy.DetachCalls.Add(1)
	if d, ok := p.Shared.(interface{ Detach() }); ok {
		d.Detach()
	}
}

// WrapOpener returns an opener whose pools s records.
func (s *Spy) WrapOpener(open adapter.Opener) adapter.Opener {
	return func(size int) (adapter.Pool, error) {
		pool, err := open(size)
		if err != nil {
			return nil, err
		}
		p := &SpiedPool{Pool: pool, spy: s, Size: size}
		if shared, ok := pool.(adapter.Shared); ok {
			return spiedSharedPool{shared, p}, nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pools = append(s.pools, p)
		return p, nil
	}
}

// OwnedPools returns the pools that the core owns, oldest first.
func (s *Spy) OwnedPools() []*SpiedPool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pools)
}

// UnclosedPoolCount counts those that it has yet to close and has not abandoned.
func (s *Spy) UnclosedPoolCount() int {
	return len(slices.DeleteFunc(s.OwnedPools(), func(p *SpiedPool) bool { return p.Closed.Load() || p.killed.Load() }))
}

// Submit counts the call, and how fn ends.
func (p *SpiedPool) Submit(fn func()) error {
	s := p.spy
	s.SubmitsStarted.Add(1)
	defer s.SubmitsReturned.Add(1)
	if s.submitDisabled.Load() {
		return adapter.ErrClosed
	}
	if s.BeforeSubmit != nil {
		if err := s.BeforeSubmit(); err != nil {
			return err
		}
	}
	return p.Pool.Submit(func() {
		s.ActiveWorkers.Add(1)
		alive := false
		defer func() {
			if alive {
				s.ReleasedWorkers.Add(1)
			} else {
				p.killed.Store(true)
				s.KilledWorkers.Add(1)
			}
			s.ActiveWorkers.Add(-1)
		}()
		fn()
		alive = true
		if s.AfterFunction != nil {
			s.AfterFunction()
		}
	})
}

// Close closes the adapter's pool, and then sets p.Closed.
func (p *SpiedPool) Close(ctx context.Context) error {
	defer p.Closed.Store(true)
	return p.Pool.Close(ctx)
}
