package partitions

import (
	"context"
	"slices"
	"testing"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

func newEmptyTree() *Tree {
	s, a, tree := new(scheduler.Scheduler), new(admission.Controller), new(Tree)
	s.Init(8)
	a.Init(&s.Root, 8)
	tree.Init(s, a)
	return tree
}

type pathKey struct{}

// keyAt returns a key function that reads one element of the path in its context.
func keyAt(index int) func(context.Context) string {
	return func(ctx context.Context) string { return ctx.Value(pathKey{}).([]string)[index] }
}

func acquirePath(t *testing.T, tree *Tree, level *Level, path ...string) *Node {
	t.Helper()
	var route Route
	if err := level.FindRoute(context.WithValue(t.Context(), pathKey{}, path), &route); err != nil {
		t.Fatal(err)
	}
	return tree.Acquire(&route)
}

func TestNodesExistWhileAcquired(t *testing.T) {
	tree, tenants := newEmptyTree(), NewKeyedLevel(nil, keyAt(0), 4)
	hosts := NewOrderedLevel(NewLevel(tenants, 2), keyAt(1))
	first, same, other := acquirePath(t, tree, hosts, "a", "x"), acquirePath(t, tree, hosts, "a", "x"), acquirePath(t, tree, hosts, "b", "x")
	if first != same || first == other || first.Keys().String() != "a/x" || other.Keys().String() != "b/x" {
		t.Errorf("got the nodes %v, %v and %v, expected a/x twice and b/x", first.Keys(), same.Keys(), other.Keys())
	}
	var limits []int
	for p := first.Partition; p != nil; p = p.Parent() {
		limits = append(limits, p.Limit())
	}
	if expected := []int{1, scheduler.Unlimited, 2, 4, scheduler.Unlimited, 8}; !slices.Equal(limits, expected) {
		t.Errorf("the limits up to the root are %v, expected %v", limits, expected)
	}
	for i, n := range []*Node{first, same, other} {
		tree.Release(n)
		if got := len(slices.Collect(hosts.Nodes)); got != 2-i {
			t.Errorf("the level has %d nodes after %d releases, expected %d", got, i+1, 2-i)
		}
	}
	if children := slices.Collect(tree.Root.Children); len(children) != 0 {
		t.Errorf("the root has %d children left", len(children))
	}
}

func TestOverridesApplyToPresentAndFutureNodes(t *testing.T) {
	tree, tenants := newEmptyTree(), NewKeyedLevel(nil, keyAt(0), 4)
	present, other := acquirePath(t, tree, tenants, "present"), acquirePath(t, tree, tenants, "other")
	for _, err := range []error{
		tree.SetKeyLimit(tenants, "present", 1), tree.SetKeyWeight(tenants, "present", 3),
		tree.SetKeyLimit(tenants, "future", 7), tree.SetLimit(tenants, 2),
		tree.SetKeyLimit(tenants, "other", 9), tree.SetKeyLimit(tenants, "other", 0),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for n, expected := range map[*Node][2]int{present: {1, 3}, other: {2, 1}, acquirePath(t, tree, tenants, "future"): {7, 1}} {
		if got := [2]int{n.Partition.Limit(), n.Partition.Weight()}; got != expected {
			t.Errorf("the limit and weight of %v are %v, expected %v", n.Keys(), got, expected)
		}
	}
}
