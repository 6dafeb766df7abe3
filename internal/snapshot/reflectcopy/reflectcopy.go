// Package reflectcopy clones the strings and byte slices in a value.
//
// It also copies sealed values. A reflect.Value is sealed if it was reached through an
// unexported field: it can be inspected, but not converted to an interface. A new value
// that is built from the inspected data has no such restriction.
package reflectcopy

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Clone returns an addressable copy of v. Its strings and byte slices share no memory with
// v's: plain ones, and those in slices, arrays, interfaces and exported fields. Pointers,
// maps and unexported fields are copied shallowly. If v is sealed they are zero instead,
// and isComplete is false if that omitted data.
func Clone(v reflect.Value) (clone reflect.Value, isComplete bool) {
	c := cloner{isSealed: !v.CanInterface()}
	clone = c.cloneValue(v)
	return clone, !c.hasOmittedData
}

// Key returns a value that is equal to key. It fails for a sealed key whose identity
// cannot be reproduced, such as a pointer.
func Key(key reflect.Value) (any, bool) {
	if key.CanInterface() {
		return key.Interface(), true
	}
	if key.IsZero() {
		return reflect.Zero(key.Type()).Interface(), true
	}
	if key.Kind() == reflect.Pointer {
		return nil, false
	}
	clone, isComplete := Clone(key)
	return clone.Interface(), isComplete
}

// A cloner is the state of one call of Clone.
type cloner struct {
	isSealed       bool
	hasOmittedData bool
	slices         map[sliceIdentity]reflect.Value // the clones so far, as a slice may contain itself
}

type sliceIdentity struct {
	sliceType reflect.Type
	address   uintptr
	length    int
}

func (c *cloner) cloneValue(from reflect.Value) reflect.Value {
	to := reflect.New(from.Type()).Elem()
	c.copyValue(to, from)
	return to
}

func (c *cloner) copyValue(to, from reflect.Value) {
	if !c.isSealed && to.CanSet() {
		to.Set(from)
		if !HasText(from.Type()) {
			return
		}
	}
	switch kind := from.Kind(); {
	case kind == reflect.Struct:
		c.copyFields(to, from)
	case from.IsZero():
	case kind == reflect.String:
		to.SetString(strings.Clone(from.String()))
	case kind == reflect.Bool:
		to.SetBool(from.Bool())
	case from.CanInt():
		to.SetInt(from.Int())
	case from.CanUint():
		to.SetUint(from.Uint())
	case from.CanFloat():
		to.SetFloat(from.Float())
	case isByteSlice(from.Type()):
		to.SetBytes(bytes.Clone(from.Bytes()))
	case kind == reflect.Slice:
		to.Set(c.cloneSlice(from))
	case kind == reflect.Array:
		c.copyElements(to, from)
	case kind == reflect.Interface:
		to.Set(c.cloneValue(from.Elem()))
	default:
		c.hasOmittedData = true
	}
}

func (c *cloner) copyFields(to, from reflect.Value) {
	for i := range from.NumField() {
		if to.Field(i).CanSet() || isSettable(from.Type().Field(i)) {
			c.copyValue(to.Field(i), from.Field(i))
		} else if c.isSealed && !from.Field(i).IsZero() {
			c.hasOmittedData = true
		}
	}
}

func (c *cloner) copyElements(to, from reflect.Value) {
	for i := range to.Len() {
		c.copyValue(to.Index(i), from.Index(i))
	}
}

func (c *cloner) cloneSlice(from reflect.Value) reflect.Value {
	identity := sliceIdentity{from.Type(), from.Pointer(), from.Len()}
	to, ok := c.slices[identity]
	if ok {
		return to
	}
	to = reflect.MakeSlice(from.Type(), from.Len(), from.Len())
	if from.Type().Elem().Kind() != reflect.String {
		if c.slices == nil {
			c.slices = make(map[sliceIdentity]reflect.Value)
		}
		c.slices[identity] = to
	}
	c.copyElements(to, from)
	return to
}

// isSettable reports whether reflection can set field, or the exported fields that it promotes.
func isSettable(field reflect.StructField) bool {
	return field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct
}

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

var hasTextByType sync.Map // from reflect.Type to bool

// HasText reports whether a value of type t may have a string or byte slice that Clone clones.
func HasText(t reflect.Type) bool {
	if kind := t.Kind(); kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Array {
		return kind == reflect.String || kind == reflect.Interface
	}
	hasText, ok := hasTextByType.Load(t)
	if !ok {
		hasText = searchForText(t, nil)
		hasTextByType.Store(t, hasText)
	}
	return hasText.(bool)
}

// searchForText is HasText without the cache. t is a part of the types in enclosing.
func searchForText(t reflect.Type, enclosing []reflect.Type) bool {
	if slices.Contains(enclosing, t) {
		return false
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return isByteSlice(t) || searchForText(t.Elem(), enclosing)
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field reflect.StructField) bool {
			return isSettable(field) && searchForText(field.Type, enclosing)
		})
	}
	return HasText(t)
}
