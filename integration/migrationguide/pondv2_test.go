package migrationguide

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	pond "github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// newBusyPondV2 has one worker, which runs a for two seconds while b waits.
func (s *scenario) newBusyPondV2(opts ...pond.Option) pond.Pool {
	p := pond.NewPool(1, append(opts, pond.WithQueueSize(1))...)
	s.submitJobs(s.withErrorCheck(p.Go), "ab", 2)
	return p
}

var pondV2Rows = []row{{
	call:        "pond.NewPool(n, pond.WithQueueSize(q)), p.Go(f)",
	library:     func(s *scenario) { s.submitJobs(s.withErrorCheck(s.newBusyPondV2().Go), "c", 1); s.record("submitted") },
	replacement: func(s *scenario) { s.openBusyPool("pondv2").submitJobs("c", 1); s.record("submitted") },
	expected:    "2s a, 2s submitted, 4s b, 5s c",
}, {
	call:        "pond.NewPool(n)",
	library:     func(s *scenario) { s.submitBacklog(pond.NewPool(2).Go) },
	replacement: func(s *scenario) { s.submitBacklog(s.openPool("pondv2?max=2&queue=10000000").submit) },
	expected:    "0s submitted",
}, {
	call:        "pond.NewPool(0), pond.Submit(f)",
	library:     func(s *scenario) { s.submitBurst(pond.NewPool(0).Go) },
	replacement: func(s *scenario) { s.submitBurst(s.openPool("pondv2?max=1000000").submit) },
	expected:    "0s submitted, 1s 1100 ended",
}, {
	call: "p.SubmitErr(f), NewResultPool",
	library: func(s *scenario) {
		p := pond.NewResultPool[string](1)
		first, second := p.SubmitErr(s.newJob("a", 1).runWithResult), p.SubmitErr(s.newJob("x", 1).runWithResult)
		s.record(first.Wait())
		s.record(second.Wait())
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=1")
		submit := func(j job) *contextexec.Future[string] { // as a handler that returns at once would
			ctx, cancel := context.WithCancel(s.ctx)
			defer cancel()
			f, err := p.exec.Submit(context.WithoutCancel(ctx), j.taskWithResult)
			s.requireNoError(err)
			return f
		}
		first, second := submit(s.newJob("a", 1)), submit(s.newJob("x", 1))
		s.record(first.Wait(s.ctx))
		s.record(second.Wait(s.ctx))
	},
	expected: "1s a, 1s a <nil>, 2s x, 2s x failure",
}, {
	call: "p.TrySubmit(f), WithNonBlocking",
	library: func(s *scenario) {
		_, accepted := s.newBusyPondV2().TrySubmit(panickingTask)
		s.record("accepted", accepted)
	},
	replacement: func(s *scenario) {
		_, err := s.openBusyPool("pondv2").exec.TrySubmit(context.WithoutCancel(s.ctx), s.newJob("c", 1).taskWithResult)
		s.record("accepted", err == nil)
	},
	expected: "0s accepted false, 2s a, 4s b",
}, {
	call: "p.NewGroupContext(ctx)",
	library: func(s *scenario) {
		g := pond.NewPool(2).NewGroupContext(s.ctx)
		for _, j := range s.newJobs("xab", 2) {
			g.SubmitErr(j.bindContext(g.Context()))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) { s.openPool("pondv2?max=2").runGroup(s.ctx, s.newJobs("xab", 2)) },
	expected:    "1s a cancelled, 1s waited failure, 1s x",
}, {
	call:        "a result pool's group",
	library:     func(s *scenario) { s.runResultGroup(s.newJob("a", 2), s.newJob("b", 1)) },
	replacement: func(s *scenario) { s.runMap(s.newJob("a", 2), s.newJob("b", 1)) },
	expected:    "1s b, 2s [a b] <nil>, 2s a",
}, {
	call:               "a result pool's group",
	library:            func(s *scenario) { s.runResultGroup(s.newJob("a", 0), s.newJob("x", 1)) },
	replacement:        func(s *scenario) { s.runMap(s.newJob("a", 0), s.newJob("x", 1)) },
	expected:           "0s a, 1s [a ] failure, 1s x",
	expectedDifference: "0s a, 1s [] failure, 1s x",
}, {
	call: "p.NewSubpool(n)",
	library: func(s *scenario) {
		p := pond.NewPool(2)
		s.submitJobs(s.withErrorCheck(p.NewSubpool(1).Go), "ab", 3)
		s.submitJobs(s.withErrorCheck(p.Go), "cd", 1)
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=2")
		p.withOptions(contextexec.WithLimit(1)).submitJobs("ab", 3)
		p.submitJobs("cd", 1)
	},
	expected: "1s c, 2s d, 3s a, 6s b",
}, {
	call:        "p.Resize(n)",
	library:     func(s *scenario) { s.newBusyPondV2().Resize(2) },
	replacement: func(s *scenario) { s.requireNoError(s.openBusyPool("pondv2").Resize(2)) },
	expected:    "2s a, 2s b",
}, {
	call: "p.MaxConcurrency(), p.RunningWorkers(), p.WaitingTasks()",
	library: func(s *scenario) {
		p := pond.NewPool(2)
		s.sampleCounters(p.Go, func() { s.record(p.MaxConcurrency(), p.RunningWorkers(), p.WaitingTasks()) })
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=2")
		s.sampleCounters(p.submit, func() {
			stats := p.Stats()
			s.record(stats.Max, stats.Running, stats.Queued)
		})
	},
	expected: "1s 2 1 0, 2s 2 2 0, 3s 2 2 1",
}, {
	call:            "p.Stop()",
	needsOwnProcess: true,
	library: func(s *scenario) {
		p := s.newBusyPondV2()
		p.Stop()
		s.sleep(1)
		s.record("refused", p.Go(panickingTask) != nil)
	},
	replacement: func(s *scenario) {
		p := s.openBusyPool("pondv2")
		p.Close()
		s.sleep(1)
		s.record("refused", p.submit(panickingTask) != nil)
	},
	expected: "1s refused true, 2s a, 4s b",
}, {
	call:            "p.StopAndWait(), p.Stopped()",
	needsOwnProcess: true,
	library: func(s *scenario) {
		p := s.newBusyPondV2()
		p.StopAndWait()
		s.record("stopped", p.Stopped())
	},
	replacement: func(s *scenario) { s.openBusyPool("pondv2").shutDownAndRecord() },
	expected:    "2s a, 4s b, 4s stopped true",
}, {
	call:        "WithContext(ctx), with p.Go(f)",
	library:     func(s *scenario) { s.newBusyPondV2(pond.WithContext(s.newTimeoutContext(1))) },
	replacement: func(s *scenario) { s.openBusyPool("pondv2").closeOnCancel(s.newTimeoutContext(1)) },
	expected:    "2s a, 4s b",
}, {
	call: "WithContext(ctx), with p.Submit(f)",
	library: func(s *scenario) {
		p := pond.NewPool(1, pond.WithContext(s.newTimeoutContext(1)))
		s.submitJobs(func(f func()) { p.Submit(f) }, "ab", 2)
	},
	replacement: func(s *scenario) {
		p, ctx := s.openPool("pondv2?max=1"), s.newTimeoutContext(1)
		for _, j := range s.newJobs("ab", 2) {
			_, err := p.exec.Submit(ctx, j.taskWithResult)
			s.requireNoError(err)
		}
	},
	expected:           "2s a",
	expectedDifference: "1s a cancelled",
}, {
	call: "WithContext(ctx), with p.Submit(f)", // the future of a task that ignores its context
	library: func(s *scenario) {
		s.record("waited", pond.NewPool(1, pond.WithContext(s.newTimeoutContext(1))).Submit(s.newJob("a", 2).run).Wait())
	},
	replacement: func(s *scenario) {
		future, err := s.openPool("pondv2").exec.Submit(s.newTimeoutContext(1), func(context.Context) (string, error) {
			return s.newJob("a", 2).runWithResult()
		})
		s.requireNoError(err)
		_, err = future.Wait(s.ctx)
		s.record("waited", err)
	},
	expected:           "1s waited context deadline exceeded, 2s a",
	expectedDifference: "2s a, 2s waited <nil>",
}, {
	call: "p.NewGroup()",
	library: func(s *scenario) {
		g := pond.NewPool(2).NewGroup()
		for _, j := range s.newJobs("xab", 2) {
			g.SubmitErr(j.bindContext(g.Context()))
		}
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) { s.openPool("pondv2?max=2").runGroup(s.newKeepContext(), s.newJobs("xab", 2)) },
	expected:    "1s a cancelled, 1s waited failure, 1s x",
}, {
	call: "g.Stop(), ErrGroupStopped",
	library: func(s *scenario) {
		g := pond.NewPool(1).NewGroup()
		for _, j := range s.newJobs("ab", 2) {
			g.SubmitErr(j.bindContext(g.Context()))
		}
		time.AfterFunc(time.Second, g.Stop)
		s.record("stopped", errors.Is(g.Wait(), pond.ErrGroupStopped))
	},
	replacement: func(s *scenario) {
		errStopped := errors.New("stopped")
		ctx, cancel := context.WithCancelCause(s.newKeepContext())
		g := s.openPool("pondv2?max=1").startGroup(ctx, s.newJobs("ab", 2))
		time.AfterFunc(time.Second, func() { cancel(errStopped) })
		_ = g.Wait()
		s.record("stopped", errors.Is(context.Cause(ctx), errStopped))
	},
	expected: "1s a cancelled, 1s stopped true",
}, {
	call: "<-g.Done()",
	library: func(s *scenario) {
		g := pond.NewPool(2).NewGroup().SubmitErr(s.newJob("a", 2).runWithError, s.newJob("x", 1).runWithError)
		<-g.Done()
		s.record("done")
		s.record("waited", g.Wait())
	},
	replacement: func(s *scenario) {
		g := contextexec.NewGroup(s.ctx, s.openPool("pondv2?max=2").exec)
		for _, j := range s.newJobs("ax", 2) {
			s.requireNoError(g.Go(s.ctx, func(context.Context) error { return j.runWithError() }))
		}
		go g.Wait() //nolint:errcheck // the cause of g.Context() is the same error
		<-g.Context().Done()
		s.record("done")
		s.record("waited", g.Wait())
	},
	expected: "1s done, 1s x, 2s a, 2s waited failure",
}, {
	call: "<-g.Done()", // no task fails
	library: func(s *scenario) {
		<-pond.NewPool(1).NewGroup().Submit(s.newJob("a", 1).run, s.newJob("b", 1).run).Done()
		s.record("done")
	},
	replacement: func(s *scenario) {
		g := s.openPool("pondv2?max=1").startGroup(s.ctx, s.newJobs("ab", 1))
		go g.Wait() //nolint:errcheck // the cause of g.Context() is the same error
		<-g.Context().Done()
		s.record("done")
	},
	expected: "1s a, 2s b, 2s done",
}, {
	call: "its partial results",
	library: func(s *scenario) {
		s.runResultGroup(s.newJob("a", 0), s.newJob("b", 2), s.newJob("x", 1), s.newJob("c", 2))
	},
	replacement: func(s *scenario) {
		jobs := []job{s.newJob("a", 0), s.newJob("b", 2), s.newJob("x", 1), s.newJob("c", 2)}
		s.record(s.openPool("pondv2?max=2").withContinueOnError().exec.Map(s.newKeepContext(), jobs, runJob))
	},
	expected:           "0s a, 1s x, 2s [a   ] failure, 2s b",
	expectedDifference: "0s a, 1s x, 2s b, 3s [a b x c] failure, 3s c",
}, {
	call: "p.NewSubpool(n, pond.WithQueueSize(q))",
	library: func(s *scenario) {
		s.submitJobs(s.withErrorCheck(pond.NewPool(4).NewSubpool(1, pond.WithQueueSize(1)).Go), "abc", 1)
		s.record("submitted")
	},
	replacement: func(s *scenario) {
		s.openPool("pondv2?max=4").withOptions(contextexec.WithLimit(1), contextexec.WithQueueLimit(1)).submitJobs("abc", 1)
		s.record("submitted")
	},
	expected: "1s a, 1s submitted, 2s b, 3s c",
}, {
	call: "p.NewSubpool(0)",
	library: func(s *scenario) {
		sub := pond.NewPool(2).NewSubpool(0)
		s.sampleCounters(sub.Go, func() { s.record(sub.RunningWorkers(), sub.WaitingTasks()) })
	},
	replacement: func(s *scenario) {
		sub := s.openPool("pondv2?max=2").withOptions(contextexec.WithWeight(1))
		s.sampleCounters(sub.submit, func() { s.record(sub.exec.Stats().Running, sub.exec.Stats().Queued) })
	},
	expected: "1s 1 0, 2s 2 0, 3s 2 1",
}, {
	call: "sub.Resize(n)", // to 2, and then to no limit
	library: func(s *scenario) {
		sub := pond.NewPool(8).NewSubpool(1)
		s.submitJobs(s.withErrorCheck(sub.Go), "abcd", 5)
		for _, limit := range []int{2, 0} {
			s.sleep(1)
			sub.Resize(limit)
		}
	},
	replacement: func(s *scenario) {
		sub := s.openPool("pondv2?max=8").withOptions(contextexec.WithLimit(1)).submitJobs("abcd", 5)
		for _, limit := range []int{2, 0} {
			s.sleep(1)
			s.requireNoError(sub.exec.SetLimit(limit))
		}
	},
	expected: "5s a, 6s b, 7s c, 7s d",
}, {
	call: "sub.RunningWorkers(), sub.WaitingTasks()",
	library: func(s *scenario) {
		p := pond.NewPool(4)
		s.submitJobs(s.withErrorCheck(p.Go), "a", 5)
		sub := p.NewSubpool(1)
		s.sampleCounters(sub.Go, func() { s.record(sub.RunningWorkers(), sub.WaitingTasks()) })
	},
	replacement: func(s *scenario) {
		sub := s.openPool("pondv2?max=4").submitJobs("a", 5).withOptions(contextexec.WithLimit(1))
		s.sampleCounters(sub.submit, func() { s.record(sub.exec.Stats().Running, sub.exec.Stats().Queued) })
	},
	expected: "1s 1 0, 2s 1 1, 3s 1 2, 5s a",
}, {
	call: "a subpool's other counters",
	library: func(s *scenario) {
		p := pond.NewPool(4)
		sub := p.NewSubpool(1)
		s.submitJobs(s.withErrorCheck(p.Go), "a", 1)
		s.submitJobs(s.withErrorCheck(sub.Go), "bc", 1)
		s.sleep(3)
		s.record(sub.CompletedTasks(), "completed")
	},
	replacement: func(s *scenario) {
		var completedCount atomic.Int64
		p := s.openPool("pondv2?max=4", factory.WithListener(func(_ context.Context, e factory.Event) {
			if e.Executor == "sub" && e.Kind == factory.Finished {
				completedCount.Add(1)
			}
		}))
		p.submitJobs("a", 1).withOptions(contextexec.WithLimit(1), contextexec.WithName("sub")).submitJobs("bc", 1)
		s.sleep(3)
		s.record(completedCount.Load(), "completed")
	},
	expected: "1s a, 1s b, 2s c, 3s 2 completed",
}, {
	call:            "sub.StopAndWait()",
	needsOwnProcess: true,
	library: func(s *scenario) {
		p := pond.NewPool(4)
		sub := p.NewSubpool(1)
		s.submitJobs(s.withErrorCheck(p.Go), "a", 5)
		s.submitJobs(s.withErrorCheck(sub.Go), "pb", 1)
		sub.StopAndWait()
		s.record("refused", sub.Go(panickingTask) != nil)
	},
	replacement: func(s *scenario) {
		sub := s.openPool("pondv2?max=4").submitJobs("a", 5).withOptions(contextexec.WithLimit(1))
		g := sub.withContinueOnError().startGroup(s.newKeepContext(), s.newJobs("pb", 1))
		_ = g.Wait()
		s.record("refused", g.Go(s.ctx, s.newJob("c", 1).task) != nil)
	},
	expected: "1s p, 2s b, 2s refused true, 5s a",
}, {
	call: "p.Resize(0)",
	library: func(s *scenario) {
		p := pond.NewPool(1)
		s.submitBurstThen(p.Go, func() { p.Resize(0) })
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=1&queue=10000000")
		s.submitBurstThen(p.submit, func() { s.requireNoError(p.Resize(1_000_000)) })
	},
	expected: "0s submitted, 1s 1100 ended",
}, {
	call: "p.SubmittedTasks(), p.SuccessfulTasks(), p.FailedTasks(), p.DroppedTasks(), p.CanceledTasks()",
	library: func(s *scenario) {
		p := pond.NewPool(1, pond.WithQueueSize(4))
		g := p.NewGroup()
		for _, j := range s.newJobs("abxcd", 1) {
			g.SubmitErr(j.runWithError)
		}
		for range 3 {
			p.TrySubmit(panickingTask)
		}
		s.sleep(4)
		s.record(p.SubmittedTasks(), p.SuccessfulTasks(), p.FailedTasks(), p.DroppedTasks(), p.CanceledTasks())
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=1&queue=4")
		g := p.startGroup(s.ctx, s.newJobs("abxcd", 1))
		for range 3 {
			_ = g.TryGo(s.ctx, s.newJob("p", 1).task)
		}
		s.sleep(4)
		stats := p.Stats()
		s.record(stats.Accepted+stats.Rejected, stats.Succeeded, stats.Failed, stats.Rejected, stats.Aborted)
	},
	expected: "1s a, 2s b, 3s x, 4s 8 2 1 3 2",
}, {
	call: "p.SubmittedTasks(), p.SuccessfulTasks(), p.FailedTasks(), p.DroppedTasks(), p.CanceledTasks()", // on a stopped pool
	library: func(s *scenario) {
		p := pond.NewPool(1, pond.WithContext(s.newTimeoutContext(0)))
		p.Submit(panickingTask)
		s.record(p.DroppedTasks(), "dropped")
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2")
		p.Close()
		_, _ = p.exec.Submit(s.ctx, s.newJob("p", 1).taskWithResult)
		s.record(p.Stats().Rejected, "dropped")
	},
	expected:           "0s 0 dropped",
	expectedDifference: "0s 1 dropped",
}, {
	call: "ErrQueueFull, ErrPoolStopped, ErrPanic",
	library: func(s *scenario) {
		ctx, cancel := context.WithCancel(s.ctx)
		p := pond.NewPool(1, pond.WithQueueSize(0), pond.WithNonBlocking(true), pond.WithContext(ctx))
		first := p.Submit(s.newJob("p", 1).run)
		s.record("full", errors.Is(p.Go(panickingTask), pond.ErrQueueFull))
		s.record("panicked", errors.Is(first.Wait(), pond.ErrPanic))
		cancel()
		s.record("closed", errors.Is(p.Go(panickingTask), pond.ErrPoolStopped))
	},
	replacement: func(s *scenario) {
		p := s.openPool("pondv2?max=1&queue=0")
		first, err := p.exec.Submit(s.ctx, s.newJob("p", 1).taskWithResult)
		s.requireNoError(err)
		s.record("full", errors.Is(p.exec.TryGo(s.ctx, s.newJob("a", 1).task), factory.ErrFull))
		_, err = first.Wait(s.ctx)
		s.record("panicked", isPanicError(err))
		p.submitAfterClose()
	},
	expected: "0s full true, 1s closed true, 1s p, 1s panicked true",
}}

func (s *scenario) runResultGroup(jobs ...job) {
	g := pond.NewResultPool[string](2).NewGroup()
	for _, j := range jobs {
		g.SubmitErr(j.runWithResult)
	}
	s.record(g.Wait())
}

func (s *scenario) runMap(jobs ...job) {
	s.record(s.openPool("?max=2").exec.Map(s.newKeepContext(), jobs, runJob))
}
