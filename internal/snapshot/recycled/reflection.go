package recycled

import (
	"context"
	"reflect"
)

// Every call of MethodByName in this package names its method with a constant.
// With a variable, the linker would have to keep every method in the program.

// callMethod calls method and returns its first result. It returns the zero Value if the
// method does not exist, does not take args, or belongs to a sealed object.
func callMethod(method reflect.Value, args ...reflect.Value) reflect.Value {
	if !method.IsValid() || !method.CanInterface() {
		return reflect.Value{}
	}
	t := method.Type()
	if t.NumIn() != len(args) || t.IsVariadic() {
		return reflect.Value{}
	}
	for i, arg := range args {
		if !arg.IsValid() || !arg.Type().AssignableTo(t.In(i)) {
			return reflect.Value{}
		}
	}
	if results := method.Call(args); len(results) > 0 {
		return results[0]
	}
	return reflect.Value{}
}

// assertType returns what v holds, if v is not sealed and that is a T.
func assertType[T any](v reflect.Value) (t T, ok bool) {
	if v.IsValid() && v.CanInterface() {
		return reflect.TypeAssert[T](v)
	}
	return t, false
}

// readField follows the named fields from v, through pointers and interfaces, and returns
// what the last one holds. It returns the zero Value if a field does not exist, or if an
// interface or pointer before it is nil.
func readField(v reflect.Value, names ...string) reflect.Value {
	for _, name := range names {
		v = reflect.Indirect(v)
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = unwrapInterface(v.FieldByName(name))
	}
	return v
}

func unwrapInterface(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

// readRequestContext returns the context of an *http.Request, or the zero Value for nil.
func readRequestContext(request reflect.Value) reflect.Value {
	if r, ok := assertType[interface{ Context() context.Context }](request); ok && !request.IsZero() {
		return reflect.ValueOf(r.Context())
	}
	return readField(request, "ctx")
}

// copyRequest returns a shallow copy of an *http.Request that has the context ctx.
func copyRequest(request reflect.Value, ctx context.Context) reflect.Value {
	return callMethod(request.MethodByName("WithContext"), reflect.ValueOf(ctx))
}

// readKeysField returns the entries of the map in a clone's Keys field.
func readKeysField(clone reflect.Value) (entries []Entry, ok bool) {
	keys := readField(clone, "Keys")
	if keys.Kind() != reflect.Map {
		return nil, false
	}
	for key, value := range keys.Seq2() {
		entries = append(entries, Entry{unwrapInterface(key), unwrapInterface(value)})
	}
	return entries, true
}

func callSetMethod(store reflect.Value, key, value any) {
	callMethod(store.MethodByName("Set"), reflect.ValueOf(key), reflect.ValueOf(&value).Elem())
}

// IsEntrySlice reports whether t is a slice of structs, or of pointers to structs, whose
// first two fields can be a key and a value of any type.
func IsEntrySlice(t reflect.Type) bool {
	if t.Kind() != reflect.Slice {
		return false
	}
	entry, anyType := t.Elem(), reflect.TypeFor[any]()
	if entry.Kind() == reflect.Pointer {
		entry = entry.Elem()
	}
	return entry.Kind() == reflect.Struct && entry.NumField() >= 2 && entry.Field(1).Type == anyType &&
		(entry.Field(0).Type == anyType || entry.Field(0).Type.Kind() == reflect.String)
}

// ReadEntrySlice returns the entries of store, unless IsEntrySlice is false for its type.
func ReadEntrySlice(store reflect.Value) (entries []Entry, ok bool) {
	if !store.IsValid() || !IsEntrySlice(store.Type()) {
		return nil, false
	}
	for i := range store.Len() {
		if entry := reflect.Indirect(store.Index(i)); entry.IsValid() {
			entries = append(entries, Entry{unwrapInterface(entry.Field(0)), entry.Field(1).Elem()})
		}
	}
	return entries, true
}
