// Package tasktree generates, runs and audits trees of tasks that submit to their own pool, or
// to a second one, and wait.
package tasktree

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
	"github.com/ctxpool/ctxpool/soak/internal/random"
)

// A Program is random nested work. Its tasks are nodes. The nodes that are submitted together
// are a batch, and a node may have child batches, which it submits. Each root
// is a batch that is submitted from outside the pool, and with its descendants forms a tree.
//
// Unless mayDeadlock is set, every wait must complete: no task holds state, none waits for an
// ordered key, and each tree keeps to one path of partitions, so that no two tasks each hold a
// permit that the other needs. Nor does a tree return to a partition with a queue limit, which
// its own ancestors may fill. With mayDeadlock, a wait may return ErrDeadlock, but must not hang.
type Program struct {
	config      fixture.Config
	mayDeadlock bool
	roots       []*batch
	nodes       []*node
	faults      []fixture.InjectedFault
	secondMax   int // the size of the second pool; 0 if there is none

	// Set by Run. Faults are injected only into the first.
	fixture, secondFixture *fixture.Fixture
}

// maxNodes is the size past which a program's nodes get no more children.
const maxNodes = 60

// One program in burstPeriod has bursts.
const burstPeriod = 32

// overflowAllowance is how many tasks one task may add to its own full pool without blocking.
const overflowAllowance = 1024

// NewRandomProgram returns a Program for a small pool on cfg's library.
func NewRandomProgram(source random.Source, cfg fixture.Config) *Program {
	p := &Program{config: fixture.RandomizeConfig(source, cfg)}
	p.mayDeadlock = random.OneIn(source, 6) || p.config.Stateful
	if !p.mayDeadlock && random.OneIn(source, 4) {
		p.secondMax = 1 + source.IntN(3)
	}
	isFaultFree := source.IntN(2) == 0 // nothing fails or is cancelled, so all of it runs
	for range 1 + source.IntN(5) {
		p.roots = append(p.roots, p.newRandomBatch(source, nil, partition.NewRandomID(source), false, source.IntN(5), isFaultFree))
	}
	if random.OneIn(source, burstPeriod) {
		p.addBursts(source, isFaultFree)
	}
	extraActions := []fixture.Action{fixture.ActionShutdown, fixture.ActionForcedShutdown}
	if p.mayDeadlock {
		extraActions = append(extraActions, fixture.ActionFailInit)
	}
	p.faults = fixture.NewRandomFaults(source, cfg, len(p.nodes), extraActions...)
	p.faults = append(p.faults, fixture.NewRandomChanges(source, len(p.nodes), 3, func() partition.ID {
		return random.Choose(source, p.nodes...).batch.partition
	})...)
	return p
}

// addBursts adds up to three bursts. A task that has used its allowance may come to await any
// queued task. So a program that must not deadlock gets only one, and none if a task of it can
// block at a queue limit.
func (p *Program) addBursts(source random.Source, isFaultFree bool) {
	candidates, count := p.nodes, 1
	if p.mayDeadlock {
		count += source.IntN(3)
	} else if slices.ContainsFunc(p.nodes, func(n *node) bool { return n.batch.parent != nil && n.batch.partition.Level.HasQueueLimit() }) {
		return
	}
	for range count {
		p.addBurst(source, random.Choose(source, candidates...), isFaultFree)
	}
}

// addBurst makes parent submit more tasks than its allowance.
func (p *Program) addBurst(source random.Source, parent *node, isFaultFree bool) {
	if len(parent.children) > 0 && !p.mayDeadlock {
		return
	}
	b := p.newBatch(source, parent)
	b.join = random.Choose(source, detachedGo, detachedPoolGo, joinGroup, joinWaitAll)
	b.isOnSecondPool = parent.batch.isOnSecondPool
	switch own := parent.batch.partition; {
	case b.join == detachedPoolGo:
	case p.mayDeadlock:
		b.partition = random.Choose(source, own, partition.ID{}, partition.NewRandomID(source))
	case !own.IsOrdered():
		b.partition = random.Choose(source, own, partition.ID{})
	}
	b.addRandomMembers(source, isFaultFree)
	if p.mayDeadlock { // these are the oldest tasks, which parent may come to await
		for _, n := range b.members {
			n.children = []*batch{p.newRandomBatch(source, n, b.partition, false, 0, isFaultFree)}
		}
	}
	for range overflowAllowance + 64 + source.IntN(256) {
		b.addMember(&node{})
	}
	parent.children = append(parent.children, b)
}

