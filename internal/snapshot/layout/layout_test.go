package layout

import (
	"context"
	"reflect"
	"testing"
	"time"
)

type key string

// This fails when a new version of Go changes package context's layout.
func TestReadWithEveryConstructor(t *testing.T) {
	parent := context.WithValue(context.Background(), key("parent"), 1)
	cancelNow := func(ctx context.Context, cancel context.CancelFunc) context.Context { cancel(); return ctx }
	withCause, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	for name, c := range map[string]struct {
		ctx      context.Context
		expected Kind
	}{
		"Background":      {context.Background(), Root},
		"TODO":            {context.TODO(), Root},
		"WithValue":       {context.WithValue(parent, key("k"), 2), Pair},
		"WithCancel":      {cancelNow(context.WithCancel(parent)), Cancel},
		"WithCancelCause": {withCause, Cancel},
		"WithTimeout":     {cancelNow(context.WithTimeout(parent, time.Hour)), Cancel},
		"WithoutCancel":   {context.WithoutCancel(parent), Cancel},
		"a wrapper":       {struct{ context.Context }{parent}, Foreign},
	} {
		kind, got, _ := Read(reflect.ValueOf(c.ctx))
		if kind != c.expected {
			t.Errorf("%s: kind %d, expected %d", name, kind, c.expected)
		}
		if expected := kind == Pair || kind == Cancel; got.Equal(reflect.ValueOf(parent)) != expected {
			t.Errorf("%s: parent %v", name, got)
		}
	}
}

func TestReadLayerAboveAfterFunc(t *testing.T) {
	parent := &notifier{context.Background(), make(chan struct{})}
	child, cancel := context.WithCancel(parent)
	defer cancel()
	_, between, _ := Read(reflect.ValueOf(child))
	if kind, got, _ := Read(between); kind != Cancel || !got.Equal(reflect.ValueOf(parent)) {
		t.Errorf("a %v has kind %d and parent %v", between.Type(), kind, got)
	}
}

func TestPair(t *testing.T) {
	pair := reflect.ValueOf(context.WithValue(context.WithValue(t.Context(), key("old"), 1), key("k"), 2))
	if _, _, value := Read(pair); Key(pair).String() != "k" || value.Int() != 2 {
		t.Errorf("key %v and value %v, expected k and 2", Key(pair), value)
	}
	moved := Rebase(pair, context.WithValue(t.Context(), key("new"), 3))
	if got := [...]any{moved.Value(key("old")), moved.Value(key("k")), moved.Value(key("new"))}; got != [...]any{nil, 2, 3} {
		t.Errorf("after Rebase the values are %v", got)
	}
	if got := pair.Interface().(context.Context).Value(key("old")); got != 1 {
		t.Errorf("Rebase changed the original: %v", got)
	}
}

func TestHasFieldWithOtherLayout(t *testing.T) {
	type reordered struct {
		n int
		context.Context
	}
	parent := context.TODO()
	for _, path := range [][]int{{0}, {0, 0}, {2}} {
		if hasField(&reordered{1, parent}, parent, path...) {
			t.Errorf("the parent was found at %v", path)
		}
	}
	if !hasField(&reordered{1, parent}, parent, 1) {
		t.Error("the parent was not found where it is")
	}
}
