package list

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListAgainstSliceModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var l List[int]
	var nodes [6]Node[int]
	var expected []int
	for range 10_000 {
		i := r.IntN(len(nodes))
		n, in := &nodes[i], slices.Contains(expected, i)
		without := slices.DeleteFunc(slices.Clone(expected), func(v int) bool { return v == i })
		switch op := r.IntN(4); {
		case op < 2:
			l.PushBack(n, i)
			if !in {
				expected = append(expected, i)
			}
		case op == 2 && in && r.IntN(2) == 0:
			l.MoveToFront(n)
			expected = slices.Insert(without, 0, i)
		case op == 2 && in:
			l.MoveToBack(n)
			expected = append(without, i)
		default:
			l.Remove(n)
			expected = without
		}
		var backward []int
		for node := l.Last(); node != nil; node = node.previous {
			backward = slices.Insert(backward, 0, node.Value)
		}
		if got := slices.Collect(l.All); !slices.Equal(got, expected) || !slices.Equal(backward, expected) || l.Contains(n) != slices.Contains(expected, i) {
			t.Fatalf("got %v forward and %v backward, expected %v", got, backward, expected)
		}
	}
}
