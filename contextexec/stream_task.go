package contextexec

import (
	"context"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// This file is the side of a stream that the pool sees.

// nextItem returns the input after previous, or nil.
func (s *stream[In, Out]) nextItem(previous *item[In, Out]) *item[In, Out] {
	if next := previous.next.Load(); next != &s.sealed {
		return next
	}
	return nil
}

// seal ends the list, so that the reader cannot append to it.
func (s *stream[In, Out]) seal() {
	last := s.lastClaimed.Load()
	for !last.next.CompareAndSwap(nil, &s.sealed) {
		last = last.next.Load()
	}
	s.loop.wake()
}

func (s *stream[In, Out]) UnstartedCount() int {
	claimed := s.lastClaimed.Load()
	if s.nextItem(claimed) == nil {
		return 0
	}
	return int(max(s.readCount.Load()-claimed.number, 1))
}

func (s *stream[In, Out]) Claim() queue.Work {
	first := s.claimItem()
	if first == nil {
		return nil
	}
	t := &streamTask[In, Out]{stream: s, item: first}
	s.initTask(&t.Task)
	return t
}

func (s *stream[In, Out]) claimItem() *item[In, Out] {
	for {
		claimed := s.lastClaimed.Load()
		if next := s.nextItem(claimed); next == nil || s.lastClaimed.CompareAndSwap(claimed, next) {
			return next
		}
	}
}

// A streamTask runs one input, and then as many more as its batch allows.
type streamTask[In, Out any] struct {
	queue.Base
	stream *stream[In, Out]
	item   *item[In, Out]
}

func (t *streamTask[In, Out]) Function() uintptr { return t.stream.function }

func (t *streamTask[In, Out]) Run(ctx context.Context) (err error) {
	s := t.stream
	b := s.beginBatch(&t.Task)
	for ; ; b.CountInput() {
		t.item.out, err = s.fn(ctx, t.item.in)
		if err != nil || !s.canBatch || !b.MayTakeLaterInputs() || !b.mayContinue() {
			return err
		}
		next := s.claimItem()
		if next == nil {
			return nil
		}
		t.completeItem(nil)
		t.item = next
	}
}

func (t *streamTask[In, Out]) Finish(o *task.Outcome) { t.completeItem(o.Err) }

func (t *streamTask[In, Out]) completeItem(err error) {
	completed := t.item
	t.item, completed.err = nil, err // a context that is kept must not keep the items after it
	completed.isReady.Store(true)
	t.stream.wakeLoopFor(completed)
}
