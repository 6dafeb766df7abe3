//go:build unix

package cputime

import (
	"syscall"
	"testing"
	"time"
)

// ReadProcessTime returns the CPU time that the process has used. Unlike elapsed time, it depends
// little on the machine's other load.
func ReadProcessTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
