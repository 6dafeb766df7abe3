package snapshot

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"
	"weak"
)

type key string

// task is a Holder, as the scheduler's tasks are.
type task struct {
	context.Context
	snapshot Snapshot
}

func (t *task) Snapshot() *Snapshot { return &t.snapshot }
func (t *task) Value(key any) any   { return t.snapshot.Value(key) }

func takeTask(t testing.TB, ctx context.Context, f *Filter) *task {
	t.Helper()
	s, err := Take(ctx, f)
	if err != nil {
		t.Fatal(err)
	}
	return &task{context.Background(), s}
}

func withKeys(ctx context.Context, keys ...key) context.Context {
	for _, k := range keys {
		ctx = context.WithValue(ctx, k, string(k))
	}
	return ctx
}

// listVisibleKeys returns those of the keys a to d that ctx has.
func listVisibleKeys(ctx context.Context) (keys string) {
	for _, k := range "abcd" {
		value, _ := ctx.Value(key(k)).(string)
		keys += value
	}
	return keys
}

func withTimeout(ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	cancel()
	return ctx
}

func withLabel(ctx context.Context, user string) context.Context {
	return pprof.WithLabels(ctx, pprof.Labels("user", user))
}

// spyContext counts its lookups, and answers a lookup of itself with the stack's depth.
type spyContext struct {
	context.Context
	lookups int
}

func (s *spyContext) Value(key any) any {
	s.lookups++
	if key == any(s) {
		return runtime.Callers(0, make([]uintptr, 4096))
	}
	return s.Context.Value(key)
}

func TestZeroSnapshot(t *testing.T) {
	empty := &task{Context: context.Background()}
	if got := listVisibleKeys(empty) + listVisibleKeys(takeTask(t, withKeys(empty, "a"), nil)); got != "a" {
		t.Errorf("values %q, expected a", got)
	}
	if size := reflect.TypeFor[Snapshot]().Size(); size > 32 {
		t.Errorf("a Snapshot takes %d bytes of every task", size)
	}
}

func TestFilters(t *testing.T) { runInBothModes(t, testFilters) }

func testFilters(t *testing.T) {
	root := withLabel(withKeys(t.Context(), "a", "b", "c"), "alice")
	for _, c := range []struct {
		filter   *Filter
		expected string
	}{
		{nil, "abc"},
		{&Filter{Only: []any{}}, ""},
		{&Filter{Only: []any{key("a"), key("d")}}, "a"},
		{&Filter{Without: []any{key("b"), labelsKey}}, "ac"},
		{&Filter{Only: []any{key("a"), key("b")}, Without: []any{key("a")}}, "b"},
	} {
		holder := takeTask(t, root, nil)
		for _, ctx := range []context.Context{root, holder, withTimeout(holder), withKeys(holder, "c", "b")} {
			got := takeTask(t, ctx, c.filter)
			if user, _ := pprof.Label(got, "user"); listVisibleKeys(got) != c.expected || user != "alice" {
				t.Errorf("%v of a %T: values %q and label %q, expected %q and alice", c.filter, ctx, listVisibleKeys(got), user, c.expected)
			}
		}
	}
}

func TestHiddenValueInNestedSnapshot(t *testing.T) {
	hidden := takeTask(t, withKeys(t.Context(), "a", "b"), &Filter{Without: []any{key("a")}})
	if got := listVisibleKeys(takeTask(t, withKeys(hidden, "b"), nil)); got != "b" {
		t.Errorf("nested work sees %q, expected b", got)
	}
	if got := listVisibleKeys(takeTask(t, withKeys(hidden, "a"), nil)); got != "ab" {
		t.Errorf("nested work that sets it sees %q, expected ab", got)
	}
}

func TestContextRetentionByOnly(t *testing.T) {
	large := new([64]byte)
	reference := weak.Make(large)
	kept := takeTask(t, withKeys(context.WithValue(t.Context(), key("large"), large), "a"), &Filter{Only: []any{key("a")}})
	runtime.GC()
	if reference.Value() != nil || listVisibleKeys(kept) != "a" {
		t.Errorf("the large value is at %p, and the values are %q", reference.Value(), listVisibleKeys(kept))
	}
}

func TestPrivateKeysAfterTake(t *testing.T) {
	spy := &spyContext{Context: withLabel(t.Context(), "alice")}
	first := takeTask(t, spy, nil)
	spy.lookups = 0
	for _, ctx := range []context.Context{first, withKeys(first, "a"), context.WithoutCancel(first), &spyContext{Context: first}, wrapOpaquely(first)} {
		next := takeTask(t, withTimeout(ctx), nil)
		_ = context.Cause(withTimeout(next))
		if user, _ := pprof.Label(next, "user"); user != "alice" || next.Value(cancelKey) != nil {
			t.Errorf("through a %T: label %q and canceller %v", ctx, user, next.Value(cancelKey))
		}
	}
	if spy.lookups != 0 {
		t.Errorf("%d lookups reached the user's context", spy.lookups)
	}
}

// funcContext is a wrapper whose parent reflection cannot see.
type funcContext func(key any) any

func (funcContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (funcContext) Done() <-chan struct{}       { return nil }
func (funcContext) Err() error                  { return nil }
func (f funcContext) Value(key any) any         { return f(key) }

func wrapOpaquely(ctx context.Context) context.Context { return funcContext(ctx.Value) }

func TestSetLabels(t *testing.T) {
	defer new(Snapshot).SetLabels()
	hasLabel := func(user string) bool {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			t.Fatal(err)
		}
		return strings.Contains(profile.String(), `"user":"`+user+`"`)
	}
	takeTask(t, withLabel(t.Context(), "alice"), nil).snapshot.SetLabels()
	if !hasLabel("alice") {
		t.Error("the goroutine lacks the label")
	}
	takeTask(t, t.Context(), nil).snapshot.SetLabels()
	if hasLabel("alice") {
		t.Error("the goroutine kept the label")
	}
}

