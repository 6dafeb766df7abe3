package conformance

import (
	"context"
	"fmt"
	"runtime"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

var submitCases = []testCase{
	{"a size below 1 is an error", func(fx *pooltest.Fixture) {
		for _, size := range []int{0, -1} {
			fx.AssertTrue(pooltest.ErrorOf(fx.NewOpener(1)(size)) != nil, fmt.Sprintf("an error for size %d", size))
		}
	}},
	{"each accepted function runs exactly once", func(fx *pooltest.Fixture) {
		p := openAdapterPool(fx, 4)
		fx.StartConcurrently(4, "Submit", func(int) {
			for range 250 {
				p.submitWithRetry(func() {})
			}
		})()
		p.drainAndClose()
	}},
	{"a function submitted as the last one ends runs", func(fx *pooltest.Fixture) {
		p, ran := openAdapterPool(fx, 1), make(chan struct{}, 1000)
		for range 100 {
			p.submitWithRetry(func() { ran <- struct{}{} })
			fx.Receive(ran, "an accepted function to run")
		}
		p.drainAndClose()
	}},
	{"size functions that wait for each other all run", func(fx *pooltest.Fixture) {
		for _, size := range []int{1, 2, 16} {
			p := openAdapterPool(fx, size)
			for _, n := range []int{1, size, size} { // with no worker idle, one, and all
				p.occupyWorkers(n).Release()
				p.waitUntilDrained()
			}
			p.drainAndClose()
		}
	}},
	{"no more than size functions run at once", func(fx *pooltest.Fixture) {
		for _, size := range []int{1, 3} {
			p := openAdapterPool(fx, size)
			latch := p.occupyWorkers(size)
			wait := fx.StartConcurrently(2, "Submit", func(int) { p.submitWithRetry(latch.Block) })
			p.waitForLateStarts()
			latch.AssertNoArrival(fmt.Sprintf("at most %d running at once, got more", size))
			latch.Release()
			wait()
			p.drainAndClose()
		}
	}},
	{"no function runs on its submitter's goroutine", func(fx *pooltest.Fixture) {
		p := openAdapterPool(fx, 1)
		assertOnWorker := func() {
			fx.AssertTrue(!pooltest.IsCalledFrom(".(*adapterPool).submitOnce"), "the function on a worker, got it on the goroutine that called Submit")
		}
		p.submitWithRetry(assertOnWorker)
		p.waitUntilDrained()
		if fx.Failed() {
			return
		}
		latch := p.occupyWorkers(1)
		wait := fx.StartConcurrently(2, "Submit to a full pool", func(int) { p.submitWithRetry(assertOnWorker) })
		p.waitForLateStarts()
		latch.Release()
		wait()
		p.drainAndClose()
	}},
}

var closeCases = []testCase{
	{"Submit after Close returns ErrClosed", func(fx *pooltest.Fixture) {
		p := openAdapterPool(fx, 2)
		p.drainAndClose()
		fx.AssertErrorIs(p.submitOnce(func() {}), adapter.ErrClosed, "Submit after Close")
		fx.WaitForQuiescence()
		p.assertRunCounts()
	}},
	{"Submit racing Close runs or returns ErrClosed", func(fx *pooltest.Fixture) {
		for round := range 20 {
			p, started := openAdapterPool(fx, 2), make(chan struct{}, 3)
			wait := fx.StartConcurrently(3, "Submit racing Close", func(int) {
				for i := range 20 {
					if i == round/2 {
						started <- struct{}{}
					}
					_ = p.submitOnce(runtime.Gosched) // which checks the error
				}
			})
			fx.Receive(started, "Submit to return")
			p.startClose().AssertReturns(nil)
			ran := p.finished.Load()
			wait()
			p.assertRunCounts()
			fx.AssertEqual(p.finished.Load(), ran, "functions finished, against those finished when Close returned")
		}
	}},
	{"Close waits for accepted functions", func(fx *pooltest.Fixture) {
		p := openAdapterPool(fx, 2)
		latch := p.occupyWorkers(2)
		wait := fx.StartConcurrently(2, "Submit to a full pool", func(int) { _ = p.submitOnce(func() {}) })
		fx.WaitForQuiescence()
		closing := p.startClose()
		p.waitForLateStarts()
		closing.AssertBlocked()
		latch.Release()
		closing.AssertReturns(nil)
		wait()
		p.assertRunCounts()
	}},
	{"Close stops waiting when its context ends", func(fx *pooltest.Fixture) {
		p := openAdapterPool(fx, 1)
		latch := p.occupyWorkers(1)
		fx.StartCall("Close with an ended context", func() error { return p.Close(pooltest.NewCancelledContext(fx.Context)) }).AssertReturns(context.Canceled)
		latch.Release()
		p.waitUntilDrained()
	}},
}

var ownedCases = []testCase{
	{"pools are independent", func(fx *pooltest.Fixture) {
		a, b := openAdapterPool(fx, 2), openAdapterPool(fx, 2)
		latchA, latchB := a.occupyWorkers(2), b.occupyWorkers(2)
		latchA.Release()
		a.drainAndClose()
		latchB.Release()
		b.submitWithRetry(func() {})
		b.drainAndClose()
	}},
	{"Close leaks no goroutine", func(fx *pooltest.Fixture) {
		usePool := func() {
			p := openAdapterPool(fx, 4)
			p.occupyWorkers(4).Release()
			p.drainAndClose()
			openAdapterPool(fx, 4).drainAndClose()
		}
		pooltest.RunWithoutLabels(fx.Context, usePool) // a library may start goroutines once per process
		usePool()
		fx.WaitUntil("no leaked goroutine after Close", func() bool { return fx.GoroutineStacks() == "" })
	}},
}

var viewCases = []testCase{
	{"Cap and Closed describe the library", func(fx *pooltest.Fixture) {
		l := fx.NewLibrary(3)
		view := borrowView(fx, l)
		fx.AssertEqual(view.Cap(), 3, "Cap")
		fx.AssertEqual(view.Closed(), false, "Closed before the owner's stop")
		l.Stop()
		fx.WaitUntil("Closed to be true after the owner's stop", view.Closed)
		fx.AssertErrorIs(view.Submit(func() { fx.Errorf("a function ran on a stopped library") }), adapter.ErrClosed, "Submit after the owner's stop")
	}},
	{"Close keeps the library open", func(fx *pooltest.Fixture) {
		l := fx.NewLibrary(1)
		fx.AssertErrorIs(borrowView(fx, l).Close(fx.Context), nil, "Close")
		fx.AssertEqual(borrowView(fx, l).Closed(), false, "Closed, on a second view")
		occupyLibrary(fx, l, 1).Release()
	}},
}
