// Package pool owns a pool's one lock, its goroutines and its lifecycle. It carries out what
// packages queue, workers and watchdog decide. Package client is the side of those who submit and
// wait. docs/architecture.md has a diagram, and docs/glossary.md defines the terms.
//
// A runner is a goroutine that runs users' code for the pool: a thread, which is on a library's
// worker (thread.go); an heir, which runs on the permit of a suspended task (heir.go); or a
// callback goroutine, which reports aborts and hung tasks (callback.go).
//
// # The lock
//
// The lock guards everything that is not atomic, the parts included. Methods named Locked need it.
// No code of a user's or a library's runs under it. [Pool.Unlock] first does whatever the new state
// calls for, so whoever changes something need not know what follows from it.
//
// # The fast path
//
// Go tasks that have no partition may bypass the lock. [Pool.Lock] closes the fast path, so the
// locked side always sees every task. It is opened again only in a state in which one more task, or
// one fewer, calls for no decision: no permit is free, or else a worker has already been woken or
// requested, and will take the lock. So no wake-up can be lost.
package pool
