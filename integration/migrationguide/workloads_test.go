package migrationguide

// Workloads that several libraries' rows share.

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// submitBurst submits more functions than any default would let run or wait, each of
// a second, and records how many have ended just after that second.
func (s *scenario) submitBurst(submit func(func()) error) { s.submitBurstThen(submit, func() {}) }

// submitBurstThen is submitBurst, and calls next right after the last submission.
func (s *scenario) submitBurstThen(submit func(func()) error, next func()) {
	var ended atomic.Int64
	for range 1100 {
		s.requireNoError(submit(func() {
			time.Sleep(time.Second)
			ended.Add(1)
		}))
	}
	next()
	s.record("submitted")
	s.sleep(1)
	s.record(ended.Load(), "ended")
}

func (p pool) submit(f func()) error { return submitter{p.s.ctx, p.exec}.Submit(f) }

// withPanicRecorder is the replacement of a panic handler.
func (s *scenario) withPanicRecorder() factory.Option {
	return factory.WithErrorHandler(func(_ context.Context, err error) {
		if p, ok := errors.AsType[*factory.PanicError](err); ok {
			s.record("handled", p.Value)
		}
	})
}

func isPanicError(err error) bool {
	_, ok := errors.AsType[*factory.PanicError](err)
	return ok
}

// didPanic calls f, and reports whether it panicked.
func didPanic(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func panickingTask() { panic("failure") }

func (p pool) threadCount() int { return p.Stats().Threads }

// recordWorkerExpiry records the number of workers before and well after ten idle seconds.
func (s *scenario) recordWorkerExpiry(workers func() int) {
	for _, seconds := range []int{9, 30} {
		s.sleep(seconds)
		s.record(workers(), "workers")
	}
}

// sampleCounters submits three long functions at intervals of 1 s, and reads after each.
func (s *scenario) sampleCounters(submit func(func()) error, read func()) {
	for range 3 {
		go func() {
			if err := submit(func() { time.Sleep(10 * time.Second) }); err != nil {
				s.Error(err)
			}
		}()
		s.sleep(1)
		read()
	}
}

// withNilError converts a call that returns nothing into one that the workloads can use.
func withNilError(submit func(func())) func(func()) error {
	return func(f func()) error {
		submit(f)
		return nil
	}
}

// submitBacklog submits more functions than the default queue holds, and records when
// the last was accepted. They wait for the scenario's first second to end.
func (s *scenario) submitBacklog(submit func(func()) error) {
	latch := s.newTimeoutContext(1)
	for range 2000 {
		s.requireNoError(submit(func() { <-latch.Done() }))
	}
	s.record("submitted")
}
