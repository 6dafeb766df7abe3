package adapter

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestRegisterNameNormalization(t *testing.T) {
	errCustom := errors.New("custom")
	Register(" Aardvark ", Refuse(errCustom))
	defer delete(registry, "aardvark")
	open, err := Lookup("AARDVARK\t")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := open(1); !errors.Is(err, errCustom) {
		t.Errorf("Lookup returned an opener that gives %v, expected the registered one", err)
	}
	if got, expected := Names(), []string{"aardvark", "goroutine"}; !slices.Equal(got, expected) {
		t.Errorf("Names() = %q, expected %q", got, expected)
	}
}

func TestRegisterInvalidArguments(t *testing.T) {
	for name, open := range map[string]Opener{" ": Goroutines, "Goroutine": Goroutines, "nil": nil} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("Register(%q) did not panic", name)
				}
			}()
			Register(name, open)
		}()
	}
}

func TestLookupDefault(t *testing.T) {
	for _, name := range []string{"", " ", "goroutine"} {
		if open, err := Lookup(name); open == nil || err != nil {
			t.Errorf("Lookup(%q): got error %v, expected the default", name, err)
		}
	}
}

func TestLookupUnknownLibrary(t *testing.T) {
	for name, pkg := range map[string]string{"Ants": "ants", "pondv2": "pondv2", "other": "all"} {
		_, err := Lookup(name)
		for _, expected := range []string{strings.ToLower(name), "registered: goroutine", "ctxpool/adapters/" + pkg + `"`} {
			if err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("Lookup(%q): got %v, expected an error with %q", name, err, expected)
			}
		}
	}
}
