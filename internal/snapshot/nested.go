package snapshot

import (
	"context"
	"reflect"
	"slices"

	"github.com/ctxpool/ctxpool/internal/snapshot/layout"
)

// maxComparedPairs is the most Pairs above a Holder that trimNestedChain compares with
// earlier ones. The comparison is quadratic, so more than that are not trimmed.
const maxComparedPairs = 32

// trimNestedChain returns the snapshot of a nestedChain, to which f is still to be applied.
//
// If no layer above the Holder has a value, that is the Holder's own snapshot.
// If the new values shadow those that the last submission added, they are moved onto
// what lies beneath those. So a task that resubmits itself, with the same
// propagators or the same keys of its own, keeps a chain of constant length.
func trimNestedChain(ctx context.Context, f *Filter) Snapshot {
	pairs, earlier, isSealed := appendPairsAboveHolder(make([]cursor, 0, 4), ctx)
	if len(pairs) == 0 {
		return *earlier
	}
	s := Snapshot{ctx, ctx.Value(labelsKey)}
	if len(pairs) > maxComparedPairs {
		return s
	}
	remainder := removeShadowedLayers(earlier.chain(), pairs, f)
	if remainder == nil && isSealed { // the next submission could not remove a sealed layer
		remainder = earlier.chain()
	}
	if remainder != nil {
		s.values = remainder
		for _, pair := range slices.Backward(pairs) {
			s.values = pair.rebasePair(s.values)
		}
	}
	return s
}

// appendPairsAboveHolder appends ctx's Pairs to pairs, from the top down, and returns
// them with the snapshot of the Holder beneath, and whether any layer was sealed.
func appendPairsAboveHolder(pairs []cursor, ctx context.Context) (_ []cursor, _ *Snapshot, isSealed bool) {
	for c := newCursor(ctx); ; {
		isSealed = isSealed || c.isSealed()
		kind, parent, _ := layout.Read(c.layer)
		if kind == layout.Pair {
			pairs = append(pairs, c)
		}
		if kind != layout.Foreign {
			c = c.moveTo(parent)
			continue
		}
		nearest := c.above.Value(nearestKey{})
		boundary, ok := nearest.(*boundaryContext)
		if !ok {
			return pairs, nearest.(*Snapshot), isSealed
		}
		c = newCursor(boundary.Context)
	}
}

// removeShadowedLayers returns values without the layers at its top that pairs and f
// shadow. It returns nil if no value would be removed. It calls no context of a user's,
// as values belongs to a call that has returned.
func removeShadowedLayers(values context.Context, pairs []cursor, f *Filter) (remainder context.Context) {
	isShadowed := func(key reflect.Value) bool {
		return slices.ContainsFunc(pairs, func(p cursor) bool { return key.Equal(layout.Key(p.layer)) })
	}
	for hasRemoved := false; ; {
		switch v := values.(type) {
		case Holder:
			values = v.Snapshot().chain()
		case *boundaryContext:
			values = v.Context
		case *hidingLayer:
			if !f.hidesAll(v.keys) {
				return remainder
			}
			values = v.Context
		case *entryLayer:
			if !isShadowed(v.key) {
				return remainder
			}
			values, hasRemoved = v.Context, true
		default:
			layer := reflect.ValueOf(values)
			kind, parent, _ := layout.Read(layer)
			if !parent.IsValid() || !parent.CanInterface() || kind == layout.Pair && !isShadowed(layout.Key(layer)) {
				return remainder
			}
			values, hasRemoved = parent.Interface().(context.Context), hasRemoved || kind == layout.Pair
		}
		if hasRemoved {
			remainder = values
		}
	}
}
