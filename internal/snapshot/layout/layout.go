// Package layout reads the private layout of package context's types.
//
// A context is a chain of layers, each of which wraps its parent. Nothing in
// package context lists a chain's layers or their keys, so this package finds
// them by reflection, and no other package knows how they are laid out. It
// checks each type once, against a sample. A type that fails the check is
// reported as [Foreign], like a third party's, which callers must treat as
// potentially unsafe anyway.
//
// A layer is given as the reflect.Value of a context's dynamic value. Beneath
// context.WithoutCancel, whose parent is an unexported field, such a Value can
// be inspected but not turned back into a context.
package layout

import (
	"context"
	"reflect"
	"time"
)

// A Kind says what a layer does.
type Kind uint8

// The kinds of layer.
const (
	Foreign Kind = iota // not known to this package
	Root                // Background or TODO, which has no parent
	Cancel              // changes when the context ends, and holds no value
	Pair                // holds one key and its value
)

// The fields of a Pair.
const (
	parentField = iota
	keyField
	valueField
)

// The types of the layers. One whose layout has changed is nil.
var pairType, cancelType, timerType, detachedType, stopType = checkLayouts()

var (
	backgroundType = reflect.TypeOf(context.Background())
	todoType       = reflect.TypeOf(context.TODO())
)

// Read returns a layer's kind, its parent unless it is Root or Foreign, and its
// value if it is a Pair. A nil value is the zero Value.
func Read(layer reflect.Value) (kind Kind, parent, value reflect.Value) {
	switch layer.Type() {
	case pairType:
		fields := layer.Elem()
		return Pair, fields.Field(parentField).Elem(), fields.Field(valueField).Elem()
	case cancelType:
		return Cancel, layer.Elem().Field(0).Elem(), value
	case timerType:
		return Cancel, layer.Elem().Field(0).Field(0).Elem(), value
	case detachedType, stopType:
		return Cancel, layer.Field(0).Elem(), value
	case backgroundType, todoType:
		return Root, parent, value
	}
	return Foreign, parent, value
}

// Key returns the key of a Pair.
func Key(pair reflect.Value) reflect.Value { return pair.Elem().Field(keyField).Elem() }

// Rebase returns a Pair with the same key and value on another parent.
// pair.CanInterface must be true.
func Rebase(pair reflect.Value, parent context.Context) context.Context {
	moved := reflect.New(pairType.Elem())
	moved.Elem().Set(pair.Elem())
	moved.Elem().Field(parentField).Set(reflect.ValueOf(parent))
	return moved.Interface().(context.Context)
}

func checkLayouts() (pair, cancel, timer, detached, stopper reflect.Type) {
	type sampleKey struct{}
	parent := context.TODO()
	cancelled, stop := context.WithCancel(parent)
	stop()
	expired, stop := context.WithDeadline(parent, time.Time{})
	stop()

	sample := context.WithValue(parent, sampleKey{}, "value")
	if hasField(sample, parent, parentField) && hasField(sample, sampleKey{}, keyField) && hasField(sample, "value", valueField) {
		if t := reflect.TypeOf(sample); t.Kind() == reflect.Pointer && t.Elem().NumField() == 3 && t.Elem().Field(parentField).IsExported() {
			pair = t
		}
	}
	checkType := func(sample context.Context, kind reflect.Kind, path ...int) reflect.Type {
		if t := reflect.TypeOf(sample); t.Kind() == kind && hasField(sample, parent, path...) {
			return t
		}
		return nil
	}
	cancel, timer = checkType(cancelled, reflect.Pointer, 0), checkType(expired, reflect.Pointer, 0, 0)
	detached = checkType(context.WithoutCancel(parent), reflect.Struct, 0)

	// Package context puts a layer of its own above a parent that has AfterFunc.
	parent = &notifier{parent, make(chan struct{})}
	child, stop := context.WithCancel(parent)
	defer stop()
	if cancel != nil {
		if between := reflect.ValueOf(child).Elem().Field(0); between.CanInterface() {
			stopper = checkType(between.Interface().(context.Context), reflect.Struct, 0)
		}
	}
	return pair, cancel, timer, detached, stopper
}

// A notifier is a sample of a context that has an AfterFunc method.
type notifier struct {
	context.Context
	done chan struct{}
}

func (n *notifier) Done() <-chan struct{}      { return n.done }
func (*notifier) AfterFunc(func()) func() bool { return func() bool { return true } }

// hasField reports whether the field of sample at path is an interface that holds expected.
func hasField(sample context.Context, expected any, path ...int) bool {
	v := reflect.Indirect(reflect.ValueOf(sample))
	for _, i := range path {
		if v.Kind() != reflect.Struct || i >= v.NumField() {
			return false
		}
		v = v.Field(i)
	}
	return v.Kind() == reflect.Interface && v.Equal(reflect.ValueOf(expected))
}
