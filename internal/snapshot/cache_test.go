package snapshot

import (
	"context"
	"reflect"
	"runtime"
	"runtime/pprof"
	"testing"
	"weak"
)

// takeUntilCached takes ctx so often that the odds of not being sampled twice are 1e-26.
func takeUntilCached(t *testing.T, ctx context.Context) (isCached bool) {
	for range 64 * samplingInterval {
		takeTask(t, ctx, nil)
		if lookUpCache(reflect.ValueOf(ctx)) != nil {
			return true
		}
	}
	return false
}

func TestCacheWithMutableAndImmutableChains(t *testing.T) {
	cancelled, cancel := context.WithCancel(newChain(3))
	defer cancel()
	for _, c := range []struct {
		ctx      context.Context
		expected bool
	}{
		{newChain(3), true}, {withTimeout(newChain(3)), true}, {cancelled, true},
		{withKeys(&spyContext{Context: newChain(3)}, "a"), false}, {withKeys(wrapOpaquely(newChain(3)), "a"), false},
	} {
		if got := takeUntilCached(t, c.ctx); got != c.expected {
			t.Errorf("%v: isCached is %t", c.ctx, got)
		}
	}
}

func TestCachedChainLabels(t *testing.T) {
	ctx := withKeys(withLabel(context.Background(), "alice"), "a")
	isCached := takeUntilCached(t, ctx)
	if user, _ := pprof.Label(takeTask(t, ctx, nil), "user"); !isCached || user != "alice" {
		t.Errorf("isCached is %t, and the label is %q", isCached, user)
	}
}

func TestCacheEvictionAfterCollection(t *testing.T) {
	large := new([64]byte)
	reference := weak.Make(large)
	ctx := context.WithValue(context.Background(), key("large"), large)
	if !takeUntilCached(t, ctx) {
		t.Fatal("it was not cached")
	}
	address := reflect.ValueOf(ctx).Pointer()
	for collections := 0; reference.Value() != nil; collections++ {
		runtime.GC()
		if collections == 1000 { // the cleanup runs on a goroutine of the runtime's
			t.Fatal("it is still held")
		}
	}
	var others []context.Context // kept, so that each takes a new address
	for len(others) < 1<<18 {
		other := withKeys(context.Background(), "a")
		if top := reflect.ValueOf(other); top.Pointer() == address {
			if lookUpCache(top) != nil {
				t.Error("another context at the same address was taken for it")
			}
			return
		}
		others = append(others, other)
	}
	t.Skip("the allocator did not reuse the address")
}
