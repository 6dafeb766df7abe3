package migrationguide

import (
	"context"
	"errors"

	"github.com/gammazero/workerpool"
)

func (s *scenario) newWorkerpool(size int) *workerpool.WorkerPool {
	p := workerpool.New(size)
	s.Cleanup(p.Stop)
	return p
}

// newBusyWorkerpool has one worker, which runs a for two seconds while b waits.
func (s *scenario) newBusyWorkerpool() *workerpool.WorkerPool {
	p := s.newWorkerpool(1)
	s.submitJobs(p.Submit, "ab", 2)
	return p
}

// pauseUntilDone is the replacement of workerpool's Pause.
func (p pool) pauseUntilDone(ctx context.Context) {
	resume, err := p.Pause(ctx)
	p.s.requireNoError(err)
	context.AfterFunc(ctx, resume)
	p.s.record("paused")
}

var workerpoolRows = []row{{
	call:        "workerpool.New(n), p.Submit(f), p.Do(f)",
	library:     func(s *scenario) { s.newBusyWorkerpool() },
	replacement: func(s *scenario) { s.openPool("workerpool?max=1&queue=10000000").submitJobs("ab", 2) },
	expected:    "2s a, 4s b",
}, {
	call:        "workerpool.New(n), p.Submit(f), p.Do(f)",
	library:     func(s *scenario) { s.submitBacklog(withNilError(s.newWorkerpool(2).Submit)) },
	replacement: func(s *scenario) { s.submitBacklog(s.openPool("workerpool?max=2&queue=10000000").submit) },
	expected:    "0s submitted",
}, {
	call:        "p.SubmitWait(f), p.DoWait(f)",
	library:     func(s *scenario) { s.newBusyWorkerpool().SubmitWait(s.newJob("c", 1).run); s.record("waited") },
	replacement: func(s *scenario) { s.openBusyPool("workerpool").runAndWait(s.newJob("c", 1)) },
	expected:    "2s a, 4s b, 5s c, 5s waited",
}, {
	call: "p.Size(), p.WaitingQueueSize()",
	library: func(s *scenario) {
		p := s.newWorkerpool(2)
		s.sampleCounters(withNilError(p.Submit), func() { s.record(p.Size(), p.WaitingQueueSize()) })
	},
	replacement: func(s *scenario) {
		p := s.openPool("workerpool?max=2")
		s.sampleCounters(p.submit, func() { s.record(p.Stats().Max, p.Stats().Queued) })
	},
	expected: "1s 2 0, 2s 2 0, 3s 2 1",
}, {
	call: "p.Pause(ctx)",
	library: func(s *scenario) {
		p := s.newWorkerpool(2)
		s.submitJobs(p.Submit, "a", 1)
		p.Pause(s.newTimeoutContext(5))
		s.record("paused")
		s.submitJobs(p.Submit, "b", 1)
	},
	replacement: func(s *scenario) {
		p := s.openPool("workerpool?max=2").submitJobs("a", 1)
		p.pauseUntilDone(s.newTimeoutContext(5))
		p.submitJobs("b", 1)
	},
	expected: "1s a, 1s paused, 6s b",
}, {
	call:               "p.Pause(ctx)",
	library:            func(s *scenario) { s.newBusyWorkerpool().Pause(s.newTimeoutContext(5)); s.record("paused") },
	replacement:        func(s *scenario) { s.openBusyPool("workerpool").pauseUntilDone(s.newTimeoutContext(5)) },
	expected:           "2s a, 4s b, 4s paused",
	expectedDifference: "2s a, 2s paused, 7s b",
}, {
	call:    "p.Pause(ctx)", // with Wait first, the earlier tasks run
	library: func(s *scenario) { s.newBusyWorkerpool().Pause(s.newTimeoutContext(5)); s.record("paused") },
	replacement: func(s *scenario) {
		p, ctx := s.openBusyPool("workerpool"), s.newTimeoutContext(5)
		s.requireNoError(p.Wait(ctx))
		p.pauseUntilDone(ctx)
	},
	expected: "2s a, 4s b, 4s paused",
}, {
	call: "p.Pause(ctx)", // while paused
	library: func(s *scenario) {
		p := s.newWorkerpool(1)
		for _, seconds := range []int{2, 5} {
			p.Pause(s.newTimeoutContext(seconds))
			s.record("paused")
		}
	},
	replacement: func(s *scenario) {
		p := s.openPool("workerpool?max=1")
		for _, seconds := range []int{2, 5} {
			p.pauseUntilDone(s.newTimeoutContext(seconds))
		}
	},
	expected:           "0s paused, 2s paused",
	expectedDifference: "0s paused, 0s paused",
}, {
	call: "p.StopWait(), p.Stopped()",
	library: func(s *scenario) {
		p := s.newBusyWorkerpool()
		p.StopWait()
		s.record("stopped", p.Stopped())
	},
	replacement: func(s *scenario) { s.openBusyPool("workerpool").shutDownAndRecord() },
	expected:    "2s a, 4s b, 4s stopped true",
}, {
	call: "p.Stop()", // right after the submissions to an idle pool
	library: func(s *scenario) {
		p := s.newWorkerpool(1100)
		s.submitBurstThen(p.Do, p.Stop)
	},
	replacement: func(s *scenario) { s.openPool("workerpool?max=1100&queue=10000000").shutDownAfterBurst() },
	expected:    "1s submitted, 2s 1100 ended",
}, {
	call: "p.Stop()",
	library: func(s *scenario) {
		p := s.newBusyWorkerpool()
		p.Stop()
		s.record("stopped", p.Stopped())
	},
	replacement:        func(s *scenario) { s.openBusyPool("workerpool").shutDownAndRecord() },
	expected:           "2s a, 2s stopped true",
	expectedDifference: "2s a, 4s b, 4s stopped true",
}, {
	call: "ErrStopped",
	library: func(s *scenario) {
		p := s.newWorkerpool(1)
		p.Stop()
		s.record("closed", errors.Is(p.Do(panickingTask), workerpool.ErrStopped))
	},
	replacement: func(s *scenario) { s.openPool("workerpool").submitAfterClose() },
	expected:    "0s closed true",
}}
