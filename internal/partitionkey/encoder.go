package partitionkey

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
)

var errNaN = errors.New("contains NaN, which is not equal to itself")

// An encoder writes a key as readable text, because reflection cannot set the unexported
// fields of a copy. The text and the identity together determine the key.
type encoder struct {
	identity any // an identityList, or nil
}

// An identityList is a comparable linked list of the parts of a key that text cannot
// represent. Two types may have one name, and an address is unique only while its
// object is reachable.
type identityList struct{ head, tail any }

func (e *encoder) addIdentity(part any) { e.identity = identityList{part, e.identity} }

// appendValue appends the encoding of v, whose type is comparable, to text.
func (e *encoder) appendValue(text []byte, v reflect.Value) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return strconv.AppendQuote(text, v.String()), nil
	case kind == reflect.Bool:
		return strconv.AppendBool(text, v.Bool()), nil
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10), nil
	case v.CanUint():
		return strconv.AppendUint(text, v.Uint(), 10), nil
	case v.CanFloat():
		return appendFloat(text, v.Float())
	case v.CanComplex():
		text, err := appendFloat(text, real(v.Complex()))
		if err != nil {
			return nil, err
		}
		return appendFloat(append(text, ','), imag(v.Complex()))
	case kind == reflect.Struct:
		return e.appendElements(text, v, v.NumField())
	case kind == reflect.Array:
		return e.appendElements(text, v, v.Len())
	case kind == reflect.Interface && v.IsNil():
		return append(text, "nil"...), nil
	case kind == reflect.Interface:
		dynamicType := v.Elem().Type()
		if !dynamicType.Comparable() {
			return nil, fmt.Errorf("contains a value of type %v, which is not comparable", dynamicType)
		}
		e.addIdentity(dynamicType)
		return e.appendValue(text, v.Elem())
	}
	// This is a pointer or a channel. Reflection returns an unexported one in no other
	// form. The result is only compared, and is never converted or dereferenced.
	e.addIdentity(v.UnsafePointer())
	return strconv.AppendUint(append(text, "0x"...), uint64(v.Pointer()), 16), nil
}

// appendElements appends the count fields of a struct, or elements of an array.
func (e *encoder) appendElements(text []byte, v reflect.Value, count int) (_ []byte, err error) {
	text = append(text, '{')
	for i := range count {
		if i > 0 {
			text = append(text, ' ')
		}
		switch {
		case v.Kind() == reflect.Array:
			text, err = e.appendValue(text, v.Index(i))
		case v.Type().Field(i).Name != "_": // == ignores blank fields
			text, err = e.appendValue(text, v.Field(i))
		}
		if err != nil {
			return nil, err
		}
	}
	return append(text, '}'), nil
}

func appendFloat(text []byte, f float64) ([]byte, error) {
	switch {
	case math.IsNaN(f):
		return nil, errNaN
	case f == 0: // -0 is equal to 0
		return append(text, '0'), nil
	}
	return strconv.AppendFloat(text, f, 'g', -1, 64), nil
}
