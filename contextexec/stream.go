package contextexec

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/wakeup"
)

// Stream calls fn on each input, on the pool and under the values and labels of ctx, and yields
// each result or error in input order, as soon as it is ready. ctx is captured at once, but
// nothing runs until a loop ranges over the results. Each such loop ranges over the input
// sequence again. Each input is a task, as for [ContextExecutor.Map].
//
// The input sequence is read on a goroutine of its own, so it may block or be endless. It is read
// at most Max + Queue inputs ahead of the loop, or fewer under [WithQueueLimit]. If it panics, so
// does the loop.
//
// An input's error does not stop the stream. Exiting the loop does: inputs that have not begun
// are skipped, and those that have are cancelled. If ctx ends, that error is yielded last. If the
// pool closes, the inputs for which yield returned true are finished, and then factory.ErrClosed
// is yielded. When the loop is over, its tasks have returned. The loop also waits up to 100 ms for
// the input sequence to return. If that is still blocked, its next yield returns false.
func (e *ContextExecutor) Stream[In, Out any](ctx context.Context, in iter.Seq[In], fn func(context.Context, In) (Out, error)) iter.Seq2[Out, error] {
	var d callData
	err := e.readContext(ctx, fn != nil, withRoute|withCaller, &d)
	if err == nil && in == nil {
		err = errors.New("ctxpool: nil input sequence")
	}
	return func(yield func(Out, error) bool) {
		last := err
		if last == nil {
			s := &stream[In, Out]{fn: fn, client: e.client, request: d.request}
			s.init(e, &d, s, task.AddressOf(fn))
			last = s.run(in, yield)
		}
		if last != nil {
			var zero Out
			yield(zero, last)
		}
	}
}

// readerExitTimeout is how long a loop that is over waits for its input sequence to return.
const readerExitTimeout = 100 * time.Millisecond

var errLoopOver = fmt.Errorf("%w: the loop over the ctxpool stream is over", context.Canceled)

// A stream is one range over a Stream. Its items form a list. The reader appends to it, tasks
// claim from the middle, and the loop yields from the front.
type stream[In, Out any] struct {
	taskSource
	fn      func(context.Context, In) (Out, error)
	client  *client.Client
	request queue.Request
	stopped context.Context // ends when the job fails or is closed
	loop    sleeper
	reader  sleeper

	sealed     item[In, Out] // ends the list once the pool accepts no further input
	readerDone chan struct{} // closed when the input sequence has returned
	hasReadAll bool          // it came to its end
	panicValue any           // what it panicked with

	_            [64]byte
	readCount    atomic.Int64
	_            [64]byte
	lastClaimed  atomic.Pointer[item[In, Out]]
	_            [64]byte
	yieldedCount atomic.Int64
}

type item[In, Out any] struct {
	number  int64
	next    atomic.Pointer[item[In, Out]]
	in      In
	out     Out
	err     error
	isReady atomic.Bool // out and err are final
}

// A sleeper is a goroutine that others wake only if it is about to sleep. It sets isAboutToSleep,
// checks its condition once more, and then receives from wakeup.
type sleeper struct {
	isAboutToSleep atomic.Bool
	wakeup         wakeup.Signal
}

func (s *sleeper) wake() {
	if s.isAboutToSleep.Load() && s.isAboutToSleep.Swap(false) {
		s.wakeup.Send()
	}
}

// run returns the error to yield last, if any.
func (s *stream[In, Out]) run(in iter.Seq[In], yield func(Out, error) bool) (err error) {
	front := new(item[In, Out])
	s.lastClaimed.Store(front)
	s.loop.wakeup, s.reader.wakeup, s.readerDone = wakeup.NewSignal(), wakeup.NewSignal(), make(chan struct{})
	if err := s.client.OpenStream(&s.job, &s.request, &s.capture.Values, s.seal, s.reader.wake); err != nil {
		return err
	}
	var stop context.CancelCauseFunc
	s.stopped, stop = s.job.Options.Parent.Derive()
	s.client.OnEnd(&s.job.Job, stop)
	go s.readInputs(front, in)
	defer s.finish()

	for {
		if front, err = s.waitForResult(front); front == nil {
			return err
		}
		if !yield(front.out, front.err) {
			return nil
		}
		s.yieldedCount.Add(1)
		s.reader.wake()
	}
}

