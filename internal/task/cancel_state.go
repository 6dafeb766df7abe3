package task

import (
	"context"
	"sync/atomic"
)

// A cancelState is the end of a task's context. It has a standard context, a bare channel, or both.
type cancelState struct {
	flags    atomic.Uint32
	standard atomic.Pointer[standardContext]
	bare     chan struct{} // replaces the standard context's channel; see doneUsagePredictor
}

// Bits of cancelState.flags.
const (
	flagReturned   = 1 << iota // the task and its restores have returned
	flagDoneCalled             // Done has been called
	flagBareClosed             // the bare channel is closed, or about to be
)

// A standardContext ends when the task's context does. Contexts that are derived from the
// task's register with it.
type standardContext struct {
	context.Context
	cancel context.CancelCauseFunc
}

// newCancelState returns a state whose standard context ends with parent.
func newCancelState(parent *Cancellation) *cancelState {
	storage := new(struct {
		state    cancelState
		standard standardContext
	})
	storage.standard.Context, storage.standard.cancel = parent.Derive()
	storage.state.standard.Store(&storage.standard)
	return &storage.state
}

// returnedState is the state of every task that returned before it needed one.
var returnedState = func() *cancelState {
	s := newCancelState(&neverCancelled)
	s.flags.Store(flagReturned)
	s.standard.Load().cancel(ErrReturned)
	return s
}()

func (s *cancelState) hasFlag(flag uint32) bool { return s != nil && s.flags.Load()&flag != 0 }

// end sets flags, cancels the standard context if there is one, and closes the bare channel.
func (s *cancelState) end(flags uint32, cause error) {
	previous := s.flags.Or(flags | flagBareClosed)
	if c := s.standard.Load(); c != nil {
		c.cancel(cause)
	}
	if s.bare != nil && previous&flagBareClosed == 0 {
		close(s.bare)
	}
}

// Interrupt cancels the task's context.
func (t *Task) Interrupt(cause error) {
	t.ensureStandardContext().cancel(cause)
	if s := t.cancel.Load(); s.bare != nil {
		s.end(0, cause)
	}
}

// endContext ends the context of a task that has returned.
func (t *Task) endContext() {
	if t.cancel.Load() != nil || !t.cancel.CompareAndSwap(nil, returnedState) {
		t.cancel.Load().end(flagReturned, ErrReturned)
	}
}

func (t *Task) hasReturned() bool { return t.cancel.Load().hasFlag(flagReturned) }

func (t *Task) ensureCancelState() *cancelState {
	if t.cancel.Load() == nil {
		if s := newCancelState(t.cancelledBy()); !t.cancel.CompareAndSwap(nil, s) {
			s.standard.Load().cancel(nil)
		}
	}
	return t.cancel.Load()
}

func (t *Task) ensureStandardContext() *standardContext {
	s := t.ensureCancelState()
	if s.standard.Load() == nil { // a task with a bare channel has no parent
		s.standard.CompareAndSwap(nil, newCancelState(&neverCancelled).standard.Load())
	}
	c := s.standard.Load()
	if s != returnedState && s.hasFlag(flagReturned) { // end may have missed it
		c.cancel(ErrReturned)
	}
	return c
}

// Done implements context.Context.
func (t *Task) Done() <-chan struct{} {
	s := t.ensureCancelState()
	if !s.hasFlag(flagDoneCalled | flagReturned) {
		s.flags.Or(flagDoneCalled)
	}
	if s.bare != nil {
		return s.bare
	}
	return s.standard.Load().Done()
}

// Err implements context.Context.
func (t *Task) Err() error {
	s := t.cancel.Load()
	switch isBare := s != nil && s.bare != nil; {
	case isBare && IsClosed(s.bare):
		return context.Canceled
	case isBare, s == nil && !t.cancelledBy().HasEnded():
		return nil
	}
	return t.ensureStandardContext().Err()
}

// A doneUsagePredictor records what a runner's detached tasks do with their contexts.
//
// A standard cancellable context costs four allocations, and a task that only selects on Done
// needs just one of them, the channel. But a context derived from a bare channel costs a
// goroutine. So a runner gives out bare channels only after several consecutive tasks have
// called Done, and never again once one has derived a context.
type doneUsagePredictor struct {
	consecutiveCount int
	hasDerived       atomic.Bool
	states           []cancelState // for the next tasks; they cost one allocation together
}

const (
	minConsecutiveCount = 8
	stateSlabSize       = 128
)

func (p *doneUsagePredictor) recordDerivedContext() {
	if !p.hasDerived.Load() {
		p.hasDerived.Store(true)
	}
}

func (p *doneUsagePredictor) prepare(t *Task) {
	if p.consecutiveCount >= minConsecutiveCount {
		p.assignBareChannel(t)
	}
}

func (p *doneUsagePredictor) assignBareChannel(t *Task) {
	if t.options.Kind != Detached || t.options.hooks != nil || p.hasDerived.Load() {
		return
	}
	if len(p.states) == 0 {
		p.states = make([]cancelState, stateSlabSize)
	}
	s := &p.states[0]
	p.states, s.bare = p.states[1:], make(chan struct{})
	t.cancel.CompareAndSwap(nil, s)
}

func (p *doneUsagePredictor) recordTask(t *Task) {
	p.consecutiveCount++
	if !t.cancel.Load().hasFlag(flagDoneCalled) {
		p.consecutiveCount = 0
	}
}
