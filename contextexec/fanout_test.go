package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// A hundred requests at once that each submit one more task and wait all complete.
func TestConcurrentRequestsWithNestedSubmit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, latch := fx.NewPool(2), fx.NewLatch()
		wait := fx.StartConcurrently(100, "a request", func(i int) {
			name := fmt.Sprint("user", i)
			fx.AssertErrorIs(pooltest.ViaSubmit.Submit(fx.ContextFor(name), p.Executor, latch.Then(pooltest.ViaSubmit.Nest(p.Executor, fx.CheckUser(name)))), nil, "the outcome")
		})
		p.WaitUntilQueued(98)
		latch.Release()
		wait()
		p.AssertIdleStats(factory.Stats{Succeeded: 200})
	}, pooltest.Borrowed)
}

// One group traverses a tree that is far wider than the queue, within the queue's bound.
func TestGroupTraversalWiderThanQueue(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		traverseTree(fx, factory.Config{Max: 2, Queue: 8}, 1000)
	}, pooltest.Borrowed)
}

// A merge sort by Submit and Wait completes.
func TestMergeSortWithSubmitAndWait(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(4)
		var sort func(in []int) func(context.Context) ([]int, error)
		sort = func(in []int) func(context.Context) ([]int, error) {
			return func(ctx context.Context) (out []int, err error) {
				if len(in) == 1 {
					return in, nil
				}
				var halves [2]*contextexec.Future[[]int]
				for i, half := range [][]int{in[:len(in)/2], in[len(in)/2:]} {
					halves[i], err = p.Executor.Submit(ctx, sort(half))
					if err != nil {
						return nil, err
					}
				}
				left, leftErr := halves[0].Wait(ctx)
				right, rightErr := halves[1].Wait(ctx)
				return slices.Sorted(slices.Values(slices.Concat(left, right))), errors.Join(leftErr, rightErr)
			}
		}
		backwards := pooltest.SequenceSlice(16)
		slices.Reverse(backwards)
		for range 20 {
			fx.StartCall("the sort", func() error {
				sorted, err := p.Executor.Call(fx.Context, sort(backwards))
				fx.AssertEqual(sorted, pooltest.SequenceSlice(16), "the result")
				return err
			}).AssertReturns(nil)
		}
	}, pooltest.Borrowed, pooltest.RealClock)
}

// traverseTree has one group visit a tree of so many entries, with a task for each.
func traverseTree(fx *pooltest.Fixture, cfg factory.Config, entries int) {
	p := fx.NewPoolWithConfig(cfg)
	group := contextexec.NewGroup(fx.Context, p.Executor)
	fx.RequireNoError(group.Go(fx.Context, newFanOutTask(group.Go, 0, entries, 30, func(context.Context) error {
		s := p.Stats()
		fx.AssertAtMost(int(s.Accepted-s.Succeeded)-s.Queued, s.Max, "tasks that have started and not finished")
		return nil
	})), "Group.Go")
	fx.StartCall("Wait", group.Wait).AssertReturns(nil)
	p.AssertIdleStats(factory.Stats{Succeeded: uint64(entries)})
}

// newFanOutTask returns the task for one node of a tree, whose nodes are numbered level
// by level. It calls visit, and adds a task for each child.
func newFanOutTask(add pooltest.SubmitFunc, node, nodes, children int, visit factory.Task) factory.Task {
	return func(ctx context.Context) error {
		err := visit(ctx)
		for child := node*children + 1; err == nil && child <= (node+1)*children && child < nodes; child++ {
			err = add(ctx, newFanOutTask(add, child, nodes, children, visit))
		}
		return err
	}
}