func TestChainLengthAfterResubmission(t *testing.T) { runInBothModes(t, testResubmission) }

// runInBothModes runs test as in a program that does not link fasthttp, and as in one that does.
func runInBothModes(t *testing.T, test func(*testing.T)) {
	defer func(original bool) { clonesText = original }(clonesText)
	for _, clonesText = range []bool{false, true} {
		t.Run(fmt.Sprint("clonesText=", clonesText), test)
	}
}

func testResubmission(t *testing.T) {
	pointerKey := new(int)
	returnUnchanged := func(ctx context.Context) context.Context { return ctx }
	steps := map[string]func(context.Context) context.Context{
		"nothing":       returnUnchanged,
		"a timeout":     withTimeout,
		"WithoutCancel": context.WithoutCancel,
		"both":          func(ctx context.Context) context.Context { return withTimeout(context.WithoutCancel(withTimeout(ctx))) },
		"values":        func(ctx context.Context) context.Context { return withKeys(withTimeout(withKeys(ctx, "b")), "c") },
		"a pointer key": func(ctx context.Context) context.Context { return context.WithValue(ctx, pointerKey, 1) },
		"labels":        func(ctx context.Context) context.Context { return withLabel(ctx, "bob") },
		"sealed values": func(ctx context.Context) context.Context { return context.WithoutCancel(withKeys(ctx, "b")) },
	}
	for propagated, apply := range steps {
		for own, derive := range steps {
			for _, f := range []*Filter{nil, {Without: []any{key("d")}}} {
				root := &spyContext{Context: withKeys(t.Context(), "a")}
				var ctx context.Context = root
				var depths []int
				var earlyReference weak.Pointer[task]
				for round := range 30 {
					holder := takeTask(t, ctx, f)
					if round == 10 {
						earlyReference = weak.Make(holder)
					}
					expected := listVisibleKeys(ctx)
					if got := listVisibleKeys(holder); got != expected {
						t.Fatalf("%s, then %s: values %q, expected %q", propagated, own, got, expected)
					}
					ctx = derive(WithBoundary(apply(holder)))
					depths = append(depths, ctx.Value(root).(int))
				}
				if depths[29] != depths[5] {
					t.Errorf("%s, then %s: lookups have the depths %v", propagated, own, depths)
				}
				runtime.GC()
				if earlyReference.Value() != nil {
					t.Errorf("%s, then %s: an early round's task is still held", propagated, own)
				}
				runtime.KeepAlive(ctx)
			}
		}
	}
}

func TestBoundaryString(t *testing.T) {
	holder := takeTask(t, t.Context(), nil)
	if got := fmt.Sprint(WithBoundary(withTimeout(holder))); got != "ctxpool.task" {
		t.Errorf("it prints as %q", got)
	}
}

// newChain returns a context of n layers, of the kinds that a request's has.
func newChain(n int) context.Context {
	ctx := context.Background()
	for i := range n {
		switch i % 5 {
		case 1:
			ctx = withTimeout(ctx)
		case 0, 3:
			ctx = context.WithValue(ctx, key(fmt.Sprint(i)), new(int))
		default:
			ctx = withKeys(ctx, key(fmt.Sprint(i)))
		}
	}
	return ctx
}

func newOrdinaryContexts(t testing.TB) map[string]context.Context {
	holder := takeTask(t, newChain(10), nil)
	return map[string]context.Context{
		"Background": newChain(0), "3-deep": newChain(3), "10-deep": newChain(10), "wrapper": &spyContext{Context: newChain(3)},
		"task": holder, "task+timeout": withTimeout(holder), "task+value": withKeys(holder, "a"),
	}
}

func TestAllocations(t *testing.T) {
	for name, ctx := range newOrdinaryContexts(t) {
		if n := testing.AllocsPerRun(100, func() { _, _ = Take(ctx, nil) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func BenchmarkTake(b *testing.B) {
	for name, ctx := range newOrdinaryContexts(b) {
		b.Run("again/"+name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Take(ctx, nil)
			}
		})
	}
	b.Run("first/net-http", func(b *testing.B) {
		server := context.WithValue(context.Background(), http.ServerContextKey, new(http.Server))
		connection, cancel := context.WithCancel(context.WithValue(server, http.LocalAddrContextKey, new(net.TCPAddr)))
		defer cancel()
		requests := make([]context.Context, 1<<14) // too many to cache
		for i := range requests {
			request, cancel := context.WithCancel(connection)
			cancel()
			requests[i] = request
		}
		for i := 0; b.Loop(); i++ {
			_, _ = Take(requests[i%len(requests)], nil)
		}
	})
	for _, depth := range []int{3, 10} {
		b.Run(fmt.Sprintf("first/%d-deep", depth), func(b *testing.B) {
			base, many := newChain(depth-1), make([]context.Context, 1<<14) // too many to cache
			for i := range many {
				many[i] = withKeys(base, "a")
			}
			for i := 0; b.Loop(); i++ {
				_, _ = Take(many[i%len(many)], nil)
			}
		})
	}
}

func BenchmarkSetLabels(b *testing.B) {
	holder := takeTask(b, withLabel(newChain(10), "alice"), nil)
	for b.Loop() {
		holder.snapshot.SetLabels()
	}
}
