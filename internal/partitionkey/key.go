// Package partitionkey converts a user's partition key to a form that owns its memory.
//
// A key function may return a string that aliases a buffer of a web framework. If a
// map held that string, its entry would change when the framework reused the buffer.
package partitionkey

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A Key is an immutable, comparable form of a user's key. Two Keys from converters for
// the same type are equal exactly when the original keys were equal at conversion.
type Key struct {
	text     string // a string key, or the encoding of a key that is neither a string nor an integer
	identity any    // the dynamic types and pointers in the key, as an identityList, or nil
	number   uint64 // an integer key
	format   format
}

// A format says whether a Key is stored in its text or in its number.
type format uint8

const (
	textFormat format = iota
	signedFormat
	unsignedFormat
)

// NewConverter returns a function that converts a K to a Key. It allocates nothing for
// an integer, and once for a string. It returns an error for a key that contains NaN or
// a dynamic value that is not comparable. It is safe for concurrent use.
func NewConverter[K comparable]() func(K) (Key, error) {
	switch zero := reflect.Zero(reflect.TypeFor[K]()); {
	case zero.CanInt():
		return func(key K) (Key, error) {
			return Key{number: uint64(reflect.ValueOf(key).Int()), format: signedFormat}, nil
		}
	case zero.CanUint():
		return func(key K) (Key, error) {
			return Key{number: reflect.ValueOf(key).Uint(), format: unsignedFormat}, nil
		}
	case zero.Kind() == reflect.String:
		return func(key K) (Key, error) {
			return Key{text: strings.Clone(reflect.ValueOf(key).String())}, nil
		}
	}
	return func(key K) (Key, error) {
		var e encoder
		text, err := e.appendValue(make([]byte, 0, 64), reflect.ValueOf(&key).Elem())
		if err != nil {
			return Key{}, fmt.Errorf("ctxpool: a partition key of type %T %w", key, err)
		}
		return Key{text: string(text), identity: e.identity}, nil
	}
}

// String returns the key as valid UTF-8 of bounded length. Different keys may have the
// same text. A pointer appears as its address, and no method of the original key is called.
func (k Key) String() string {
	switch k.format {
	case signedFormat:
		return strconv.FormatInt(int64(k.number), 10)
	case unsignedFormat:
		return strconv.FormatUint(k.number, 10)
	}
	return TruncateText(k.text)
}

// maxStringBytes is the number of bytes of a text that TruncateText keeps.
const maxStringBytes = 128

// TruncateText returns a key's or a name's text as valid UTF-8 of bounded length.
func TruncateText(text string) string {
	if len(text) > maxStringBytes {
		text = text[:maxStringBytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