// newBatch returns an empty batch in the default partition, with a random method and executor.
func (p *Program) newBatch(source random.Source, parent *node) *batch {
	return &batch{program: p, parent: parent, join: joinMethod(source.IntN(int(joinMethodCount))), executor: fixture.ExecutorKind(source.IntN(int(fixture.ExecutorKindCount)))}
}

func (b *batch) addMember(n *node) {
	n.batch, n.execution.Partition = b, b.partition
	b.members, b.program.nodes = append(b.members, n), append(b.program.nodes, n)
}

// addRandomMembers also decides whether b is cancelled.
func (b *batch) addRandomMembers(source random.Source, isFaultFree bool) {
	if !isFaultFree && random.OneIn(source, 6) {
		b.cancellation = random.Choose(source, cancelledByMember, cancelledConcurrently)
	}
	for range 1 + source.IntN(4) {
		n := &node{duration: source.IntN(3)}
		if !isFaultFree && random.OneIn(source, 6) {
			n.fault = random.Choose(source, fixture.TaskFails, fixture.TaskPanics, fixture.TaskExits)
		}
		b.addMember(n)
	}
}

// newCrossPoolBatch makes a batch whose descendants are on either pool. No pool detects a cycle
// through both, so these must be able to run on inherited permits alone: they are in the default
// partition or in scope, whose permits an ancestor holds on the first pool, and only those that
// are awaited from the start have children.
func (p *Program) newCrossPoolBatch(source random.Source, parent *node, scope partition.ID, isOnSecondPool bool, depth int, isFaultFree bool) *batch {
	b := p.newBatch(source, parent)
	b.isOnSecondPool = isOnSecondPool
	if !isOnSecondPool && b.join != detachedPoolGo && !scope.IsOrdered() && !scope.Level.HasQueueLimit() {
		b.partition = random.Choose(source, scope, partition.ID{})
	}
	b.addRandomMembers(source, isFaultFree)
	for _, n := range b.members {
		if b.join.isSynchronous() && depth > 0 && len(p.nodes) < maxNodes {
			n.children = []*batch{p.newCrossPoolBatch(source, n, scope, isOnSecondPool == random.OneIn(source, 4), depth-1, isFaultFree)}
		}
	}
	return b
}

// newRandomBatch makes a batch in scope, or in a partition that contains scope. hasSibling
// says that parent has another batch.
func (p *Program) newRandomBatch(source random.Source, parent *node, scope partition.ID, hasSibling bool, depth int, isFaultFree bool) *batch {
	if p.secondMax > 0 && parent != nil && !hasSibling && random.OneIn(source, 2) {
		return p.newCrossPoolBatch(source, parent, parent.batch.partition, true, depth+1, isFaultFree)
	}
	b := p.newBatch(source, parent)
	if p.mayDeadlock && random.OneIn(source, 2) {
		scope = partition.NewRandomID(source)
	}
	if b.join != detachedPoolGo {
		partitions := append([]partition.ID{scope, scope, {}}, scope.Path()...)
		b.partition = random.Choose(source, partitions...)
		if b.partition.IsOrdered() && parent != nil && !p.mayDeadlock && b.join != detachedTryGo {
			b.partition = b.partition.Parent()
		}
	}
	if b.join.isDetached() || hasSibling {
		// It may run while its parent waits only for other work, and then it cannot inherit the
		// parent's permits. So what it awaits must need none that it lacks.
		scope = b.partition
	}
	if scope.Level.HasQueueLimit() && !p.mayDeadlock && parent != nil && parent.batch.partition == scope {
		scope = b.partition
	}
	b.addRandomMembers(source, isFaultFree)
	for _, n := range b.members {
		batches := random.Choose(source, 0, 1, 1, 1, 2)
		for range batches {
			if depth > 0 && len(p.nodes) < maxNodes {
				n.children = append(n.children, p.newRandomBatch(source, n, scope, batches > 1, depth-1, isFaultFree))
			}
		}
	}
	return b
}

// GoString is what a failed property prints of its input.
func (p *Program) GoString() string { return p.String() }

// String describes the whole program and its progress.
func (p *Program) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%+v, mayDeadlock %t, secondMax %d, faults %v\n", p.config, p.mayDeadlock, p.secondMax, p.faults)
	var describe func(indent string, batches []*batch)
	describe = func(indent string, batches []*batch) {
		for _, b := range batches {
			fmt.Fprintf(&text, "%s%v\n", indent, b)
			for i, n := range b.members {
				if i >= 4 && i < len(b.members)-1 { // of a burst
					continue
				}
				fmt.Fprintf(&text, "%s  task %d has duration %d and %v: %s\n", indent, n.index(), n.duration, n.fault, n.describeProgress())
				describe(indent+"    ", n.children)
			}
		}
	}
	describe("", p.roots)
	return text.String()
}

