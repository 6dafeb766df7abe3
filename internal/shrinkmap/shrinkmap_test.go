package shrinkmap

import (
	"maps"
	"testing"
)

func TestContentsAfterRebuilding(t *testing.T) {
	const count = 16 * minPeak
	var m Map[int, int]
	for key := range count {
		m.Set(key, -key)
	}
	for key := 2; key < count; key++ {
		m.Delete(key)
	}
	if got := maps.Collect(m.All); !maps.Equal(got, map[int]int{0: 0, 1: -1}) || m.Get(1) != -1 || m.peak > minPeak {
		t.Errorf("got %v in a map with a peak of %d, expected two items in a rebuilt map", got, m.peak)
	}
}
