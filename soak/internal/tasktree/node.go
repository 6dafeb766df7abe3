package tasktree

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/soak/internal/fixture"
)

// A node is a task in a Program. It runs, submits its children, runs again, and ends as its
// fault says.
type node struct {
	batch    *batch
	children []*batch // several are submitted concurrently, from goroutines of their own
	duration int      // of the delays before and after the children
	fault    fixture.TaskFault

	execution fixture.Execution
	runCount  atomic.Int32
	ended     atomic.Bool

	// Set by the goroutine that submits the node's batch.
	rejected bool
	maySkip  bool // an error has reported that it might not run
}

func (n *node) index() int     { return slices.Index(n.batch.program.nodes, n) }
func (n *node) String() string { return fmt.Sprintf("task %d, of %v", n.index(), n.batch) }

func (n *node) describeProgress() string {
	switch {
	case n.runCount.Load() == 0:
		return "not started"
	case n.ended.Load():
		return "ended"
	case n.execution.Exempt.Load():
		return "RUNNING, exempt from limits"
	}
	return "RUNNING"
}

func (n *node) call(ctx context.Context) (*node, error) { return n, n.run(ctx) }

func (n *node) run(ctx context.Context) error {
	b, fx := n.batch, n.batch.getFixture()
	n.runCount.Add(1)
	fx.BeginTask(&n.execution)
	defer n.ended.Store(true)
	defer fx.EndTask(&n.execution)
	if b.isJoined.Load() {
		fx.Failf("%v: started after the call that waited for it had returned", n)
	}
	if got := getBatch(ctx); b.join == detachedPoolGo && (got != nil || ctx.Value(fixture.OwnerKey{}) != fx) || b.join != detachedPoolGo && got != b {
		fx.Failf("%v: ran under the wrong context, that of %v", n, got)
	}
	if b.cancellation == cancelledByMember {
		b.cancel(fixture.ErrCancelled)
	}
	fx.InjectDelay(n.duration)
	if len(n.children) > 0 {
		fx.MarkInactive(&n.execution)
		n.submitChildren(ctx)
		fx.MarkActive(&n.execution)
		fx.InjectDelay(n.duration)
	}
	if first := b.program.fixture; ctx.Err() != nil && !b.mayBeCancelled() && !first.IsExpectedClose(context.Cause(ctx)) && !first.Forced.Load() {
		fx.Failf("%v: its context ended for no reason: %v", n, context.Cause(ctx))
	}
	switch n.fault {
	case fixture.TaskPanics:
		panic(fixture.ErrPanic)
	case fixture.TaskExits:
		runtime.Goexit()
	}
	return n.fault.Outcome()
}

func (n *node) submitChildren(ctx context.Context) {
	if len(n.children) == 1 {
		n.children[0].submit(ctx)
		return
	}
	var wg sync.WaitGroup
	for _, b := range n.children {
		wg.Go(func() { b.submit(ctx) })
	}
	wg.Wait()
}

// exemptFromLimits notes that n, which may be nil, has stopped waiting for work that may still
// hold its permit, or that of any task that waits for n.
func (n *node) exemptFromLimits() {
	for ; n != nil; n = n.batch.parent {
		n.execution.Exempt.Store(true)
	}
}
