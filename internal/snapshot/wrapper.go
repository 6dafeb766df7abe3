package snapshot

import (
	"context"
	"reflect"
	"slices"

	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
)

// replaceWrapperOnce is replaceWrapper with memoization.
func (s *chainScan) replaceWrapperOnce(position cursor, info *typeInfo) context.Context {
	if position.layer.Kind() != reflect.Pointer {
		return s.replaceWrapper(position, info)
	}
	key := newObjectKey(position.layer, false)
	if known, ok := s.wrappers[key]; ok {
		return known
	}
	if s.wrappers == nil {
		s.wrappers = make(map[objectKey]context.Context)
	}
	s.wrappers[key] = nil
	replacement := s.replaceWrapper(position, info)
	s.wrappers[key] = replacement
	return replacement
}

// replaceWrapper replaces a third party's layer if it leads to a recycled layer, and
// otherwise returns nil.
//
// The wrapper's Value method cannot be called later, since it may forward any key. The
// replacement is a copy whose fields hold the parents' replacements. If there can be no
// copy, the wrapper is omitted and its own values are withheld.
func (s *chainScan) replaceWrapper(position cursor, info *typeInfo) context.Context {
	s.needsGuard = s.needsGuard || info.isOpaque || info.hasReferences
	for _, field := range info.entryFields {
		entries, _ := recycled.ReadEntrySlice(field.readField(position.layer))
		for _, entry := range entries {
			s.recordEntry(entry, position.layer)
		}
	}
	// Hardly any wrapper changes its parent, but if one does so under its lock,
	// to read the field is a data race. Only in a handler is the other risk greater.
	fields := info.parentFields
	if info.lockedFields != nil && recycled.IsInHandler() {
		fields = slices.Concat(fields, info.lockedFields)
	}
	parents, replacements := make([]cursor, len(fields)), make([]context.Context, len(fields))
	for i, field := range fields {
		parents[i] = position.moveTo(field.readParent(position.layer))
		if len(fields) > 1 || info.isOpaque {
			parents[i] = parents[i].markForked()
		}
		replacements[i] = s.replaceLayers(parents[i])
	}
	if !slices.ContainsFunc(replacements, func(ctx context.Context) bool { return ctx != nil }) {
		if !info.isOpaque || position.above.Value(nearestKey{}) != nil {
			return nil
		}
		ginContext := recycled.FindGinContext(position.above)
		if ginContext == nil {
			return nil
		}
		parents, replacements = nil, []context.Context{s.replaceLayers(newCursor(ginContext))}
	} else if clone := s.cloneWrapper(position, info, parents, replacements); clone != nil {
		return clone
	}
	return s.omitWrapper(position.layer.Type(), info, parents, replacements)
}

// cloneWrapper returns a shallow copy of a wrapper whose parent fields hold the
// replacements that are not nil. It returns nil if it cannot make one.
func (s *chainScan) cloneWrapper(position cursor, info *typeInfo, parents []cursor, replacements []context.Context) context.Context {
	if position.isSealed() || info.isNoCopy || info.isOpaque {
		return nil
	}
	original := reflect.Indirect(position.layer)
	clone := reflect.New(original.Type()).Elem()
	clone.Set(original)
	for i, path := range info.parentFields {
		if replacements[i] == nil {
			continue
		}
		field, replacement := clone.FieldByIndex(path), reflect.ValueOf(replacements[i])
		if !field.CanSet() {
			return nil
		}
		if !replacement.Type().AssignableTo(field.Type()) { // the field has the framework's own type
			replacement = reflect.ValueOf(s.copyValue(parents[i].layer, reflect.Value{}))
			if recycled.FindAdapter(replacement.Type()) == nil {
				return nil
			}
		}
		field.Set(replacement)
	}
	if position.layer.Kind() == reflect.Pointer {
		clone = clone.Addr()
	}
	ctx, _ := clone.Interface().(context.Context)
	return ctx
}

// omitWrapper returns a context with the values of a wrapper's parents, but not its own.
func (s *chainScan) omitWrapper(wrapperType reflect.Type, info *typeInfo, parents []cursor, replacements []context.Context) context.Context {
	merged := &mergedLayer{Context: context.Background()}
	var withheld []*withheldValue
	for i, replacement := range replacements {
		if layer, ok := replacement.(*withheldLayer); ok { // to be reported only if no parent answers
			replacement, withheld = layer.Context, append(withheld, layer.withheld)
		} else if replacement == nil && isContext(parents[i].layer) {
			replacement = s.detachChain(parents[i])
		}
		if replacement != nil {
			merged.parents = append(merged.parents, replacement)
		}
	}
	if info.hasOwnData {
		withheld = append(withheld, s.withhold(wrapperType, causeWrapper))
	}
	var top context.Context = merged
	for _, value := range withheld {
		top = &withheldLayer{top, value}
	}
	return top
}

// A mergedLayer answers a lookup from the first of its parents that has a value.
type mergedLayer struct {
	context.Context
	parents []context.Context
}

func (m *mergedLayer) Value(key any) any {
	for _, parent := range m.parents {
		if value := parent.Value(key); value != nil {
			return value
		}
	}
	return nil
}