// readInputs appends the inputs to the list, whose last item is last.
func (s *stream[In, Out]) readInputs(last *item[In, Out], in iter.Seq[In]) {
	defer close(s.readerDone)
	defer func() { s.panicValue = recover() }()
	isAccepting := true
	in(func(input In) bool {
		next := &item[In, Out]{number: last.number + 1, in: input}
		isAccepting = isAccepting && s.stopped.Err() == nil && last.next.CompareAndSwap(nil, next)
		if !isAccepting {
			return false
		}
		last = next
		s.readCount.Store(last.number)
		isAccepting = s.submit(last) && s.waitForLoop(last)
		return isAccepting
	})
	s.hasReadAll = isAccepting
}

func (s *stream[In, Out]) submit(latest *item[In, Out]) (isAccepted bool) {
	defer s.wakeLoopFor(latest)
	if latest.number == 1 {
		return s.client.AdmitStream(&s.job, &s.request, &s.capture.Values) == nil
	}
	s.client.OfferInput(&s.job)
	return true
}

// waitForLoop returns once another input may be read. It reports false if the stream stops first.
func (s *stream[In, Out]) waitForLoop(latest *item[In, Out]) bool {
	for latest.number-s.yieldedCount.Load() >= s.job.Capacity() {
		if !s.reader.isAboutToSleep.Swap(true) {
			continue
		}
		select {
		case <-s.reader.wakeup:
		case <-s.stopped.Done():
			return false
		}
	}
	return true
}

// wakeLoopFor wakes the loop if changed is the next item to yield.
func (s *stream[In, Out]) wakeLoopFor(changed *item[In, Out]) {
	if s.loop.isAboutToSleep.Load() && s.yieldedCount.Load() == changed.number-1 {
		s.loop.wake()
	}
}

// waitForResult returns the item after front once it is ready. If there will be none, it returns
// nil and the error to yield last, if any.
func (s *stream[In, Out]) waitForResult(front *item[In, Out]) (*item[In, Out], error) {
	parent := &s.job.Options.Parent
	for {
		next := front.next.Load()
		if next == nil || next == &s.sealed {
			if task.IsClosed(s.readerDone) && front.next.Load() == next {
				return nil, s.finalError(next != nil)
			}
		} else if next.isReady.Load() && (s.stopped.Err() == nil || next.err == nil && !parent.HasEnded()) {
			return next, nil // a forced shutdown takes away no success
		}
		switch {
		case s.stopped.Err() != nil || next == &s.sealed:
			return nil, s.stopError()
		case !s.loop.isAboutToSleep.Swap(true): // and check once more
		case next != nil:
			s.sleepUntilReady(next)
		default:
			select {
			case <-s.loop.wakeup:
			case <-s.stopped.Done():
			case <-s.readerDone:
			}
		}
	}
}

// finalError returns the error to yield last when the reader has returned, and no item is left.
func (s *stream[In, Out]) finalError(isSealed bool) error {
	switch {
	case s.hasReadAll || s.panicValue != nil: // then finish panics
		return nil
	case s.stopped.Err() != nil || isSealed:
		return s.stopError()
	}
	return factory.ErrGoexit
}

func (s *stream[In, Out]) stopError() error {
	switch parent := &s.job.Options.Parent; {
	case parent.HasEnded():
		return parent.Err()
	case s.stopped.Err() != nil:
		return context.Cause(s.stopped)
	}
	return factory.ErrClosed
}

// sleepUntilReady waits for the task of next. If the loop is in a task, that is suspended meanwhile.
func (s *stream[In, Out]) sleepUntilReady(next *item[In, Out]) {
	if s.client.WaitForInput(&s.job, &next.isReady, s.loop.wakeup) {
		return
	}
	select {
	case <-s.loop.wakeup:
	case <-s.stopped.Done():
	}
}

// finish stops whatever is left, and waits for it.
func (s *stream[In, Out]) finish() {
	timeout := time.NewTimer(readerExitTimeout)
	defer timeout.Stop()
	if parent := &s.job.Options.Parent; parent.HasEnded() {
		s.job.Fail(parent.Err())
	} else {
		s.job.Fail(errLoopOver)
	}
	_ = s.client.Wait(&s.job.Job) // its error is the one above, or has been yielded
	select {
	case <-s.readerDone:
	case <-timeout.C:
	}
	if task.IsClosed(s.readerDone) && s.panicValue != nil {
		panic(s.panicValue)
	}
}
