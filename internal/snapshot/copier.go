package snapshot

import (
	"context"
	"reflect"
	"slices"

	"github.com/ctxpool/ctxpool/internal/snapshot/layout"
	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
	"github.com/ctxpool/ctxpool/internal/snapshot/reflectcopy"
)

// copyRecycledValues returns a snapshot of ctx that never reaches recycled memory.
//
// Such memory is in a chain in one of two forms. If it is a layer, any lookup could reach
// it, so the layers above it are rebuilt on a replacement. If it is a value, the chain
// stays, and a layer on top shadows the value with a replacement.
func copyRecycledValues(ctx context.Context, class chainClass, f *Filter, reporter *Reporter) (Snapshot, error) {
	var c copier
	return c.finishSnapshot(f.hideKeys(c.copySnapshot(ctx, class, f)), reporter)
}

// A copier is the state of one call of Take.
type copier struct {
	copies map[objectKey]*objectCopy
	target *reportTarget // nil until a value may be withheld
	err    error
}

// A chainScan is what a copier has found in one chain, above its recycled layers and Holders.
type chainScan struct {
	*copier
	unsafeEntries []unsafeEntry                 // from the top down
	needsGuard    bool                          // a wrapper may have recycled values that unsafeEntries lacks
	wrappers      map[objectKey]context.Context // the replacements so far, as wrappers may form cycles
}

// An unsafeEntry is a value that needs a replacement, and the layer that holds it.
type unsafeEntry struct {
	recycled.Entry
	layer reflect.Value
}

func (c *copier) copySnapshot(ctx context.Context, class chainClass, f *Filter) Snapshot {
	scan := chainScan{copier: c}
	var s Snapshot
	switch rebuilt := scan.replaceLayers(newCursor(ctx)); {
	case rebuilt != nil:
		s = Snapshot{rebuilt, rebuilt.Value(labelsKey)}
	case class == nestedChain:
		s = trimNestedChain(ctx, f)
	default:
		s = Snapshot{ctx, ctx.Value(labelsKey)}
	}
	s.values = scan.replaceValues(s.values)
	if clonesText && s.labels != nil {
		s.labels = cloneLabels(s.labels)
	}
	return s
}

// finishSnapshot returns the result of Take, and enables the reports for s.
func (c *copier) finishSnapshot(s Snapshot, reporter *Reporter) (Snapshot, error) {
	if c.err != nil {
		return Snapshot{}, c.err
	}
	if c.target != nil {
		c.target.onRead = func(withheld *withheldValue) { reporter.reportOnce(s, withheld) }
	}
	return s, nil
}

func (c *copier) ensureTarget() *reportTarget {
	if c.target == nil {
		c.target = new(reportTarget)
	}
	return c.target
}

func (c *copier) withhold(valueType reflect.Type, cause cause) *withheldValue {
	return &withheldValue{valueType, cause, c.ensureTarget()}
}

// copyChain returns the values of the chain at top, in a form that reaches no recycled memory.
func (c *copier) copyChain(top cursor) context.Context {
	scan := chainScan{copier: c}
	rebuilt := scan.replaceLayers(top)
	if rebuilt == nil {
		rebuilt = c.detachChain(top)
	}
	return scan.replaceValues(rebuilt)
}

// detachChain returns the values of a chain that has no recycled layer, for use without
// the layers above it. A sealed chain has to be rebuilt for that, without its wrappers.
func (c *copier) detachChain(top cursor) context.Context {
	if top.layer.IsValid() && !top.isSealed() {
		return top.above
	}
	rebuilt := context.Background()
	var pairs []cursor
	for layer, kind := range iterateLayers(top.layer) {
		if kind == layout.Pair {
			pairs = append(pairs, top.moveTo(layer))
		}
		if kind != layout.Foreign {
			continue
		}
		info := lookUpTypeInfo(layer.Type())
		if info.isHolder || layer.Type() == boundaryType {
			switch nearest := top.above.Value(nearestKey{}).(type) {
			case *boundaryContext:
				rebuilt = nearest
			case *Snapshot:
				rebuilt = nearest.chain()
			}
			break
		}
		if info.hasOwnData {
			rebuilt = &withheldLayer{rebuilt, c.withhold(layer.Type(), causeWrapper)}
		}
	}
	for _, pair := range slices.Backward(pairs) {
		rebuilt = c.movePair(pair, rebuilt)
	}
	return rebuilt
}

// movePair is rebasePair for any Pair. Beneath a fork, a later lookup could reach a recycled
// layer, so the value under a key that cannot be reproduced is copied now or withheld.
func (c *copier) movePair(pair cursor, parent context.Context) context.Context {
	key := layout.Key(pair.layer)
	if !pair.isForked {
		return pair.rebasePair(parent)
	}
	if _, ok := reflectcopy.Key(key); ok {
		return pair.rebasePair(parent)
	}
	_, _, value := layout.Read(pair.layer)
	return &entryLayer{Context: parent, key: key, value: c.copyValue(value, pair.layer)}
}

// replaceLayers returns the chain at position without its recycled layers, or nil if it
// has none. It records the chain's unsafe values.
func (s *chainScan) replaceLayers(position cursor) context.Context {
	if !position.layer.IsValid() {
		return nil
	}
	kind, parent, value := layout.Read(position.layer)
	switch kind {
	case layout.Root:
		return nil
	case layout.Cancel:
		return s.replaceLayers(position.moveTo(parent))
	case layout.Pair:
		s.recordEntry(recycled.Entry{Key: layout.Key(position.layer), Value: value}, position.layer)
		if rebuilt := s.replaceLayers(position.moveTo(parent)); rebuilt != nil {
			return s.movePair(position, rebuilt)
		}
		return nil
	}
	switch info := lookUpTypeInfo(position.layer.Type()); {
	case info.isHolder:
		return nil
	case info.isRecycled:
		return s.replaceRecycledLayer(position)
	default:
		return s.replaceWrapperOnce(position, info)
	}
}

func (s *chainScan) recordEntry(entry recycled.Entry, layer reflect.Value) {
	if isValidKey(entry.Key) && isUnsafeValue(entry.Value) && entry.Value.Type() != labelsType {
		s.unsafeEntries = append(s.unsafeEntries, unsafeEntry{entry, layer})
	}
}

func isValidKey(key reflect.Value) bool { return key.IsValid() && key.Type().Comparable() }

// replaceValues returns base, which has no recycled layer, with its unsafe values shadowed.
func (s *chainScan) replaceValues(base context.Context) context.Context {
	top := base
	if s.needsGuard {
		top = &guardLayer{base, findHolderSnapshot(base), s.copies, s.ensureTarget()}
	}
	for _, entry := range slices.Backward(s.unsafeEntries) {
		layer := &entryLayer{Context: top, key: entry.Key}
		// A lookup unseals the value, and allows for the layers that shadow it.
		if key, ok := reflectcopy.Key(entry.Key); ok {
			layer.value = s.copyValue(reflect.ValueOf(base.Value(key)), entry.layer)
		} else {
			layer.value, layer.original, layer.source = s.copyValue(entry.Value, entry.layer), entry.Value, base
		}
		if layer.value != nil {
			top = layer
		}
	}
	return top
}

// findHolderSnapshot returns the snapshot of the nearest Holder in ctx, or nil.
func findHolderSnapshot(ctx context.Context) *Snapshot {
	nearest := ctx.Value(nearestKey{})
	if boundary, ok := nearest.(*boundaryContext); ok {
		return findHolderSnapshot(boundary.Context)
	}
	s, _ := nearest.(*Snapshot)
	return s
}
