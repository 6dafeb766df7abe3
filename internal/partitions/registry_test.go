package partitions

import (
	"runtime"
	"slices"
	"testing"
)

func TestRegistryWithCollectedLevels(t *testing.T) {
	const levelsPerRound = 100
	var registry Registry
	retained := []*Level{NewLevel(nil, 1), NewLevel(nil, 2)}
	for _, l := range retained {
		registry.Add(l)
	}
	for range 20 {
		for range levelsPerRound {
			registry.Add(NewLevel(nil, 3))
		}
		runtime.GC()
	}
	if got := len(registry.levels); got > 3*levelsPerRound {
		t.Errorf("the registry has %d references, expected at most %d", got, 3*levelsPerRound)
	}
	if got := registry.List(10); !slices.Equal(got, retained) {
		t.Errorf("List(10) = %v, expected %v", got, retained)
	}
	if got := registry.List(1); !slices.Equal(got, retained[:1]) {
		t.Errorf("List(1) = %v, expected %v", got, retained[:1])
	}
}
