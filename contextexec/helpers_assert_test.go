package contextexec_test

import (
	"errors"
	"testing"
)

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func assertErrorIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error = %v, expected it to match %q", err, target)
		}
	}
}

func assertEqual[T comparable](t *testing.T, subject string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s = %v, expected %v", subject, actual, expected)
	}
}

func assertInRange[T ~int | ~int64 | ~float64](t *testing.T, subject string, actual, minimum, maximum T) {
	t.Helper()
	if isInRange := actual >= minimum && actual <= maximum; !isInRange {
		t.Errorf("%s = %v, expected %v to %v", subject, actual, minimum, maximum)
	}
}
