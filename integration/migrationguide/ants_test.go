package migrationguide

import (
	"context"
	"errors"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/factory"
)

func (s *scenario) newAnts(size int, opts ...ants.Option) *ants.Pool {
	p, err := ants.NewPool(size, opts...)
	s.requireNoError(err)
	s.Cleanup(p.Release)
	return p
}

var antsRows = []row{{
	call: "ants.NewPool(n), p.Submit(f)",
	library: func(s *scenario) {
		s.submitJobs(s.withErrorCheck(s.newAnts(2).Submit), "abc", 1)
		s.record("submitted")
	},
	replacement: func(s *scenario) {
		s.openPool("ants?max=2&queue=0&keepalive=1s").submitJobs("abc", 1)
		s.record("submitted")
	},
	expected: "1s a, 1s b, 1s submitted, 2s c",
}, {
	call: "ants.NewPool(n), p.Submit(f)", // the default expiry
	library: func(s *scenario) {
		p := s.newAnts(1)
		s.submitJobs(s.withErrorCheck(p.Submit), "a", 1)
		s.sleep(4)
		s.record(p.Running(), "workers")
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0&keepalive=1s").submitJobs("a", 1)
		s.sleep(4)
		s.record(p.threadCount(), "workers")
	},
	expected: "1s a, 4s 0 workers",
}, {
	call:        "ants.NewPool(0), ants.Submit(f)",
	library:     func(s *scenario) { s.submitBurst(s.newAnts(0).Submit) },
	replacement: func(s *scenario) { s.submitBurst(s.openPool("ants?max=1000000").submit) },
	expected:    "0s submitted, 1s 1100 ended",
}, {
	call: "ants.NewMultiPool(k, n, strategy)",
	library: func(s *scenario) {
		p, err := ants.NewMultiPool(2, 2, ants.RoundRobin)
		s.requireNoError(err)
		s.submitJobs(s.withErrorCheck(p.Submit), "abcde", 1)
		s.sleep(2)
		s.requireNoError(p.ReleaseTimeout(time.Minute))
	},
	replacement: func(s *scenario) { s.openPool("ants?max=4&queue=0").submitJobs("abcde", 1) },
	expected:    "1s a, 1s b, 1s c, 1s d, 2s e",
}, {
	call: "NewPoolWithFunc, p.Invoke(arg)",
	library: func(s *scenario) {
		p, err := ants.NewPoolWithFunc(1, func(name any) { s.newJob(name.(string), 1).run() })
		s.requireNoError(err)
		s.Cleanup(p.Release)
		s.requireNoError(errors.Join(p.Invoke("a"), p.Invoke("b")))
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0")
		for _, name := range []string{"a", "b"} {
			s.requireNoError(p.exec.Go(s.ctx, func(ctx context.Context) error { return s.newJob(name, 1).task(ctx) }))
		}
	},
	expected: "1s a, 2s b",
}, {
	call: "WithNonblocking",
	library: func(s *scenario) {
		p := s.newAnts(2, ants.WithNonblocking(true))
		for _, j := range s.newJobs("abc", 1) {
			s.record(j.name, "full", errors.Is(p.Submit(j.run), ants.ErrPoolOverload))
		}
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=2&queue=0")
		for _, j := range s.newJobs("abc", 1) {
			s.record(j.name, "full", errors.Is(p.exec.TryGo(s.ctx, j.task), factory.ErrFull))
		}
	},
	expected: "0s a full false, 0s b full false, 0s c full true, 1s a, 1s b",
}, {
	call: "WithMaxBlockingTasks(m)",
	library: func(s *scenario) {
		p := s.newAnts(1, ants.WithMaxBlockingTasks(1))
		for _, j := range s.newJobs("abc", 1) {
			go func() { s.record(j.name, "accepted", p.Submit(j.run) == nil) }()
			s.sleep(0)
		}
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=1")
		for _, j := range s.newJobs("abc", 1) {
			s.record(j.name, "accepted", p.exec.TryGo(s.ctx, j.task) == nil)
		}
	},
	expected:           "0s a accepted true, 0s c accepted false, 1s a, 1s b accepted true, 2s b",
	expectedDifference: "0s a accepted true, 0s b accepted true, 0s c accepted false, 1s a, 2s b",
}, {
	call: "WithExpiryDuration(d)",
	library: func(s *scenario) {
		p := s.newAnts(2, ants.WithExpiryDuration(10*time.Second))
		s.submitJobs(s.withErrorCheck(p.Submit), "ab", 1)
		s.recordWorkerExpiry(p.Running)
	},
	replacement: func(s *scenario) {
		s.recordWorkerExpiry(s.openPool("ants?max=2&keepalive=10s").submitJobs("ab", 1).threadCount)
	},
	expected: "1s a, 1s b, 9s 2 workers, 39s 0 workers",
}, {
	call: "WithDisablePurge",
	library: func(s *scenario) {
		p := s.newAnts(4, ants.WithDisablePurge(true))
		s.submitJobs(s.withErrorCheck(p.Submit), "ab", 1)
		s.recordWorkerExpiry(p.Running)
		p.Tune(1)
		s.record("cap", p.Cap())
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=4&keepalive=87600h").submitJobs("ab", 1)
		s.recordWorkerExpiry(p.threadCount)
		s.requireNoError(p.Resize(1))
		s.record("cap", p.Stats().Max)
	},
	expected: "1s a, 1s b, 9s 2 workers, 39s 2 workers, 39s cap 1",
}, {
	call: "WithPanicHandler(h)",
	library: func(s *scenario) {
		p := s.newAnts(1, ants.WithPanicHandler(func(v any) { s.record("handled", v) }))
		s.requireNoError(p.Submit(panickingTask))
		s.sleep(0) // in ants, a Submit that races the worker's exit can miss its wake-up
		s.submitJobs(s.withErrorCheck(p.Submit), "a", 1)
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0", s.withPanicRecorder())
		s.requireNoError(p.submit(panickingTask))
		p.submitJobs("a", 1)
	},
	expected: "0s handled failure, 1s a",
}, {
	call: "p.Tune(n)",
	library: func(s *scenario) {
		p := s.newAnts(1)
		p.Tune(2)
		s.submitJobs(s.withErrorCheck(p.Submit), "ab", 1)
		p.Tune(1)
		s.sleep(5)
		s.submitJobs(s.withErrorCheck(p.Submit), "cd", 1)
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0")
		s.requireNoError(p.Resize(2))
		s.requireNoError(p.submitJobs("ab", 1).Resize(1))
		s.sleep(5)
		p.submitJobs("cd", 1)
	},
	expected: "1s a, 1s b, 6s c, 7s d",
}, {
	call: "p.Tune(n)", // n is 0
	library: func(s *scenario) {
		p := s.newAnts(2)
		p.Tune(0)
		s.record("cap", p.Cap())
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=2")
		s.record("refused", p.Resize(0) != nil, "cap", p.Stats().Max)
	},
	expected:           "0s cap 2",
	expectedDifference: "0s refused true cap 2",
}, {
	call: "p.Cap(), p.Running(), p.Free(), p.Waiting()",
	library: func(s *scenario) {
		p := s.newAnts(2)
		s.sampleCounters(p.Submit, func() { s.record(p.Cap(), p.Running(), p.Free(), p.Waiting()) })
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=2&queue=0")
		s.sampleCounters(p.submit, func() {
			stats := p.Stats()
			s.record(stats.Max, stats.Threads, stats.Max-stats.Threads, stats.Blocked)
		})
	},
	expected: "1s 2 1 1 0, 2s 2 2 0 0, 3s 2 2 0 1",
}, {
	call: "p.Release(), p.IsClosed()",
	library: func(s *scenario) {
		p := s.newAnts(2)
		s.submitJobs(s.withErrorCheck(p.Submit), "ab", 1)
		p.Release()
		s.record("closed", p.IsClosed(), errors.Is(p.Submit(panickingTask), ants.ErrPoolClosed))
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=2&queue=0").submitJobs("ab", 1)
		p.Close()
		s.record("closed", p.Closed(), errors.Is(p.submit(panickingTask), factory.ErrClosed))
	},
	expected: "0s closed true true, 1s a, 1s b",
}, {
	call: "p.Release(), p.IsClosed()", // before the tasks have had time to start
	library: func(s *scenario) {
		p := s.newAnts(1100)
		s.submitBurstThen(p.Submit, p.Release)
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1100&queue=0")
		s.submitBurstThen(p.submit, p.Close)
	},
	expected: "0s submitted, 1s 1100 ended",
}, {
	call: "p.Release(), p.IsClosed()", // with a blocked submitter
	library: func(s *scenario) {
		p := s.newAnts(1)
		s.submitJobs(s.withErrorCheck(p.Submit), "a", 2)
		time.AfterFunc(time.Second, p.Release)
		s.record("closed", errors.Is(p.Submit(panickingTask), ants.ErrPoolClosed))
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0").submitJobs("a", 2)
		time.AfterFunc(time.Second, p.Close)
		s.record("closed", errors.Is(p.submit(panickingTask), factory.ErrClosed))
	},
	expected: "1s closed true, 2s a",
}, {
	call: "p.ReleaseTimeout(d), p.ReleaseContext(ctx)", // the workers have exited when it returns
	library: func(s *scenario) {
		p := s.newAnts(1100)
		s.submitBurstThen(p.Submit, func() {
			s.requireNoError(p.ReleaseTimeout(time.Minute))
			s.record(p.Running(), "workers")
		})
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1100&queue=0")
		s.submitBurstThen(p.submit, func() {
			s.requireNoError(p.Shutdown(s.newTimeoutContext(60)))
			s.record(p.threadCount(), "workers")
		})
	},
	expected: "1s 0 workers, 1s submitted, 2s 1100 ended",
}, {
	call: "p.ReleaseTimeout(d), p.ReleaseContext(ctx)",
	library: func(s *scenario) {
		p := s.newAnts(1)
		s.submitJobs(s.withErrorCheck(p.Submit), "a", 3)
		s.record("timed out", p.ReleaseContext(s.newTimeoutContext(1)) != nil)
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0").submitJobs("a", 3)
		s.record("timed out", p.Shutdown(s.newTimeoutContext(1)) != nil)
	},
	expected:           "1s timed out true, 3s a",
	expectedDifference: "1s a cancelled, 1s timed out true",
}, {
	call: "ErrPoolOverload, ErrPoolClosed, ErrTimeout",
	library: func(s *scenario) {
		p := s.newAnts(1, ants.WithNonblocking(true))
		s.requireNoError(p.Submit(s.newJob("a", 2).run))
		s.record("full", errors.Is(p.Submit(panickingTask), ants.ErrPoolOverload))
		s.record("timed out", errors.Is(p.ReleaseTimeout(time.Second), ants.ErrTimeout))
		s.record("closed", errors.Is(p.Submit(panickingTask), ants.ErrPoolClosed))
	},
	replacement: func(s *scenario) {
		p := s.openPool("ants?max=1&queue=0")
		s.requireNoError(p.submit(s.newJob("a", 2).run))
		s.record("full", errors.Is(p.exec.TryGo(s.ctx, s.newJob("b", 1).task), factory.ErrFull))
		s.record("timed out", errors.Is(p.Shutdown(s.newTimeoutContext(1)), context.DeadlineExceeded))
		s.record("closed", errors.Is(p.submit(panickingTask), factory.ErrClosed))
	},
	expected: "0s full true, 1s closed true, 1s timed out true, 2s a",
}}
