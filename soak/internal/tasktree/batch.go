package tasktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// A joinMethod is how a batch is submitted and awaited.
type joinMethod uint8

const (
	joinCall joinMethod = iota
	joinTryCall
	joinRun
	joinMap
	joinForEach
	joinWait
	joinGroup
	joinStream
	joinWaitAll
	joinWaitAny // and then for the others
	joinStreamBreak
	detachedGo
	detachedTryGo
	detachedPoolGo
	joinMethodCount
)

func (j joinMethod) String() string {
	return [...]string{"Call", "TryCall", "Run", "Map", "ForEach", "Submit and Wait", "Group", "Stream", "WaitAll", "WaitAny", "Stream with break", "Go", "TryGo", "Pool.Go"}[j]
}

func (j joinMethod) isDetached() bool { return j >= detachedGo }

func (j joinMethod) isTry() bool { return j == joinTryCall || j == detachedTryGo }

// isSynchronous reports whether the submitter awaits each member from the moment it is accepted.
func (j joinMethod) isSynchronous() bool { return j <= joinForEach }

// hasSharedOutcome reports whether one error stands for all the members.
func (j joinMethod) hasSharedOutcome() bool {
	return j == joinMap || j == joinForEach || j == joinGroup
}

// A cancellation says what cancels the context that a batch is submitted with.
type cancellation string

const (
	cancelledByMember     cancellation = ", cancelled by a member"
	cancelledConcurrently cancellation = ", cancelled concurrently"
)

// A batch is the nodes that are submitted together, under one context.
type batch struct {
	program        *Program
	parent         *node // nil for a root
	members        []*node
	join           joinMethod
	partition      partition.ID
	executor       fixture.ExecutorKind
	isOnSecondPool bool
	cancellation   cancellation // empty for none

	submitted bool
	ctx       context.Context
	cancel    context.CancelCauseFunc
	isJoined  atomic.Bool // no member may start any more
}

func getBatch(ctx context.Context) *batch {
	b, _ := ctx.Value(fixture.BatchKey{}).(*batch)
	return b
}

func (b *batch) String() string {
	text := fmt.Sprintf("%v in %v on executor %d%s", b.join, b.partition, b.executor, b.cancellation)
	if b.isOnSecondPool {
		text += ", on the second pool"
	}
	return text
}

func (b *batch) getFixture() *fixture.Fixture {
	if b.isOnSecondPool {
		return b.program.secondFixture
	}
	return b.program.fixture
}

// isExternal reports whether the submitter is no task of the batch's pool.
func (b *batch) isExternal() bool {
	return b.parent == nil || b.parent.batch.isOnSecondPool != b.isOnSecondPool
}

// mayTimeOut reports whether a queue timeout can apply to the members.
func (b *batch) mayTimeOut() bool {
	return b.executor == fixture.QueueTimeoutExecutor && b.join != detachedPoolGo && b.isExternal()
}

func (b *batch) continuesOnError() bool { return b.executor == fixture.ContinueOnErrorExecutor }

// mayBeCancelled reports whether the program can cancel the members' contexts.
func (b *batch) mayBeCancelled() bool {
	if b.join.isDetached() {
		return false
	}
	faulty := slices.ContainsFunc(b.members, func(n *node) bool { return n.fault != fixture.NoFault })
	return b.program.mayDeadlock || b.cancellation != "" || b.join == joinStreamBreak ||
		b.mayTimeOut() && b.join == joinGroup || faulty && b.join.hasSharedOutcome() && !b.continuesOnError() ||
		b.parent != nil && b.parent.batch.mayBeCancelled()
}

