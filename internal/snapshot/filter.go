package snapshot

import (
	"context"
	"reflect"
	"slices"

	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
)

// A Filter chooses the values that a snapshot keeps. Labels are always kept.
// Its keys must be comparable, and its slices must not change after a Take.
type Filter struct {
	// Only, unless it is nil, lists the keys to keep. Their values are copied
	// during Take, and the snapshot holds no reference to the context.
	Only []any
	// Without lists keys to hide, whether or not Only has them.
	Without []any
}

// hidesAll reports whether f, which may be nil, has every one of keys in Without.
func (f *Filter) hidesAll(keys []any) bool { return f != nil && containsAll(f.Without, keys) }

// hideKeys returns s without the keys in f.Without. f may be nil.
func (f *Filter) hideKeys(s Snapshot) Snapshot {
	if f == nil || len(f.Without) == 0 || s.values == nil {
		return s
	}
	if h, ok := s.values.(*hidingLayer); !ok || !containsAll(h.keys, f.Without) {
		s.values = &hidingLayer{s.values, f.Without}
	}
	return s
}

func containsAll(keys, subset []any) bool {
	return !slices.ContainsFunc(subset, func(key any) bool { return !slices.Contains(keys, key) })
}

// A hidingLayer hides some of its parent's keys.
type hidingLayer struct {
	context.Context
	keys []any
}

func (h *hidingLayer) Value(key any) any {
	if slices.Contains(h.keys, key) {
		return nil
	}
	return h.Context.Value(key)
}

// copyListedValues returns a snapshot of the values that f.Only lists. It looks them up in
// ctx itself, so it also finds those of a layer that cannot be copied.
func copyListedValues(ctx context.Context, f *Filter, reporter *Reporter) (Snapshot, error) {
	var c copier
	copied := Snapshot{ctx, nil}
	class, hasUnsafeValue := classifyChain(reflect.ValueOf(ctx))
	isSafe := class != unknownChain && !hasUnsafeValue
	if isSafe {
		copied.labels = ctx.Value(labelsKey)
	} else {
		copied = c.copySnapshot(ctx, class, nil)
	}
	s := Snapshot{context.Background(), copied.labels}
	for _, key := range f.Only {
		if slices.Contains(f.Without, key) {
			continue
		}
		value := ctx.Value(key)
		if !isSafe {
			value = c.copyListedValue(key, value, copied.values)
		}
		s.values = &entryLayer{Context: s.values, key: reflect.ValueOf(key), value: value}
	}
	return c.finishSnapshot(s, reporter)
}

// copyListedValue returns what a task gets for value, which the original context has under
// key. copied is that context's copy, which also has the values of the request's context.
func (c *copier) copyListedValue(key, value any, copied context.Context) any {
	if value != nil && recycled.Find(reflect.ValueOf(value)) == nil {
		return c.copyValue(reflect.ValueOf(value), reflect.Value{})
	}
	var withheld *withheldValue
	c.ensureTarget().onRead = func(w *withheldValue) { withheld = w }
	defer func() { c.target.onRead = nil }()
	if answer := copied.Value(key); answer != nil || withheld == nil {
		return answer
	}
	return withheld
}
