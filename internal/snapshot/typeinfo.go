package snapshot

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
)

// A typeInfo describes the type of a layer that package layout does not know. Such a layer
// is a Holder, a recycled object, or a wrapper: any other context, which probably forwards
// lookups to a field.
type typeInfo struct {
	isContext  bool // false for some objects in a wrapper's fields, such as echo's
	isHolder   bool
	isRecycled bool

	parentFields  []fieldPath // the fields that a wrapper may forward lookups to
	lockedFields  []fieldPath // more such fields, which a lock of the wrapper's may guard
	entryFields   []fieldPath // its slices of keys and values, as in huma's wrapper for fiber
	isOpaque      bool        // it may have a parent that parentFields does not lead to
	hasOwnData    bool        // it has a field from which it may answer lookups itself
	hasReferences bool        // such a field may lead to a recycled object
	isNoCopy      bool        // it has a lock, an atomic or a framework's struct, so it must not be copied
}

// A fieldPath is the argument of reflect.Value.FieldByIndex.
type fieldPath []int

var (
	contextType  = reflect.TypeFor[context.Context]()
	holderType   = reflect.TypeFor[Holder]()
	boundaryType = reflect.TypeFor[*boundaryContext]()

	typeInfos sync.Map // from reflect.Type to *typeInfo
)

func lookUpTypeInfo(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	info := &typeInfo{isContext: t.Implements(contextType), isHolder: t.Implements(holderType), isRecycled: recycled.IsPointer(t)}
	structType := t
	if t.Kind() == reflect.Pointer {
		structType = t.Elem()
	}
	if !info.isHolder && !info.isRecycled && !recycled.IsLongLived(t) && structType.Kind() == reflect.Struct {
		info.addFields(structType, nil, false)
	}
	info.isOpaque = info.isOpaque || len(info.parentFields) == 0
	typeInfos.Store(t, info)
	return info
}

func isContext(v reflect.Value) bool { return v.IsValid() && lookUpTypeInfo(v.Type()).isContext }

// addFields records the fields of the struct t, which lies at structPath.
func (info *typeInfo) addFields(t reflect.Type, structPath fieldPath, isUnderLock bool) {
	hasLock := hasLockField(t)
	for field := range t.Fields() {
		path := slices.Concat(structPath, field.Index)
		kind := field.Type.Kind()
		isGuarded := isUnderLock || hasLock && !field.Anonymous
		isParent := field.Type.Implements(contextType) || recycled.IsInterface(field.Type)
		switch {
		case recycled.IsPointer(field.Type):
			info.parentFields = append(info.parentFields, path)
		case kind == reflect.Struct && recycled.IsPointer(reflect.PointerTo(field.Type)): // the wrapper is recycled with it
			info.parentFields, info.isNoCopy = append(info.parentFields, path), true
		case isSyncType(field.Type):
			info.isNoCopy = true
			if field.Type == reflect.TypeFor[sync.Map]() || field.Type.PkgPath() == "sync/atomic" {
				info.hasOwnData, info.hasReferences = true, true
			}
		case kind == reflect.Struct:
			info.addFields(field.Type, path, isGuarded)
		case isParent && isGuarded:
			info.lockedFields, info.isOpaque = append(info.lockedFields, path), true
		case isParent:
			info.parentFields = append(info.parentFields, path)
		case kind != reflect.Chan && field.Type != reflect.TypeFor[context.CancelFunc]():
			info.hasOwnData = true
			info.hasReferences = info.hasReferences || slices.Contains(referenceKinds, kind)
			if !isGuarded && recycled.IsEntrySlice(field.Type) {
				info.entryFields = append(info.entryFields, path)
			}
		}
	}
}

var referenceKinds = []reflect.Kind{reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice, reflect.Array, reflect.Func}

func isSyncType(t reflect.Type) bool { return t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" }

func hasLockField(t reflect.Type) bool {
	for field := range t.Fields() {
		switch field.Type {
		case reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[*sync.Mutex](), reflect.TypeFor[*sync.RWMutex]():
			return true
		}
	}
	return false
}

// readField returns the field of wrapper, or the zero Value if wrapper is a nil pointer.
func (p fieldPath) readField(wrapper reflect.Value) reflect.Value {
	fields := reflect.Indirect(wrapper)
	if !fields.IsValid() {
		return fields
	}
	return fields.FieldByIndex(p)
}

// readParent returns the layer that the field of wrapper holds, or the zero Value for none.
func (p fieldPath) readParent(wrapper reflect.Value) reflect.Value {
	v := p.readField(wrapper)
	switch {
	case v.Kind() == reflect.Interface:
		v = v.Elem()
	case v.Kind() == reflect.Struct && v.CanAddr():
		v = v.Addr()
	}
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return reflect.Value{}
	}
	return v
}