// submit submits the members, waits as b.join says, and checks each result.
func (b *batch) submit(ctx context.Context) {
	fx := b.getFixture()
	b.submitted = true
	b.ctx = context.WithValue(context.WithValue(ctx, fixture.BatchKey{}, b), partition.ContextKey{}, &b.partition)
	if b.cancellation != "" {
		b.ctx, b.cancel = context.WithCancelCause(b.ctx)
	}
	if b.cancellation == cancelledConcurrently {
		go func() { fx.InjectDelay(len(b.members)); b.cancel(fixture.ErrCancelled) }()
	}
	if b.partition.Level.HasQueueLimit() && !b.join.isTry() {
		// Blocked there, the parent resumes when any task of the partition ends, even if another is its heir.
		b.parent.exemptFromLimits()
	}
	e := fx.Executors[b.executor][b.partition.Level]
	switch b.join {
	case joinCall, joinTryCall, joinRun:
		for _, n := range b.members {
			fx.RecordTime(&n.execution, &n.execution.SubmitTime)
			got, err := b.callMember(e, n)
			b.checkNotRunning(n)
			b.checkResult(n, got, err)
			n.rejected = n.runCount.Load() == 0
		}
	case joinWait, joinWaitAll, joinWaitAny:
		b.submitFutures(e)
	case joinMap:
		b.submitMap(e)
	case joinForEach:
		b.checkSharedError(e.ForEach(b.ctx, b.members, func(ctx context.Context, n *node) error { return n.run(ctx) }))
	case joinGroup:
		g := contextexec.NewGroup(b.ctx, e)
		for _, n := range b.members {
			_ = b.submitNode(n, func() error { return g.Go(b.ctx, n.run) }) // Wait returns the error
		}
		b.checkSharedError(g.Wait())
	case joinStream, joinStreamBreak:
		b.submitStream(e)
	default:
		b.submitDetached(e)
	}
}

func (b *batch) callMember(e *contextexec.ContextExecutor, n *node) (*node, error) {
	switch b.join {
	case joinTryCall:
		return e.TryCall(b.ctx, n.call)
	case joinRun:
		return n, e.Run(b.ctx, n.run)
	}
	return e.Call(b.ctx, n.call)
}

// submitNode calls submit, which submits n, and records the result.
func (b *batch) submitNode(n *node, submit func() error) error {
	fx := b.getFixture()
	fx.RecordTime(&n.execution, &n.execution.SubmitTime)
	err := submit()
	fx.RecordTime(&n.execution, &n.execution.AcceptTime)
	n.rejected = err != nil
	if err != nil && !b.join.isTry() {
		b.parent.exemptFromLimits() // it may have blocked, and donated its permits to a queued task
	}
	return err
}

func (b *batch) submitDetached(e *contextexec.ContextExecutor) {
	submit := map[joinMethod]func(context.Context, factory.Task) error{detachedGo: e.Go, detachedTryGo: e.TryGo, detachedPoolGo: b.getFixture().Pool.Go}[b.join]
	for _, n := range b.members {
		if err := b.submitNode(n, func() error { return submit(b.ctx, n.run) }); err != nil {
			b.checkError(err, n)
		}
	}
}

func (b *batch) submitFutures(e *contextexec.ContextExecutor) {
	var futures []*contextexec.Future[*node]
	var accepted []*node
	for _, n := range b.members {
		if err := b.submitNode(n, func() error {
			future, err := e.Submit(b.ctx, n.call)
			if err == nil {
				futures, accepted = append(futures, future), append(accepted, n)
			}
			return err
		}); err != nil {
			b.checkError(err, n)
		}
	}
	if b.join == joinWaitAny && len(futures) > 0 {
		if i, err := contextexec.WaitAny(b.ctx, futures...); err != nil {
			b.checkError(err, accepted...)
		} else if futures[i].State() != contextexec.Done {
			b.program.fixture.Failf("%v: WaitAny chose a future that is not done", b)
		}
	}
	if b.join != joinWait && len(futures) > 0 {
		if results, err := contextexec.WaitAll(b.ctx, futures...); results == nil {
			b.checkError(err, accepted...)
		}
	}
	for i, future := range futures {
		got, err := future.Wait(b.ctx)
		if future.State() != contextexec.Done {
			b.parent.exemptFromLimits()
		}
		b.checkResult(accepted[i], got, err)
	}
}

func callNode(ctx context.Context, n *node) (*node, error) { return n.call(ctx) }

