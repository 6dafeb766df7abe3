package pooltest

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
)

// RequireNoError fails the case and exits the calling goroutine if err is not nil. The
// other assertions return. All may be called on any goroutine.
func (fx *Fixture) RequireNoError(err error, description string) {
	if err != nil {
		fx.Errorf("%s: got %q, expected no error", description, err)
		runtime.Goexit()
	}
}

// AssertErrorIs checks that err matches expected, which may be nil.
func (fx *Fixture) AssertErrorIs(err, expected error, description string) {
	if !errors.Is(err, expected) {
		fx.Errorf("%s: got error %v, expected %v", description, err, expected)
	}
}

// AssertErrorContains checks that err is an error that contains substring.
func (fx *Fixture) AssertErrorContains(err error, substring, description string) {
	if err == nil || !strings.Contains(err.Error(), substring) {
		fx.Errorf("%s: got error %v, expected one that mentions %q", description, err, substring)
	}
}

// AssertEqual checks that got and expected are deeply equal.
func (fx *Fixture) AssertEqual(got, expected any, description string) {
	if !reflect.DeepEqual(got, expected) {
		fx.Errorf("%s: got %+v, expected %+v", description, got, expected)
	}
}

// AssertAtMost checks that got does not exceed limit.
func (fx *Fixture) AssertAtMost(got, limit int, description string) {
	if got > limit {
		fx.Errorf("%s: got %d, expected at most %d", description, got, limit)
	}
}

// AssertTrue checks ok. The description says what was expected.
func (fx *Fixture) AssertTrue(ok bool, description string) {
	if !ok {
		fx.Errorf("expected %s", description)
	}
}
