package migrationguide

import (
	"context"
	"errors"
	"time"

	"github.com/alitto/pond"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func (s *scenario) newPond(size, queue int, opts ...pond.Option) *pond.WorkerPool {
	p := pond.New(size, queue, opts...)
	s.Cleanup(func() { <-p.Stop().Done() })
	return p
}

// newBusyPond has one worker, which runs a for two seconds while b waits.
func (s *scenario) newBusyPond(opts ...pond.Option) *pond.WorkerPool {
	p := s.newPond(1, 1, opts...)
	s.submitJobs(p.Submit, "ab", 2)
	return p
}

// openBusyPool is the replacement of newBusyPond and the other busy pools.
func (s *scenario) openBusyPool(library string) pool {
	return s.openPool(library+"?max=1&queue=1").submitJobs("ab", 2)
}

// runAndWait is the replacement of a call that submits and waits.
func (p pool) runAndWait(j job) {
	p.s.requireNoError(p.exec.Run(p.s.newKeepContext(), j.task))
	p.s.record("waited")
}

var pondRows = []row{{
	call:        "pond.New(n, q), p.Submit(f)",
	library:     func(s *scenario) { s.submitJobs(s.newPond(1, 1).Submit, "abc", 1); s.record("submitted") },
	replacement: func(s *scenario) { s.openPool("pond?max=1&queue=1").submitJobs("abc", 1); s.record("submitted") },
	expected:    "1s a, 1s submitted, 2s b, 3s c",
}, {
	call: "MinWorkers(m), IdleTimeout(d)",
	library: func(s *scenario) {
		p := s.newPond(3, 0, pond.MinWorkers(1), pond.IdleTimeout(10*time.Second))
		s.record(p.RunningWorkers(), "workers")
		s.submitJobs(p.Submit, "abc", 1)
		s.recordWorkerExpiry(p.RunningWorkers)
	},
	replacement: func(s *scenario) {
		p := s.openPool("pond?max=3&min=1&keepalive=10s")
		s.record(p.threadCount(), "workers")
		s.recordWorkerExpiry(p.submitJobs("abc", 1).threadCount)
	},
	expected: "0s 1 workers, 1s a, 1s b, 1s c, 9s 3 workers, 39s 1 workers",
}, {
	call: "PanicHandler(h)",
	library: func(s *scenario) {
		s.newPond(1, 0, pond.PanicHandler(func(v any) { s.record("handled", v) })).Submit(panickingTask)
	},
	replacement: func(s *scenario) { s.requireNoError(s.openPool("pond", s.withPanicRecorder()).submit(panickingTask)) },
	expected:    "0s handled failure",
}, {
	call:    "p.TrySubmit(f)",
	library: func(s *scenario) { s.record("accepted", s.newBusyPond().TrySubmit(panickingTask)) },
	replacement: func(s *scenario) {
		s.record("accepted", s.openBusyPool("pond").exec.TryGo(s.ctx, s.newJob("c", 1).task) == nil)
	},
	expected: "0s accepted false, 2s a, 4s b",
}, {
	call:        "p.SubmitAndWait(f)",
	library:     func(s *scenario) { s.newBusyPond().SubmitAndWait(s.newJob("c", 1).run); s.record("waited") },
	replacement: func(s *scenario) { s.openBusyPool("pond").runAndWait(s.newJob("c", 1)) },
	expected:    "2s a, 4s b, 5s c, 5s waited",
}, {
	call: "p.GroupContext(ctx)",
	library: func(s *scenario) {
		s.leaksGoroutine = true // the goroutine of a Wait that returns early
		g, ctx := s.newPond(2, 4).GroupContext(s.ctx)
		for _, j := range s.newJobs("xab", 2) {
			g.Submit(j.bindContext(ctx))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) { s.openPool("pond?max=2&queue=4").runGroup(s.ctx, s.newJobs("xab", 2)) },
	expected:    "1s a cancelled, 1s waited failure, 1s x",
}, {
	call: "p.GroupContext(ctx)", // a task ignores its context
	library: func(s *scenario) {
		s.leaksGoroutine = true // the goroutine of a Wait that returns early
		g, _ := s.newPond(2, 4).GroupContext(s.ctx)
		g.Submit(s.newJob("a", 2).runWithError)
		g.Submit(s.newJob("x", 1).runWithError)
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openPool("pond?max=2").exec)
		s.requireNoError(g.Go(s.ctx, func(context.Context) error { return s.newJob("a", 2).runWithError() }))
		s.requireNoError(g.Go(s.ctx, s.newJob("x", 1).task))
		s.record("waited", g.Wait())
	},
	expected:           "1s waited failure, 1s x, 2s a",
	expectedDifference: "1s x, 2s a, 2s waited failure",
}, {
	call: "p.GroupContext(ctx)", // a task panics
	library: func(s *scenario) {
		g, ctx := s.newPond(1, 4, pond.PanicHandler(func(any) {})).GroupContext(s.ctx)
		for _, j := range s.newJobs("pa", 1) {
			g.Submit(j.bindContext(ctx))
		}
		s.record("failed", g.Wait() != nil)
	},
	replacement: func(s *scenario) {
		s.record("failed", s.openPool("pond?max=1").startGroup(s.ctx, s.newJobs("pa", 1)).Wait() != nil)
	},
	expected:           "1s p, 2s a, 2s failed false",
	expectedDifference: "1s failed true, 1s p",
}, {
	call: "p.StopAndWait(), p.Stopped()",
	library: func(s *scenario) {
		p := s.newBusyPond()
		p.StopAndWait()
		s.record("stopped", p.Stopped())
	},
	replacement: func(s *scenario) { s.openBusyPool("pond").shutDownAndRecord() },
	expected:    "2s a, 4s b, 4s stopped true",
}, {
	call: "p.StopAndWaitFor(d)",
	library: func(s *scenario) {
		s.leaksGoroutine = true // the goroutine that signals the end of the drain
		s.newBusyPond().StopAndWaitFor(time.Second)
		s.record("stopped")
	},
	replacement:        func(s *scenario) { _ = s.openBusyPool("pond").Shutdown(s.newTimeoutContext(1)); s.record("stopped") },
	expected:           "1s stopped, 2s a",
	expectedDifference: "1s a cancelled, 1s stopped",
}, {
	call: "pond.Context(ctx)", // cancelled right after the submissions to an idle pool
	library: func(s *scenario) {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		s.submitBurstThen(withNilError(s.newPond(1100, 0, pond.Context(ctx)).Submit), cancel)
	},
	replacement: func(s *scenario) {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		p := s.openPool("pond?max=1100&queue=0")
		p.closeOnCancel(ctx)
		s.submitBurstThen(p.submit, cancel)
	},
	expected: "0s submitted, 1s 1100 ended",
}, {
	call:               "pond.Context(ctx)",
	library:            func(s *scenario) { s.newBusyPond(pond.Context(s.newTimeoutContext(1))) },
	replacement:        func(s *scenario) { s.openBusyPool("pond").closeOnCancel(s.newTimeoutContext(1)) },
	expected:           "2s a",
	expectedDifference: "2s a, 4s b",
}, {
	call: "p.SubmitBefore(f, d)", // b starts in time and outlasts d, and c is too late
	library: func(s *scenario) {
		p := s.newPond(1, 2)
		s.submitJobs(func(f func()) { p.SubmitBefore(f, 3*time.Second) }, "abc", 2)
	},
	replacement: func(s *scenario) {
		p := s.openPool("pond?max=1&queue=2", factory.WithErrorHandler(func(_ context.Context, err error) {
			s.record("timed out", errors.Is(err, factory.ErrQueueTimeout))
		}))
		p.withOptions(contextexec.WithQueueTimeout(3*time.Second)).submitJobs("abc", 2)
	},
	expected:           "2s a, 4s b",
	expectedDifference: "2s a, 3s timed out true, 4s b",
}, {
	call: "p.SubmitBefore(f, d)", // from a task
	library: func(s *scenario) {
		p := s.newPond(1, 1)
		p.Submit(func() {
			p.SubmitBefore(s.newJob("b", 1).run, time.Second)
			s.newJob("a", 2).run()
		})
	},
	replacement: func(s *scenario) {
		exec := s.openPool("pond?max=1&queue=1").exec
		s.requireNoError(exec.Go(s.ctx, func(ctx context.Context) error {
			err := exec.With(contextexec.WithQueueTimeout(time.Second)).Go(context.WithoutCancel(ctx), s.newJob("b", 1).task)
			return errors.Join(err, s.newJob("a", 2).task(ctx))
		}))
	},
	expected:           "2s a",
	expectedDifference: "2s a, 3s b",
}, {
	call: "p.Group()", // the other tasks run after a panic
	library: func(s *scenario) {
		g := s.newPond(2, 4, pond.PanicHandler(func(any) {})).Group()
		s.submitJobs(g.Submit, "pab", 2)
		g.Wait()
		s.record("waited")
	},
	replacement: func(s *scenario) {
		_ = s.openPool("pond?max=2&queue=4").withContinueOnError().startGroup(s.newKeepContext(), s.newJobs("pab", 2)).Wait()
		s.record("waited")
	},
	expected: "1s p, 2s a, 3s b, 3s waited",
}, {
	call: "p.MaxWorkers(), p.RunningWorkers(), p.WaitingTasks(), p.SubmittedTasks()", // one runs, one is queued, one is blocked
	library: func(s *scenario) {
		p := s.newPond(1, 1)
		s.sampleCounters(withNilError(p.Submit), func() { s.record(p.MaxWorkers(), p.RunningWorkers(), p.WaitingTasks(), p.SubmittedTasks()) })
	},
	replacement: func(s *scenario) {
		p := s.openPool("pond?max=1&queue=1")
		s.sampleCounters(p.submit, func() {
			stats := p.Stats()
			s.record(stats.Max, stats.Threads, stats.Queued+stats.Blocked, stats.Accepted+uint64(stats.Blocked))
		})
	},
	expected: "1s 1 1 0 1, 2s 1 1 1 2, 3s 1 1 2 3",
}, {
	call: "p.SuccessfulTasks(), p.FailedTasks()",
	library: func(s *scenario) {
		p := s.newPond(1, 4, pond.PanicHandler(func(any) {}))
		s.submitJobs(p.Submit, "pab", 1)
		s.sleep(4)
		s.record(p.SuccessfulTasks(), p.FailedTasks())
	},
	replacement: func(s *scenario) {
		p := s.openPool("pond?max=1").submitJobs("pab", 1)
		s.sleep(4)
		s.record(p.Stats().Succeeded, p.Stats().Failed)
	},
	expected: "1s p, 2s a, 3s b, 4s 2 1",
}, {
	call: "<-p.Stop().Done()", // right after the submissions to an idle pool
	library: func(s *scenario) {
		p := s.newPond(1100, 0)
		s.submitBurstThen(withNilError(p.Submit), func() { <-p.Stop().Done() })
	},
	replacement: func(s *scenario) { s.openPool("pond?max=1100&queue=0").shutDownAfterBurst() },
	expected:    "1s submitted, 2s 1100 ended",
}, {
	call: "<-p.Stop().Done()",
	library: func(s *scenario) {
		p := s.newBusyPond()
		<-p.Stop().Done()
		s.record("stopped", p.Stopped())
	},
	replacement:        func(s *scenario) { s.openBusyPool("pond").shutDownAndRecord() },
	expected:           "2s a, 2s stopped true",
	expectedDifference: "2s a, 4s b, 4s stopped true",
}, {
	call: "ErrSubmitOnStoppedPool",
	library: func(s *scenario) {
		defer func() { s.record("closed", recover() == any(pond.ErrSubmitOnStoppedPool)) }()
		p := s.newPond(1, 0)
		p.StopAndWait()
		p.Submit(panickingTask)
	},
	replacement: func(s *scenario) { s.openPool("pond").submitAfterClose() },
	expected:    "0s closed true",
}}

func (p pool) shutDownAndRecord() {
	p.s.requireNoError(p.Shutdown(p.s.newKeepContext()))
	p.s.record("stopped", p.Closed())
}

// closeOnCancel is the replacement of a pool-wide context.
func (p pool) closeOnCancel(ctx context.Context) {
	context.AfterFunc(ctx, p.Close)
}

func (p pool) shutDownAfterBurst() {
	p.s.submitBurstThen(p.submit, func() { p.s.requireNoError(p.Shutdown(p.s.newKeepContext())) })
}

func (p pool) submitAfterClose() {
	p.Close()
	p.s.record("closed", errors.Is(p.submit(panickingTask), factory.ErrClosed))
}
