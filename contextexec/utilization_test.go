package contextexec_test

import (
	"fmt"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A recursive Map under a limit per key keeps the key's permits busy.
func TestUtilizationOfRecursiveMapUnderKeyLimit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		for _, t := range []pooltest.TaskTree{{Children: 2, Levels: 7}, {Children: 5, Levels: 3, InnerWork: true}} {
			fx.AssertTreeUtilization(factory.Config{Max: 8}, 4, t)
			fx.AssertTreeUtilization(factory.Config{Max: 6, Queue: 4}, 2, t)
		}
	}, pooltest.Borrowed)
}

// A recursive fan-out whose frontier outgrows the queue keeps the threads busy.
func TestUtilizationOfRecursiveFanOutBeyondQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		assertFanOutUtilization(fx, factory.Config{Max: 8, Queue: 16}, 600)
		assertFanOutUtilization(fx, factory.Config{Max: 4, Queue: 100}, 600)
		assertFanOutUtilization(fx, factory.Config{Max: 4, Queue: factory.NoQueue}, 1000)
	}, pooltest.Borrowed)
}

// A burst of nested requests on a full queue keeps the threads busy.
func TestUtilizationOfNestedBurstOnFullQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		assertBurstUtilization(fx, factory.Config{Max: 8, Queue: 16}, 80)
	}, pooltest.Borrowed)
}

// assertFanOutUtilization measures tasks that each run a work unit and then submit five
// more.
func assertFanOutUtilization(fx *pooltest.Fixture, cfg factory.Config, nodeCount int) {
	p := fx.NewPoolWithConfig(cfg)
	group := contextexec.NewGroup(fx.Context, p.Executor)
	for name, add := range map[string]pooltest.SubmitFunc{"Group.Go": group.Go, "Go": p.Executor.Go, "Pool.Go": p.Go} {
		fx.SetVariant(fmt.Sprintf("Max %d, Queue %d, %s", cfg.Max, cfg.Queue, name))
		m := fx.NewUtilizationMeter(cfg.Max)
		fx.RequireNoError(add(fx.Context, newFanOutTask(add, 0, nodeCount, 5, m.RunWorkUnit)), "submitting")
		p.WaitUntilIdle()
		m.AssertUtilization(nodeCount)
	}
	fx.AssertErrorIs(group.Wait(), nil, "Wait")
	p.ShutdownAndWait()
}

// assertBurstUtilization measures requests that arrive together. Each is a task that runs a
// work unit, waits for a nested one, and runs another.
func assertBurstUtilization(fx *pooltest.Fixture, cfg factory.Config, requests int) {
	p := fx.NewPoolWithConfig(cfg)
	fx.SetVariant(fmt.Sprintf("Max %d, Queue %d", cfg.Max, cfg.Queue))
	fx.ForEachMethod([]pooltest.SubmitMethod{pooltest.ViaSubmit, pooltest.ViaGroup, pooltest.ViaCall, pooltest.ViaMap, pooltest.ViaStream}, func(method pooltest.SubmitMethod) {
		m := fx.NewUtilizationMeter(cfg.Max)
		fx.StartConcurrently(requests, "a request", func(int) {
			fx.AssertErrorIs(pooltest.ViaSubmit.Submit(fx.Context, p.Executor, pooltest.RunInSequence(m.RunWorkUnit, method.Nest(p.Executor, m.RunWorkUnit), m.RunWorkUnit)), nil, "the outcome")
		})()
		m.AssertUtilization(3 * requests)
	})
	p.ShutdownAndWait()
}
