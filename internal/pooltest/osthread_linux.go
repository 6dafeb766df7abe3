package pooltest

import (
	"os"
	"strconv"
	"syscall"
)

// OSThreadID returns the ID of the calling OS thread.
func OSThreadID() int { return syscall.Gettid() }

// HasOSThreadExited reports whether the OS thread id no longer exists.
func HasOSThreadExited(id int) bool {
	_, err := os.Stat("/proc/self/task/" + strconv.Itoa(id))
	return err != nil
}
