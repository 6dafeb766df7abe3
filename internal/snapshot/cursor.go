package snapshot

import (
	"context"
	"iter"
	"reflect"

	"github.com/ctxpool/ctxpool/internal/snapshot/layout"
	"github.com/ctxpool/ctxpool/internal/snapshot/reflectcopy"
)

// A cursor is a position in a chain. A layer beneath an unexported field is sealed:
// reflection can inspect it, but cannot call it or return what it holds. Its values are
// reached by a lookup in a layer above it.
type cursor struct {
	layer    reflect.Value
	above    context.Context // the layer itself or, if that is sealed, the nearest that is not
	isForked bool            // between the two, a lookup may take another branch
}

func newCursor(ctx context.Context) cursor { return cursor{layer: reflect.ValueOf(ctx), above: ctx} }

func (c cursor) isSealed() bool { return !c.layer.CanInterface() }

// moveTo returns the cursor at parent, which is a parent of c's layer.
func (c cursor) moveTo(parent reflect.Value) cursor {
	if parent.IsValid() && parent.CanInterface() {
		if ctx, ok := parent.Interface().(context.Context); ok {
			return cursor{layer: parent, above: ctx}
		}
	}
	c.layer = parent
	return c
}

// markForked records that a lookup from above may not go straight to c's layer.
func (c cursor) markForked() cursor {
	c.isForked = c.layer.IsValid() && c.isSealed()
	return c
}

// iterateLayers yields the layers of a chain from the top down, with their kinds. It
// follows a wrapper's first parent.
func iterateLayers(layer reflect.Value) iter.Seq2[reflect.Value, layout.Kind] {
	return func(yield func(reflect.Value, layout.Kind) bool) {
		for wrapperCount := 0; layer.IsValid() && wrapperCount < maxWrappers; {
			kind, parent, _ := layout.Read(layer)
			if !yield(layer, kind) {
				return
			}
			if kind == layout.Foreign {
				wrapperCount++
				if fields := lookUpTypeInfo(layer.Type()).parentFields; len(fields) > 0 {
					parent = fields[0].readParent(layer)
				}
			}
			layer = parent
		}
	}
}

// rebasePair returns a layer with the key and value of c's Pair, on another parent.
// If the key cannot be reproduced, c must not be forked.
func (c cursor) rebasePair(parent context.Context) context.Context {
	if !c.isSealed() {
		return layout.Rebase(c.layer, parent)
	}
	if key, ok := reflectcopy.Key(layout.Key(c.layer)); ok {
		return context.WithValue(parent, key, c.above.Value(key))
	}
	return &entryLayer{Context: parent, key: layout.Key(c.layer), source: c.above}
}

// An entryLayer is like a Pair, but its key may be sealed and its value may be withheld.
type entryLayer struct {
	context.Context
	key   reflect.Value
	value any // may be a *withheldValue

	// A Pair with a sealed key cannot be looked up until a task supplies the key. If source
	// is not nil, it is asked then, and value replaces its answer only if that is original.
	source   context.Context
	original reflect.Value
}

func (e *entryLayer) Value(key any) any {
	if !e.key.Equal(reflect.ValueOf(key)) {
		return e.Context.Value(key)
	}
	if e.source != nil {
		answer := e.source.Value(key)
		if !e.original.IsValid() {
			return answer
		}
		if !mayBeSameValue(e.original, reflect.ValueOf(answer)) {
			return e.Context.Value(key)
		}
	}
	if withheld, ok := e.value.(*withheldValue); ok {
		withheld.reportRead()
		return nil
	}
	return e.value
}

// mayBeSameValue compares pointers by address, and other values by type. a must be valid.
func mayBeSameValue(a, b reflect.Value) bool {
	return b.IsValid() && a.Type() == b.Type() && (a.Kind() != reflect.Pointer || a.Pointer() == b.Pointer())
}
