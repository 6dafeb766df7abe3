package fastpath

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// newQueueAt returns a closed queue whose next position is the given one.
func newQueueAt(size int, position uint32) *Queue[int] {
	q := new(Queue[int])
	q.Allocate(size)
	q.ownerHead, q.ownerTail = position, position
	for offset := range uint32(q.Size()) {
		q.slotAt(position + offset).sequence.Store(position + offset)
	}
	return q
}

func TestAllocatedSize(t *testing.T) {
	for requested, expected := range map[int]int{0: 2, 2: 2, 3: 4, 1026: 2048, 1 << 30: MaxSize} {
		if got := newQueueAt(requested, 0).Size(); got != expected {
			t.Errorf("Allocate(%d) made %d slots, expected %d", requested, got, expected)
		}
	}
}

func TestQueueAgainstSliceModelAcrossWraparound(t *testing.T) {
	random, q := rand.New(rand.NewPCG(1, 0)), newQueueAt(8, math.MaxUint32-1000)
	var model []int
	for item := 0; item < 10_000; {
		limit := random.IntN(10)
		q.Open(limit)
		var pushedCount, poppedCount uint32
		for range random.IntN(20) {
			if random.IntN(2) == 0 {
				item++
				hasCapacity := len(model) < min(limit, q.Size())
				if got := q.Push(item); got == Closed || (got == Pushed) != hasCapacity {
					t.Fatalf("Push with length %d and limit %d returned %d", len(model), limit, got)
				}
				if hasCapacity {
					model, pushedCount = append(model, item), pushedCount+1
				}
			} else if got, ok := q.Pop(); ok != (len(model) > 0) || ok && got != model[0] {
				t.Fatalf("Pop returned %d, %t from %v", got, ok, model)
			} else if ok {
				model, poppedCount = model[1:], poppedCount+1
			}
		}
		if pushed, popped := q.Close(); pushed != pushedCount || popped != poppedCount {
			t.Fatalf("Close counted %d and %d, expected %d and %d", pushed, popped, pushedCount, poppedCount)
		}
		if _, ok := q.Pop(); ok || q.Push(0) != Closed {
			t.Fatal("a closed queue allowed a Push or a Pop")
		}
		if q.Len() > 0 && random.IntN(2) == 0 {
			if got := q.Take(); got != model[0] {
				t.Fatalf("Take returned %d from %v", got, model)
			}
			model = model[1:]
		} else if q.Len() < q.Size() {
			item++
			q.Append(item)
			model = append(model, item)
		}
		if got := slices.Collect(q.Items); !slices.Equal(got, model) {
			t.Fatalf("the items are %v, expected %v", got, model)
		}
	}
}

// raceWithOwner has several goroutines push and pop, attemptCount times each, while the owner
// closes the queue, takes an item and opens it with another limit. Every item that was pushed
// must come out once, and the length must never pass the limit.
func raceWithOwner(t *testing.T, attemptCount, closeCount int, yield func()) {
	const goroutineCount = 2
	q := newQueueAt(4, math.MaxUint32-2)
	limit, length := 3, 0
	q.Open(limit)
	var pushed, popped [goroutineCount][]int
	var goroutines sync.WaitGroup
	for index := range goroutineCount {
		goroutines.Go(func() {
			for attempt := range attemptCount {
				if item := attempt*goroutineCount + index; q.Push(item) == Pushed {
					pushed[index] = append(pushed[index], item)
				}
				yield()
			}
		})
		goroutines.Go(func() {
			for range attemptCount {
				if item, ok := q.Pop(); ok {
					popped[index] = append(popped[index], item)
				}
				yield()
			}
		})
	}
	var taken []int
	for round := range closeCount {
		yield()
		q.Close()
		if q.Len() > max(limit, length) {
			t.Errorf("the length grew from %d to %d under a limit of %d", length, q.Len(), limit)
		}
		if q.Len() > 0 && round%2 == 0 {
			taken = append(taken, q.Take())
		}
		limit, length = 1+round%4, q.Len()
		q.Open(limit)
	}
	goroutines.Wait()
	q.Close()
	in, out := slices.Concat(pushed[:]...), slices.Concat(slices.Concat(popped[:]...), taken, slices.Collect(q.Items))
	slices.Sort(in)
	slices.Sort(out)
	if !slices.Equal(in, out) {
		t.Errorf("%d items were pushed, and %d came out", len(in), len(out))
	}
}

func TestConcurrentUseWithClosing(t *testing.T) { raceWithOwner(t, 20_000, 5000, func() {}) }
