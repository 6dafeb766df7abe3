package factory_test

import (
	"testing"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// Stats gives the pool's Max and Queue.
func TestStatsMaxAndQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for queue, expected := range map[int]int{0: 1024, factory.NoQueue: 0, 7: 7} {
			p := fx.NewPoolWithConfig(factory.Config{Max: 3, Queue: queue})
			fx.AssertEqual(p.Stats(), factory.Stats{Max: 3, Queue: expected}, "a new pool's Stats")
			fx.RequireNoError(p.Resize(2), "Resize")
			fx.AssertEqual(p.Stats(), factory.Stats{Max: 2, Queue: expected}, "Stats after Resize")
		}
	}, pooltest.Borrowed)
}

// Blocked counts the submitters that wait for capacity, until they are accepted or stop
// waiting.
func TestStatsBlockedSubmitters(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: factory.NoQueue})
		methods, latch := append([]pooltest.SubmitMethod{p.ViaPoolGo()}, pooltest.BlockingMethods...), p.OccupyThreads(1)
		cancellable, cancelCaller := pooltest.WithCancel(fx.Context)
		waitForAccepted := fx.StartConcurrently(60, "a submitter", func(i int) {
			fx.AssertErrorIs(methods[i%len(methods)].Submit(fx.Context, p.Executor, pooltest.SucceedingTask), nil, "submitting")
		})
		waitForCancelled := fx.StartConcurrently(40, "a submitter", func(i int) {
			fx.AssertErrorIs(methods[i%len(methods)].Submit(cancellable, p.Executor, fx.ForbiddenTask), pooltest.ErrCause, "submitting")
		})
		p.WaitUntilBlocked(100)
		fx.AssertEqual(p.Stats().Queued, 0, "Stats.Queued")
		cancelCaller()
		waitForCancelled()
		fx.AssertEqual(p.Stats().Blocked, 60, "Stats.Blocked")
		latch.Release()
		waitForAccepted()
		p.AssertIdleStats(factory.Stats{Succeeded: 61, Rejected: 40})
	}, pooltest.Borrowed)
}
