//go:build !unix

package cputime

import (
	"testing"
	"time"
)

// ReadProcessTime skips the test.
func ReadProcessTime(t *testing.T) time.Duration {
	t.Skip("measuring CPU time needs getrusage")
	return 0
}
