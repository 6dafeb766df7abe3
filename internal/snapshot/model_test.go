package snapshot

import (
	"context"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
)

// sealingWrapper is a wrapper whose parent is sealed.
type sealingWrapper struct {
	funcContext
	parent context.Context
}

func (p sealingWrapper) Value(key any) any { return p.parent.Value(key) }

// Whatever Take removes from a chain or rebuilds, the values are those that a map
// would have after the same steps.
func TestRandomChainsAgainstMapModel(t *testing.T) { runInBothModes(t, testRandomChains) }

func testRandomChains(t *testing.T) {
	keys := []any{key("a"), key("b"), 7, new(int), new(int), struct{}{}}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		ctx, expected := context.Background(), map[any]any{}
		var checks []func()
		for step := range 60 {
			k := keys[random.IntN(len(keys))]
			var f *Filter
			switch random.IntN(20) {
			case 0, 1, 2, 3, 4, 5:
				value := []any{step, strconv.Itoa(step)}[random.IntN(2)]
				ctx, expected[k] = context.WithValue(ctx, k, value), value
				continue
			case 6:
				ctx, expected[k] = context.WithValue(ctx, k, nil), nil
				continue
			case 7, 8:
				ctx = withTimeout(ctx)
				continue
			case 9, 10:
				ctx = context.WithoutCancel(ctx)
				continue
			case 11:
				ctx = []context.Context{&spyContext{Context: ctx}, sealingWrapper{parent: ctx}, wrapOpaquely(ctx)}[random.IntN(3)]
				continue
			case 12:
				ctx = WithBoundary(ctx)
				continue
			case 13, 14:
				f, expected[k] = &Filter{Without: []any{k}}, nil
			case 15:
				f = &Filter{Only: keys[:4]}
				expected[keys[4]], expected[keys[5]] = nil, nil
			}
			holder, expectedThen := takeTask(t, ctx, f), maps.Clone(expected)
			ctx = holder
			checks = append(checks, func() { // later steps must not change it
				for _, k := range keys {
					if got := holder.Value(k); got != expectedThen[k] {
						t.Fatalf("seed %d, step %d: %v is %v, expected %v", seed, step, k, got, expectedThen[k])
					}
				}
			})
		}
		for _, check := range checks {
			check()
		}
	}
}

// cyclicWrapper is a wrapper that also points to a context that was derived from it.
type cyclicWrapper struct {
	context.Context
	Child context.Context
}

func TestWrapperCycle(t *testing.T) {
	k := &cyclicWrapper{Context: withKeys(t.Context(), "a")}
	k.Child = withKeys(k, "b")
	if got := listVisibleKeys(takeTask(t, k.Child, nil)); got != "ab" {
		t.Errorf("values %q, expected ab", got)
	}
}

func TestDeepWrapperChain(t *testing.T) {
	ctx := withKeys(t.Context(), "a")
	for range 2 * maxWrappers {
		ctx = &cyclicWrapper{ctx, ctx} // with 2^64 paths to the root
	}
	if got := listVisibleKeys(takeTask(t, ctx, nil)); got != "a" {
		t.Errorf("values %q, expected a", got)
	}
}

// lockingWrapper changes its parent under a lock.
type lockingWrapper struct {
	funcContext
	mu     sync.Mutex
	parent context.Context
}

func (s *lockingWrapper) Value(key any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parent.Value(key)
}

// The race detector fails this if Take reads the field.
func TestWrapperWithLockedParentField(t *testing.T) {
	s := &lockingWrapper{parent: withKeys(t.Context(), "a")}
	var other sync.WaitGroup
	other.Go(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.parent = withKeys(s.parent, "b")
	})
	holder := takeTask(t, s, nil)
	other.Wait()
	if listVisibleKeys(holder) != "ab" {
		t.Errorf("values %q, expected ab", listVisibleKeys(holder))
	}
}
