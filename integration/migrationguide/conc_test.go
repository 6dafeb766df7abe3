package migrationguide

import (
	"context"
	"errors"
	"slices"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"
	concpool "github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"

	"github.com/ctxpool/ctxpool/contextexec"
)

// newMixedJobs returns jobs that end in the opposite order: a, then y and x, which fail.
func (s *scenario) newMixedJobs() []job {
	return []job{s.newJob("a", 3), {s, "y", 2, errSecond}, s.newJob("x", 1)}
}

func (s *scenario) recordErrors(err error) {
	s.record("errors", errors.Is(err, errFirst), errors.Is(err, errSecond))
}

var concRows = []row{{
	call:        "WithContext(ctx).WithCancelOnError().WithFirstError()",
	library:     func(s *scenario) { s.runConcWithCancelOnError(2) },
	replacement: func(s *scenario) { s.openUnlimitedPool().withLimit(2).runGroup(s.ctx, s.newJobs("xa", 2)) },
	expected:    "1s a cancelled, 1s waited failure, 1s x",
}, {
	call:               "WithContext(ctx).WithCancelOnError().WithFirstError()",
	library:            func(s *scenario) { s.runConcWithCancelOnError(1) },
	replacement:        func(s *scenario) { s.openUnlimitedPool().withLimit(1).runGroup(s.ctx, s.newJobs("xa", 2)) },
	expected:           "1s a cancelled, 1s waited failure, 1s x",
	expectedDifference: "1s waited failure, 1s x",
}, {
	call:            "stream.New().WithMaxGoroutines(n)",
	needsOwnProcess: true,
	library: func(s *scenario) {
		ordered := stream.New().WithMaxGoroutines(2)
		for _, j := range []job{s.newJob("a", 2), s.newJob("b", 1), s.newJob("c", 2)} {
			ordered.Go(func() stream.Callback {
				j.run()
				return func() { s.record("got", j.name) }
			})
		}
		ordered.Wait()
	},
	replacement: func(s *scenario) {
		jobs := slices.Values([]job{s.newJob("a", 2), s.newJob("b", 1), s.newJob("c", 2)})
		for name, err := range s.openUnlimitedPool().withStreamLimit(2).exec.Stream(s.newKeepContext(), jobs, runJob) {
			s.requireNoError(err)
			s.record("got", name)
		}
	},
	expected: "1s b, 2s a, 2s got a, 2s got b, 3s c, 3s got c",
}, {
	call:            "stream.New().WithMaxGoroutines(n)", // a slow first task bounds the read-ahead
	needsOwnProcess: true,
	library: func(s *scenario) {
		ordered := stream.New().WithMaxGoroutines(2)
		for _, j := range append(s.newJobs("a", 9), s.newJobs("bcde", 1)...) {
			ordered.Go(func() stream.Callback {
				j.run()
				return func() {}
			})
		}
		ordered.Wait()
	},
	replacement: func(s *scenario) {
		jobs := slices.Values(append(s.newJobs("a", 9), s.newJobs("bcde", 1)...))
		for _, err := range s.openUnlimitedPool().withStreamLimit(2).exec.Stream(s.newKeepContext(), jobs, runJob) {
			s.requireNoError(err)
		}
	},
	expected: "1s b, 2s c, 3s d, 9s a, 10s e",
}, {
	call: "conc.WaitGroup, pool.New()",
	library: func(s *scenario) {
		var wg conc.WaitGroup
		s.submitJobs(wg.Go, "pa", 2)
		s.record("Wait panicked", didPanic(wg.Wait))
	},
	replacement: func(s *scenario) {
		g := s.openUnlimitedPool().withContinueOnError().startGroup(s.newKeepContext(), s.newJobs("pa", 2))
		s.record("Wait returned the panic", isPanicError(g.Wait()))
	},
	expected:           "1s p, 2s Wait panicked true, 2s a",
	expectedDifference: "1s p, 2s Wait returned the panic true, 2s a",
}, {
	call: "WithMaxGoroutines(n)", // Go blocks at the limit, and the other tasks run after a failure
	library: func(s *scenario) {
		p := concpool.New().WithMaxGoroutines(1).WithErrors()
		for _, j := range s.newJobs("xab", 1) {
			p.Go(j.runWithError)
		}
		s.record("submitted")
		s.record("waited", p.Wait())
	},
	replacement: func(s *scenario) {
		g := s.openUnlimitedPool().withContinueOnError().withLimit(1).startGroup(s.newKeepContext(), s.newJobs("xab", 1))
		s.record("submitted")
		s.record("waited", g.Wait())
	},
	expected: "1s x, 2s a, 2s submitted, 3s b, 3s waited failure",
}, {
	call: "WithErrors()",
	library: func(s *scenario) {
		p := concpool.New().WithErrors()
		for _, j := range s.newMixedJobs() {
			p.Go(j.runWithError)
		}
		s.recordErrors(p.Wait())
	},
	replacement: func(s *scenario) {
		s.recordErrors(s.openUnlimitedPool().withContinueOnError().startGroup(s.newKeepContext(), s.newMixedJobs()).Wait())
	},
	expected: "1s x, 2s y, 3s a, 3s errors true true",
}, {
	call: "WithContext(ctx)", // x fails, and ctx ends while b runs
	library: func(s *scenario) {
		p := concpool.New().WithMaxGoroutines(1).WithContext(s.newTimeoutContext(4))
		for _, j := range s.newJobs("xabc", 2) {
			p.Go(j.task)
		}
		s.recordErrors(p.Wait())
	},
	replacement: func(s *scenario) {
		p := s.openUnlimitedPool().withContinueOnError().withLimit(1)
		s.recordErrors(p.startGroup(s.newTimeoutContext(4), s.newJobs("xabc", 2)).Wait())
	},
	expected:           "1s x, 3s a, 4s b cancelled, 4s c cancelled, 4s errors true false",
	expectedDifference: "1s x, 3s a, 4s b cancelled, 4s errors true false",
}, {
	call: "NewWithResults, for partial results",
	library: func(s *scenario) {
		p := concpool.NewWithResults[string]().WithErrors()
		for _, j := range s.newMixedJobs() {
			p.Go(j.runWithResult)
		}
		s.recordResults(p.Wait())
	},
	replacement: func(s *scenario) {
		s.recordResults(s.openUnlimitedPool().withContinueOnError().exec.Map(s.newKeepContext(), s.newMixedJobs(), runJob))
	},
	expected:           "1s x, 2s y, 3s [a], 3s a, 3s errors true true",
	expectedDifference: "1s x, 2s y, 3s [a y x], 3s a, 3s errors true true",
}, {
	call: "NewWithResults, for partial results", // with WithCollectErrored
	library: func(s *scenario) {
		p := concpool.NewWithResults[string]().WithErrors().WithCollectErrored()
		for _, j := range s.newMixedJobs() {
			p.Go(j.runWithResult)
		}
		s.recordResults(p.Wait())
	},
	replacement: func(s *scenario) {
		s.recordResults(s.openUnlimitedPool().withContinueOnError().exec.Map(s.newKeepContext(), s.newMixedJobs(), runJob))
	},
	expected:           "1s x, 2s y, 3s [x y a], 3s a, 3s errors true true",
	expectedDifference: "1s x, 2s y, 3s [a y x], 3s a, 3s errors true true",
}, {
	call: "iter.Map, iter.MapErr",
	library: func(s *scenario) {
		mapper := iter.Mapper[job, string]{MaxGoroutines: 2}
		s.recordResults(mapper.MapErr(s.newJobs("xab", 2), func(j *job) (string, error) { return j.runWithResult() }))
	},
	replacement: func(s *scenario) {
		exec := s.openUnlimitedPool().withContinueOnError().withOptions(contextexec.WithLimit(2)).exec
		s.recordResults(exec.Map(s.newKeepContext(), s.newJobs("xab", 2), runJob))
	},
	expected: "1s x, 2s a, 3s [x a b], 3s b, 3s errors true false",
}, {
	call: "iter.ForEach", // fn assigns to its argument
	library: func(s *scenario) {
		jobs := s.newJobs("abc", 1)
		iter.Iterator[job]{MaxGoroutines: 2}.ForEach(jobs, func(j *job) { j.run(); j.name = "changed" })
		s.record("first is", jobs[0].name)
	},
	replacement: func(s *scenario) {
		jobs := s.newJobs("abc", 1)
		exec := s.openUnlimitedPool().withContinueOnError().withOptions(contextexec.WithLimit(2)).exec
		s.requireNoError(exec.ForEach(s.newKeepContext(), jobs, func(ctx context.Context, j job) error {
			defer func() { j.name = "changed" }()
			return j.task(ctx)
		}))
		s.record("first is", jobs[0].name)
	},
	expected:           "1s a, 1s b, 2s c, 2s first is changed",
	expectedDifference: "1s a, 1s b, 2s c, 2s first is a",
}}

func (s *scenario) runConcWithCancelOnError(limit int) {
	p := concpool.New().WithMaxGoroutines(limit).WithContext(s.ctx).WithCancelOnError().WithFirstError()
	for _, j := range s.newJobs("xa", 2) {
		p.Go(j.task)
	}
	s.record("waited", p.Wait())
}

func (s *scenario) recordResults(results []string, err error) {
	s.record(results)
	s.recordErrors(err)
}

// withStreamLimit returns the pool with an executor that reads as far ahead as conc's stream.
func (p pool) withStreamLimit(n int) pool {
	return p.withOptions(contextexec.WithLimit(n), contextexec.WithQueueLimit(2))
}
