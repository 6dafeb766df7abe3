//go:build !linux

package pooltest

// OSThreadID returns 0: the standard library identifies OS threads only on Linux.
// Elsewhere, the tests that compare them are skipped.
func OSThreadID() int { return 0 }

// HasOSThreadExited returns true, as no test that calls it runs on this platform.
func HasOSThreadExited(int) bool { return true }
