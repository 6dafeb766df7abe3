package partitionkey

import (
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
	"weak"
)

type (
	tenantName string
	tenantID   int16
	twoStrings struct{ first, second string }
	twoValues  struct{ first, second any }
)

func convertKey[K comparable](t *testing.T, key K) Key {
	t.Helper()
	converted, err := NewConverter[K]()(key)
	if err != nil {
		t.Fatal(err)
	}
	return converted
}

func checkEquality[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	for _, a := range keys {
		for _, b := range keys {
			if equal := convertKey(t, a) == convertKey(t, b); equal != (a == b) {
				t.Errorf("the Keys of %#v and %#v: equal is %t, expected %t", a, b, equal, a == b)
			}
		}
	}
}

func TestEqualityMatchesOriginalKeys(t *testing.T) {
	outerName := tenantName("a")
	type tenantName string // prints like the package's type
	pointer, channel, negativeZero := new(int), make(chan int), math.Copysign(0, -1)
	checkEquality(t, "", "a", "b", "\xff", "\xfe")
	checkEquality[tenantID](t, -1, 0, 1)
	checkEquality[uint64](t, 0, 1, math.MaxUint64)
	checkEquality(t, pointer, new(int), nil)
	checkEquality(t, twoStrings{"a", "b"}, twoStrings{"ab", ""}, twoStrings{`a" "b`, ""}, twoStrings{"\xff", ""}, twoStrings{"\xfe", ""})
	checkEquality[any](t, nil, "nil", "a", outerName, tenantName("a"), 1, int8(1), uint(1), "1", true, false,
		0.0, negativeZero, 1.0, float32(1), math.Inf(1), complex(1, 23), complex(12, 3), complex(negativeZero, 0), 0i,
		pointer, new(int), (*int)(nil), channel, make(chan int), struct{}{}, [2]int{1, 23}, [2]int{12, 3},
		twoValues{pointer, "a"}, twoValues{new(int), "a"}, twoValues{channel, "a"},
		twoValues{nil, (*int)(nil)}, twoValues{(*int)(nil), nil})
}

func TestBlankFieldIsIgnored(t *testing.T) {
	type padded struct {
		_  int
		id int
	}
	checkEquality(t, padded{1, 1}, padded{2, 1}, padded{1, 2})
}

func TestInvalidKeyErrorNamesType(t *testing.T) {
	for expected, key := range map[string]any{
		"float64 contains NaN":                      math.NaN(),
		"complex128 contains NaN":                   complex(0, math.NaN()),
		"partitionkey.twoValues contains NaN":       twoValues{1, float32(math.NaN())},
		"[]int, which is not comparable":            []int{1},
		"map[int]int, which is not comparable":      twoValues{1, map[int]int(nil)},
		"[0]func(), which is not comparable":        [0]func(){},
		"[1]interface {} contains a value of type ": [1]any{t.Name},
	} {
		if _, err := NewConverter[any]()(key); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error that contains %q", err, expected)
		}
	}
}

func TestStringKeyIsCloned(t *testing.T) {
	original := strings.Repeat("a", 8)
	if reflect.ValueOf(convertKey(t, original).text).Pointer() == reflect.ValueOf(original).Pointer() {
		t.Error("the Key shares the original string's memory")
	}
}

func TestKeyKeepsPointerReachable(t *testing.T) {
	object := new([64]byte)
	reference := weak.Make(object)
	key := convertKey(t, twoValues{object, "a"})
	runtime.GC()
	if reference.Value() == nil {
		t.Error("the object was collected, so another key could get its address")
	}
	runtime.KeepAlive(key)
}

func countAllocations[K comparable](key K) float64 {
	convert := NewConverter[K]()
	return testing.AllocsPerRun(100, func() { _, _ = convert(key) })
}

func TestConversionAllocations(t *testing.T) {
	actual := [...]float64{countAllocations(tenantID(-1000)), countAllocations(uint64(1 << 40)), countAllocations(tenantName("acme"))}
	if expected := [...]float64{0, 0, 1}; actual != expected {
		t.Errorf("a signed, an unsigned and a string key allocate %v times, expected %v", actual, expected)
	}
}

func (tenantName) String() string { panic("a method of the key was called") }

func TestKeyString(t *testing.T) {
	for expected, key := range map[string]Key{
		"acme":                 convertKey(t, tenantName("acme")),
		"-7":                   convertKey(t, -7),
		"18446744073709551615": convertKey(t, uint64(math.MaxUint64)),
		`{"acme" 7}`:           convertKey(t, twoValues{tenantName("acme"), 7}),
	} {
		if actual := key.String(); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
	if text := convertKey(t, strings.Repeat("€", 1000)).String(); len(text) > 2*maxStringBytes || !utf8.ValidString(text) {
		t.Errorf("a long key is shown as %q", text)
	}
}