func (b *batch) submitMap(e *contextexec.ContextExecutor) {
	fx := b.program.fixture
	results, err := e.Map(b.ctx, b.members, callNode)
	b.checkSharedError(err)
	if err == nil && !slices.Equal(results, b.members) {
		fx.Failf("%v: Map returned other results than its tasks did", b)
	}
	for i, n := range b.members {
		if b.continuesOnError() && n.ended.Load() && n.fault == fixture.NoFault && results[i] != n {
			fx.Failf("%v: Map dropped its result under WithContinueOnError", n)
		}
	}
	if errors.Is(err, factory.ErrClosed) && b.ctx.Err() == nil && !fx.Forced.Load() && b.members[0].runCount.Load() > 0 {
		fx.Failf("%v: a graceful shutdown aborted a Map that had begun", b)
	}
}

func (b *batch) submitStream(e *contextexec.ContextExecutor) {
	remaining := b.members
	var last error
	for got, err := range e.Stream(b.ctx, slices.Values(b.members), callNode) {
		last = err
		if len(remaining) == 0 {
			b.checkError(err)
			continue
		}
		b.checkResult(remaining[0], got, err)
		remaining = remaining[1:]
		if b.join == joinStreamBreak {
			for _, n := range remaining {
				n.maySkip = true
			}
			remaining = nil
			break
		}
	}
	b.markJoined()
	if len(remaining) > 0 {
		b.checkError(last, remaining...)
	}
}

// markJoined checks that no member is running, and forbids any to start.
func (b *batch) markJoined() {
	b.isJoined.Store(true)
	for _, n := range b.members {
		b.checkNotRunning(n)
	}
}

func (b *batch) checkNotRunning(n *node) {
	if n.runCount.Load() > 0 && !n.ended.Load() {
		b.program.fixture.Failf("%v: still ran when the call that waited for it returned", n)
	}
}

// checkResult checks what a wait for n alone returned.
func (b *batch) checkResult(n, got *node, err error) {
	if !n.ended.Load() || !errors.Is(err, n.fault.Outcome()) {
		b.checkError(err, n)
	} else if err == nil && got != n {
		b.program.fixture.Failf("%v: its result is another's", n)
	}
}

// checkSharedError checks the error of a Map, a ForEach or a Group.
func (b *batch) checkSharedError(err error) {
	b.markJoined()
	if err == nil {
		for _, n := range b.members {
			b.checkResult(n, n, nil)
		}
	} else if !slices.ContainsFunc(b.members, func(n *node) bool { return n.ended.Load() && errors.Is(err, n.fault.Outcome()) }) {
		b.checkError(err)
	}
	for _, n := range b.members {
		n.maySkip = err != nil && (!b.continuesOnError() || b.isExpectedError(err))
		if expected := n.fault.Outcome(); b.continuesOnError() && n.ended.Load() && expected != nil && !errors.Is(err, expected) {
			b.program.fixture.Failf("%v: its error is missing from %v under WithContinueOnError", n, err)
		}
	}
}

// checkError checks an error that is no member's outcome, and notes that the affected nodes
// may not run.
func (b *batch) checkError(err error, affected ...*node) {
	if !b.isExpectedError(err) {
		b.program.fixture.Failf("%v: got the error %v, about %v", b, err, affected)
	}
	for _, n := range affected {
		n.maySkip = true
	}
	if b.partition.IsOrdered() {
		b.parent.exemptFromLimits() // it also awaited the tasks ahead in the key
	}
}

// isExpectedError reports whether the program or an injected fault caused err.
func (b *batch) isExpectedError(err error) bool {
	switch fx := b.program.fixture; {
	case b.ctx.Err() != nil && errors.Is(err, context.Cause(b.ctx)) && errors.Is(err, b.ctx.Err()):
		return true
	case errors.Is(err, factory.ErrQueueTimeout):
		return b.mayTimeOut()
	case errors.Is(err, factory.ErrFull):
		return b.join == detachedTryGo || b.join == joinTryCall && (b.isExternal() || b.partition.Level.HasQueueLimit())
	case errors.Is(err, factory.ErrDeadlock):
		return b.program.mayDeadlock && b.parent != nil
	case errors.Is(err, fixture.ErrInit):
		return fx.FailedInitCount.Load() > 0
	case errors.Is(err, factory.ErrClosed):
		return fx.Forced.Load() || fx.Closing.Load() && b.isExternal()
	}
	return false
}