// RunRandomProgram generates a Program and runs it.
func RunRandomProgram(cfg fixture.Config, rng *rand.Rand, tracker *fixture.Tracker) (factory.Stats, error) {
	return NewRandomProgram(rng, cfg).Run(tracker)
}

// Run runs the program once, on a new pool, and returns the first defect.
func (p *Program) Run(tracker *fixture.Tracker) (factory.Stats, error) {
	fx, err := fixture.New(p.config, p, tracker)
	if err != nil {
		return factory.Stats{}, err
	}
	p.fixture = fx
	fixtures := []*fixture.Fixture{fx}
	if p.secondMax > 0 {
		config := p.config
		config.PoolConfig.Max, config.Borrowed = p.secondMax, false
		if p.secondFixture, err = fixture.New(config, p, tracker); err != nil {
			return factory.Stats{}, err
		}
		fixtures = append(fixtures, p.secondFixture)
	}
	for _, n := range p.nodes {
		n.execution = n.batch.getFixture().NewExecution(n.execution.Partition)
	}
	fx.RunWithFaults(p.faults, func() {
		var wg sync.WaitGroup
		for _, root := range p.roots {
			wg.Go(func() { root.submit(fixture.NewLabelledContext("root")) })
		}
		wg.Wait()
		fx.WaitUntilIdle()
		if p.secondFixture != nil { // a future that was cancelled may still run there
			p.secondFixture.WaitUntilIdle()
		}
	})
	for _, fx := range fixtures {
		fx.Close()
		p.audit(fx)
		err = errors.Join(err, fx.Err())
	}
	if err != nil {
		return factory.Stats{}, err
	}
	return fx.Pool.Stats(), nil
}

// audit checks the nodes and the counters of the pool of fx, after the shutdown.
func (p *Program) audit(fx *fixture.Fixture) {
	var executions []*fixture.Execution
	var succeeded, failed uint64
	var reported, applied, timedOut int64
	mayAbort := fx.Forced.Load() || fx.FailedInitCount.Load() > 0
	for _, n := range p.nodes {
		if n.batch.getFixture() != fx {
			continue
		}
		executions = append(executions, &n.execution)
		b, runs := n.batch, n.runCount.Load()
		switch {
		case runs > 1 || runs == 1 && n.rejected:
			fx.Failf("%v: ran %d times, and was rejected: %t", n, runs, n.rejected)
		case runs == 1:
			if n.fault == fixture.NoFault {
				succeeded++
			} else {
				failed++
			}
			if n.fault == fixture.TaskPanics || n.fault != fixture.NoFault && b.join.isDetached() {
				reported++
			}
			if b.executor != fixture.PlainExecutor && b.join != detachedPoolGo {
				applied++
			}
		case !b.submitted || n.maySkip:
		case b.join.isDetached() && b.mayTimeOut():
			timedOut++
		case !b.join.isDetached() || !mayAbort:
			fx.Failf("%v: never ran, and no error reported that", n)
		}
		if i := slices.Index(b.members, n); i > 0 && runs == 1 && b.partition.IsOrdered() && n.execution.StartTime.Load() < b.members[i-1].execution.StartTime.Load() {
			fx.Failf("%v: ran before the member ahead of it", n)
		}
	}
	fx.AuditOrder(executions)
	fx.AuditIdle()
	if s := fx.Pool.Stats(); s.Succeeded != succeeded || s.Failed != failed {
		fx.Failf("the pool counts %+v, but %d tasks succeeded and %d failed", s, succeeded, failed)
	}
	if reportCount := fx.ReportedFailures.Load(); reportCount != reported {
		fx.Failf("the error handler received %d failures, expected %d", reportCount, reported)
	}
	if reportCount := fx.ReportedQueueTimeouts.Load(); reportCount > timedOut || reportCount < timedOut && !mayAbort {
		fx.Failf("the error handler received %d queue timeouts, expected %d", reportCount, timedOut)
	}
	if applies, restores := fx.NodeApplyCount.Load(), fx.NodeRestoreCount.Load(); applies != applied || restores != applied {
		fx.Failf("%d applies and %d restores, expected %d", applies, restores, applied)
	}
}
