package snapshot

import (
	"context"
	"errors"
	"reflect"

	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
	"github.com/ctxpool/ctxpool/internal/snapshot/reflectcopy"
)

var errReleased = errors.New("ctxpool: the fiber.Ctx was used after its handler returned; submit from the handler, or pass the result of its Context method")

// An objectKey identifies a pointer, and says whether its objectCopy has a clone.
type objectKey struct {
	pointerType reflect.Type
	address     uintptr
	hasClone    bool
}

func newObjectKey(object reflect.Value, hasClone bool) objectKey {
	return objectKey{object.Type(), object.Pointer(), hasClone}
}

// An objectCopy is the request's data from one recycled object.
type objectCopy struct {
	clone  reflect.Value   // an object of the same type, if one was needed
	values context.Context // what the object answers as a context; empty until the copy is complete
}

// copyValue returns what a task gets instead of value: a copy, a *withheldValue, or value
// itself if that is safe. layer, if it is valid, is the layer that holds value.
func (c *copier) copyValue(value, layer reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	recycledType := recycled.Find(value)
	if recycledType == nil {
		if value.CanInterface() && (!clonesText || !reflectcopy.HasText(value.Type())) {
			return value.Interface()
		}
		if clone, isComplete := reflectcopy.Clone(value); isComplete {
			return clone.Interface()
		}
		return c.withhold(value.Type(), causeSealed)
	}
	adapter := recycled.FindAdapter(value.Type())
	if adapter == nil || adapter.Clone == nil {
		return c.withhold(recycledType, causeNoCopy)
	}
	if !adapter.CanRead(value) || !servesLayer(adapter, value, layer) {
		return c.withhold(recycledType, causeOutsideHandler)
	}
	copied := c.copyObject(adapter, cursor{layer: value}, true)
	if copied == nil {
		return c.withhold(recycledType, causeSealed)
	}
	return copied.clone.Interface()
}

// servesLayer reports whether object still serves the request whose context has layer. A
// handler may submit with an earlier request's context, whose object has been reused.
func servesLayer(adapter *recycled.Adapter, object, layer reflect.Value) bool {
	if adapter.RequestContext == nil || !layer.IsValid() {
		return true
	}
	request := adapter.RequestContext(object)
	return request.IsValid() && (hasAncestor(layer, request) || hasAncestor(request, layer))
}

// hasAncestor reports whether the chain from top passes through ancestor.
func hasAncestor(top, ancestor reflect.Value) bool {
	for layer := range iterateLayers(top) {
		if mayBeSameValue(layer, ancestor) {
			return true
		}
	}
	return false
}

// replaceRecycledLayer returns a copy of the values of the recycled object at position, or
// a layer that withholds them.
func (c *copier) replaceRecycledLayer(position cursor) context.Context {
	object := position.layer
	adapter := recycled.FindAdapter(object.Type())
	cause := causeNoCopy
	switch {
	case adapter == nil || object.IsNil() || !isContext(object):
	case adapter.IsReleased(object):
		c.err = errReleased
	case !adapter.CanRead(object):
		cause = causeOutsideHandler
	default:
		if position.isSealed() && adapter.SelfKey != nil {
			if self := reflect.ValueOf(position.above.Value(adapter.SelfKey)); mayBeSameValue(object, self) {
				position = position.moveTo(self)
			}
		}
		if copied := c.copyObject(adapter, position, adapter.SelfKey != nil); copied != nil {
			return copied.values
		}
		cause = causeSealed
	}
	return &withheldLayer{context.Background(), c.withhold(object.Type(), cause)}
}

// copyObject copies the object at position, for which adapter.CanRead is true. It returns
// nil if the object is sealed or has an unexpected layout.
func (c *copier) copyObject(adapter *recycled.Adapter, position cursor, needsClone bool) *objectCopy {
	object := position.layer
	key := newObjectKey(object, needsClone)
	if known := c.copies[key]; known != nil { // an object's values may refer to the object
		return known
	}
	copied := &objectCopy{values: context.Background()}
	if needsClone {
		copied.clone = adapter.Clone(object)
		if !copied.clone.IsValid() || copied.clone.Type() != object.Type() {
			return nil
		}
		position = position.moveTo(copied.clone)
	}
	var entries []recycled.Entry
	if adapter.Entries != nil {
		var ok bool
		entries, ok = adapter.Entries(position.layer)
		if !ok {
			return nil
		}
	}
	if c.copies == nil {
		c.copies = make(map[objectKey]*objectCopy)
	}
	c.copies[key] = copied
	if needsClone {
		c.copies[newObjectKey(copied.clone, true)] = copied
	}
	if adapter.Entries != nil {
		copied.values = c.copyContents(adapter, position, entries, copied.clone)
	}
	return copied
}

// copyContents returns a context with copies of the entries of the object at position, and
// beneath them those of its request's context. It also stores them in clone, if that is valid.
func (c *copier) copyContents(adapter *recycled.Adapter, position cursor, entries []recycled.Entry, clone reflect.Value) context.Context {
	base := &mergedLayer{Context: context.Background()}
	if adapter.SelfKey != nil {
		base.parents = append(base.parents, clone.Interface().(context.Context))
	}
	if adapter.RequestContext != nil {
		if request := adapter.RequestContext(position.layer); request.IsValid() {
			requestValues := c.copyChain(position.moveTo(request).markForked())
			base.parents = append(base.parents, requestValues)
			if clone.IsValid() {
				adapter.SetRequestContext(clone, requestValues)
			}
		}
	}
	var top context.Context = base
	for _, entry := range entries {
		if !isValidKey(entry.Key) {
			continue
		}
		layer := &entryLayer{Context: top, key: entry.Key}
		key, isUsable := reflectcopy.Key(entry.Key)
		if isUsable {
			layer.key = reflect.ValueOf(key) // a sealed key may be a reference into the object
			if entry.Value.IsValid() && !entry.Value.CanInterface() {
				entry.Value = reflect.ValueOf(position.above.Value(key))
			}
		}
		if recycled.IsFiberContextKey(entry.Key) && isContext(entry.Value) {
			layer.value = c.copyChain(position.moveTo(entry.Value))
			base.parents = append(base.parents, layer.value.(context.Context))
		} else {
			layer.value = c.copyValue(entry.Value, reflect.Value{})
		}
		if clone.IsValid() && (isUnsafeValue(entry.Value) || recycled.IsFiberContextKey(entry.Key)) {
			adapter.SetEntry(clone, key, nilIfWithheld(layer.value))
		}
		top = layer
	}
	return top
}

func nilIfWithheld(value any) any {
	if _, isWithheld := value.(*withheldValue); isWithheld {
		return nil
	}
	return value
}
