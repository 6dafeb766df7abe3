package migrationguide

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/gammazero/workerpool"
	"golang.org/x/sync/errgroup"

	"github.com/ctxpool/ctxpool/factory"
)

// runThirdParty is a stub of a package that accepts any pool.
func (s *scenario) runThirdParty(p interface{ Submit(func()) error }) {
	s.submitJobs(s.withErrorCheck(p.Submit), "ab", 2)
	s.record("submitted")
}

var anyRows = []row{{
	call:    "a third party's Submit(func()) error",
	library: func(s *scenario) { s.runThirdParty(s.newAnts(1)) },
	replacement: func(s *scenario) {
		s.runThirdParty(submitter{s.newTimeoutContext(1), s.openPool("?max=1&queue=0").exec})
	},
	expected: "2s a, 2s submitted, 4s b",
}, {
	call: "submitting to a stopped pool",
	library: func(s *scenario) {
		defer func() { s.record("panicked", recover() != nil) }()
		p := s.newPond(1, 0)
		p.StopAndWait()
		p.Submit(panickingTask)
	},
	replacement: func(s *scenario) {
		p := s.openPool("")
		s.requireNoError(p.Shutdown(s.ctx))
		s.record("ErrClosed", errors.Is(p.submit(panickingTask), factory.ErrClosed))
	},
	expected:           "0s panicked true",
	expectedDifference: "0s ErrClosed true",
}, {
	call: "a task that waits for a task of its own full pool",
	library: func(s *scenario) {
		p := s.newPond(1, 1)
		p.Submit(func() {
			done := make(chan struct{})
			p.Submit(func() { close(done) })
			select {
			case <-done:
			case <-s.newTimeoutContext(30).Done():
				s.record("timed out")
			}
		})
	},
	replacement: func(s *scenario) {
		p := s.openPool("?max=1&queue=1")
		s.requireNoError(p.exec.Go(s.ctx, func(ctx context.Context) error {
			p.runGroup(ctx, s.newJobs("a", 1))
			return nil
		}))
	},
	expected:           "30s timed out",
	expectedDifference: "1s a, 1s waited <nil>",
}, {
	call:               "a nil task",
	library:            func(s *scenario) { s.newWorkerpool(1).Submit(nil); s.newPond(1, 0).Submit(nil); s.record("ignored") },
	replacement:        func(s *scenario) { s.record("refused", s.openPool("").exec.Go(s.ctx, nil) != nil) },
	expected:           "0s ignored",
	expectedDifference: "0s refused true",
}, {
	call:    "a size of 0 in pond v1 or workerpool",
	library: func(s *scenario) { s.record(s.newPond(0, 0).MaxWorkers(), s.newWorkerpool(0).Size()) },
	replacement: func(s *scenario) {
		s.record(s.openPool("pond?max=1").Stats().Max, s.openPool("workerpool?max=1").Stats().Max)
	},
	expected: "0s 1 1",
}, {
	call: "adding to a group after its Wait",
	library: func(s *scenario) {
		var g errgroup.Group
		for _, j := range s.newJobs("ab", 1) {
			g.Go(j.runWithError)
			s.record("waited", g.Wait())
		}
	},
	replacement: func(s *scenario) {
		p := s.openUnlimitedPool()
		for _, j := range s.newJobs("ab", 1) {
			p.runGroup(s.ctx, []job{j})
		}
	},
	expected: "1s a, 1s waited <nil>, 2s b, 2s waited <nil>",
}, {
	call:    "stopping without running a long queue",
	library: func(s *scenario) { s.newBusyWorkerpool().Stop(); s.record("stopped") },
	replacement: func(s *scenario) {
		p := s.openBusyPool("workerpool")
		if forced, ok := errors.AsType[*factory.ShutdownError](p.Shutdown(s.newTimeoutContext(1))); ok {
			s.record(forced.Aborted, "aborted")
		}
		s.requireNoError(p.Shutdown(s.newKeepContext()))
		s.record("stopped")
	},
	expected:           "2s a, 2s stopped",
	expectedDifference: "1s 1 aborted, 1s a cancelled, 1s stopped",
}}

// A crash needs a process of its own, so it is not a row.
func TestExitOnPanic(t *testing.T) {
	sides := map[string]func(){
		"workerpool": func() { workerpool.New(1).SubmitWait(panickingTask) },
		"errgroup": func() {
			new(errgroup.Group).Go(func() error { panickingTask(); return nil })
			select {}
		},
		"ctxpool": func() {
			runScenario(t, func(s *scenario) {
				s.requireNoError(s.openPool("", factory.WithErrorHandler(exitOnPanic)).submit(panickingTask))
			})
		},
	}
	if side := sides[os.Getenv(childRoleVariable)]; side != nil {
		side()
		return
	}
	for name := range sides {
		if code, out := runInChildProcess(t, name); code != 2 || !strings.Contains(out, "failure") || !strings.Contains(out, "migrationguide.panickingTask") {
			t.Errorf("%s: got exit code %d, expected 2 with the panic and its stack:\n%s", name, code, out)
		}
	}
}
