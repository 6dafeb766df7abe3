package freelist

import "testing"

func TestListKeepsAtMostItsCapacity(t *testing.T) {
	var l List[int]
	for range 2 * capacity {
		l.Put(new(1))
	}
	reusedCount := 0
	for range 2 * capacity {
		reusedCount += *l.Get()
	}
	if reusedCount != capacity {
		t.Errorf("%d objects were reused, expected %d", reusedCount, capacity)
	}
}
