// Package expect holds the assertion that the soak's own tests share.
package expect

import (
	"strings"
	"testing"
)

// ErrorContaining fails the test unless err's message contains text.
func ErrorContaining(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, expected an error that says %q", err, text)
	}
}
