package engine

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ctxpool/ctxpool/factory"
)

type netnsKey struct{}

// WithNetns returns a context that names a network namespace, such as an open
// file of /run/netns. Keep ns open while work may still start under it.
func WithNetns(ctx context.Context, ns *os.File) context.Context {
	return context.WithValue(ctx, netnsKey{}, ns)
}

// Netns is a propagator that moves the OS thread into the captured context's
// network namespace, and back. A factory does that once per thread, and an
// executor once per task. In both cases the factory needs WithLockOSThread.
//
// Only the task's own goroutine is in the namespace. Any goroutine that it
// starts runs on another OS thread, outside. That includes those on which
// net/http dials, and on which net looks up a name or tries its addresses, so a
// plain http.Get in a task uses the process's network.
//
// A socket stays in the namespace that it was made in, whoever uses it later.
// So dial an IP address on the task's goroutine. For HTTP, give each namespace
// an http.Transport of its own, whose DialContext does that inside the
// executor's Bind.
type Netns struct{}

// Capture implements [factory.Propagator].
func (Netns) Capture(from context.Context) factory.Apply {
	target, ok := from.Value(netnsKey{}).(*os.File)
	if !ok {
		return nil
	}
	return func(ctx context.Context) (context.Context, factory.Restore, error) {
		previous, err := os.Open("/proc/thread-self/ns/net")
		if err != nil {
			return nil, nil, err
		}
		if err := enterNetns(target); err != nil {
			return nil, nil, errors.Join(err, previous.Close())
		}
		// If the restore fails, the pool retires the thread.
		return ctx, func(error) error { return errors.Join(enterNetns(previous), previous.Close()) }, nil
	}
}

func enterNetns(ns *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET))
}
