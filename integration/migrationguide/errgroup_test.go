package migrationguide

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/ctxpool/ctxpool/contextexec"
)

// openUnlimitedPool is the pool that the guide gives for errgroup and conc.
func (s *scenario) openUnlimitedPool() pool { return s.openPool("?max=1000000") }

// newPipeline returns more stages than any default would run at once. Each sends a
// number to the one before it, so none ends unless all run.
func (s *scenario) newPipeline() (stages []func() error) {
	const length = 300
	first := make(chan int)
	stages = append(stages, func() error { s.record("got", <-first); return nil })
	out := first
	for range length - 2 {
		in, to := make(chan int), out
		stages = append(stages, func() error { to <- 1 + <-in; return nil })
		out = in
	}
	return append(stages, func() error { out <- 2; return nil })
}

var errgroupRows = []row{{
	call: "errgroup.WithContext(ctx), g.Go(f), g.Wait()",
	library: func(s *scenario) {
		g, ctx := errgroup.WithContext(s.ctx)
		for _, j := range s.newJobs("xa", 2) {
			g.Go(j.bindContext(ctx))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) { s.openUnlimitedPool().runGroup(s.ctx, s.newJobs("xa", 2)) },
	expected:    "1s a cancelled, 1s waited failure, 1s x",
}, {
	call: "errgroup.WithContext(ctx), g.Go(f), g.Wait()",
	library: func(s *scenario) {
		g, _ := errgroup.WithContext(s.ctx)
		for _, stage := range s.newPipeline() {
			g.Go(stage)
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().exec)
		for _, stage := range s.newPipeline() {
			s.requireNoError(g.Go(s.ctx, func(context.Context) error { return stage() }))
		}
		s.record("waited", g.Wait())
	},
	expected: "0s got 300, 0s waited <nil>",
}, {
	call: "errgroup.WithContext(ctx), g.Go(f), g.Wait()", // a task is added after the failure
	library: func(s *scenario) {
		g, _ := errgroup.WithContext(s.ctx)
		g.Go(s.newJob("x", 1).runWithError)
		s.sleep(2)
		g.Go(s.newJob("a", 1).runWithError)
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().exec)
		s.requireNoError(g.Go(s.ctx, s.newJob("x", 1).task))
		s.sleep(2)
		_ = g.Go(s.ctx, s.newJob("a", 1).task)
		s.record("waited", g.Wait())
	},
	expected:           "1s x, 3s a, 3s waited failure",
	expectedDifference: "1s x, 2s waited failure",
}, {
	call: "errgroup.WithContext(ctx), g.Go(f), g.Wait()", // ctx has ended
	library: func(s *scenario) {
		g, _ := errgroup.WithContext(s.newTimeoutContext(0))
		g.Go(s.newJob("a", 1).runWithError)
		s.record("waited", g.Wait())
	},
	replacement:        func(s *scenario) { s.openUnlimitedPool().runGroup(s.newTimeoutContext(0), s.newJobs("a", 1)) },
	expected:           "1s a, 1s waited <nil>",
	expectedDifference: "0s waited context deadline exceeded",
}, {
	call: "the context that WithContext returns",
	library: func(s *scenario) {
		g, ctx := errgroup.WithContext(s.ctx)
		g.Go(s.newJob("x", 1).runWithError)
		<-ctx.Done()
		s.record("ended", context.Cause(ctx), g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().exec)
		s.requireNoError(g.Go(s.ctx, s.newJob("x", 1).task))
		<-g.Context().Done()
		s.record("ended", context.Cause(g.Context()), g.Wait())
	},
	expected: "1s ended failure failure, 1s x",
}, {
	call: "the context that WithContext returns", // after a successful Wait
	library: func(s *scenario) {
		g, ctx := errgroup.WithContext(s.ctx)
		s.record(g.Wait(), context.Cause(ctx))
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().exec)
		s.record(g.Wait(), context.Cause(g.Context()))
	},
	expected: "0s <nil> context canceled",
}, {
	call: "g.SetLimit(n)",
	library: func(s *scenario) {
		g, _ := errgroup.WithContext(s.ctx)
		g.SetLimit(2)
		for _, j := range s.newJobs("abc", 1) {
			g.Go(j.runWithError)
		}
		s.record("submitted")
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().withLimit(2).exec)
		for _, j := range s.newJobs("abc", 1) {
			s.requireNoError(g.Go(s.ctx, j.task))
		}
		s.record("submitted")
		s.record("waited", g.Wait())
	},
	expected: "1s a, 1s b, 1s submitted, 2s c, 2s waited <nil>",
}, {
	call: "g.SetLimit(n)", // on a zero Group, whose other tasks run after a failure
	library: func(s *scenario) {
		var g errgroup.Group
		g.SetLimit(1)
		for _, j := range s.newJobs("xab", 1) {
			g.Go(j.runWithError)
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		s.openUnlimitedPool().withContinueOnError().withLimit(1).runGroup(s.newKeepContext(), s.newJobs("xab", 1))
	},
	expected: "1s x, 2s a, 3s b, 3s waited failure",
}, {
	call: "g.TryGo(f)",
	library: func(s *scenario) {
		g, _ := errgroup.WithContext(s.ctx)
		g.SetLimit(2)
		for _, j := range s.newJobs("abc", 1) {
			s.record(j.name, g.TryGo(j.runWithError))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openUnlimitedPool().withLimit(2).exec)
		for _, j := range s.newJobs("abc", 1) {
			s.record(j.name, g.TryGo(s.ctx, j.task) == nil)
		}
		s.record("waited", g.Wait())
	},
	expected: "0s a true, 0s b true, 0s c false, 1s a, 1s b, 1s waited <nil>",
}, {
	call: "the same, where every task must run",
	library: func(s *scenario) {
		g, ctx := errgroup.WithContext(s.ctx)
		g.SetLimit(1)
		for _, j := range s.newJobs("xa", 2) {
			g.Go(j.bindContext(ctx))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		exec := s.openUnlimitedPool().exec
		g, ctx := errgroup.WithContext(s.ctx)
		g.SetLimit(1)
		for _, j := range s.newJobs("xa", 2) {
			g.Go(func() error {
				return exec.Run(context.WithoutCancel(ctx), func(context.Context) error { return j.task(ctx) })
			})
		}
		s.record("waited", g.Wait())
	},
	expected: "1s a cancelled, 1s waited failure, 1s x",
}, {
	call: "var g errgroup.Group, which cancels nothing",
	library: func(s *scenario) {
		var g errgroup.Group
		for _, j := range s.newMixedJobs() {
			g.Go(j.runWithError)
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		s.openUnlimitedPool().withContinueOnError().runGroup(s.newKeepContext(), s.newMixedJobs())
	},
	expected:           "1s x, 2s y, 3s a, 3s waited failure",
	expectedDifference: "1s x, 2s y, 3s a, 3s waited failure+second",
}}
