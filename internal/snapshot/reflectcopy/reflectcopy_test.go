package reflectcopy

import (
	"reflect"
	"strings"
	"testing"
)

// sealValue returns v as reflection finds it in an unexported field.
func sealValue(v any) reflect.Value { return reflect.ValueOf(struct{ field any }{v}).Field(0).Elem() }

func isSameMemory(a, b any) bool { return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer() }

func TestSealedKey(t *testing.T) {
	type name string
	type exported struct{ Name string }
	type unexported struct{ name string }
	for key, expected := range map[any]bool{
		"a": true, name("a"): true, -1: true, uint8(1): true, 1.5: true, true: true, struct{}{}: true, exported{"a"}: true, unexported{}: true,
		unexported{"a"}: false, new(int): false,
	} {
		if actual, ok := Key(sealValue(key)); ok != expected || ok && actual != key {
			t.Errorf("%#v: got %#v and %t", key, actual, ok)
		}
	}
}

type promoted struct{ Region string }

type identity struct {
	promoted
	Name    string
	Token   []byte
	Roles   []string
	Pair    [2]string
	Dynamic any
	Nil     []string
	Count   int
}

func newIdentity(text string) identity {
	return identity{promoted{text}, text, []byte(text), []string{text}, [2]string{1: text}, []any{text}, nil, 7}
}

func TestCloneOfText(t *testing.T) {
	text := strings.Repeat("a", 8)
	original := newIdentity(text)
	for _, v := range []reflect.Value{reflect.ValueOf(original), sealValue(original)} {
		cloned, isComplete := Clone(v)
		clone := cloned.Interface().(identity)
		if !isComplete || !reflect.DeepEqual(clone, newIdentity(text)) {
			t.Fatalf("got %+v and %t, expected a complete copy of %+v", clone, isComplete, original)
		}
		for i, part := range []any{clone.Region, clone.Name, clone.Roles[0], clone.Pair[1], clone.Dynamic.([]any)[0]} {
			if isSameMemory(part, text) {
				t.Errorf("string %d shares the original's memory", i)
			}
		}
		if isSameMemory(clone.Token, original.Token) || isSameMemory(clone.Roles, original.Roles) {
			t.Error("a slice shares the original's memory")
		}
	}
}

func TestCloneOfReferencesAndUnexportedFields(t *testing.T) {
	type user struct {
		Name    string
		Pointer *int
		Counts  []int
		secret  string
	}
	original := user{"alice", new(int), []int{1}, "secret"}
	cloned, isComplete := Clone(reflect.ValueOf(original))
	clone := cloned.Interface().(user)
	if !isComplete || clone.Pointer != original.Pointer || !isSameMemory(clone.Counts, original.Counts) || clone.secret != "secret" {
		t.Errorf("got %+v and %t, expected a shallow copy of %+v", clone, isComplete, original)
	}
	for _, value := range []user{{Pointer: new(int)}, {secret: "secret"}} {
		if _, isComplete := Clone(sealValue(value)); isComplete {
			t.Errorf("the copy of the sealed %+v is reported as complete", value)
		}
	}
}

func TestCloneOfSliceThatContainsItself(t *testing.T) {
	original := []any{"a", nil, nil}
	original[1], original[2] = original, original
	cloned, _ := Clone(reflect.ValueOf(original))
	if clone := cloned.Interface().([]any); isSameMemory(clone, original) || !isSameMemory(clone[1], clone) {
		t.Error("expected a new slice that contains itself")
	}
}

func TestHasText(t *testing.T) {
	type emptyTree struct{ Children []emptyTree }
	type namedTree struct {
		Children []namedTree
		Name     string
	}
	for valueType, expected := range map[reflect.Type]bool{
		reflect.TypeFor[string](): true, reflect.TypeFor[[][]byte](): true, reflect.TypeFor[[]namedTree](): true,
		reflect.TypeFor[*string](): false, reflect.TypeFor[map[string]string](): false, reflect.TypeFor[[16]byte](): false,
		reflect.TypeFor[emptyTree](): false, reflect.TypeFor[struct{ name string }](): false,
	} {
		if actual := HasText(valueType); actual != expected {
			t.Errorf("%v: got %t", valueType, actual)
		}
	}
}
