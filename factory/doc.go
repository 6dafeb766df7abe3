// Package factory opens pools, and runs work under the context of their owner.
//
// A thread, in ctxpool, is a goroutine that runs tasks one after another. It lives on a worker
// of a pool library such as ants, and returns the worker when it has been idle for a while. A
// [Pool] is a set of threads and a queue in front of them. Admission, outcomes, shutdown and
// statistics belong to this package, and are the same on every library. A borrowed pool is one
// that runs on a library pool which you already have, and which you size and stop yourself.
//
// A [ThreadFactory] makes threads. Its owner is the context that is given to [New]. The factory
// captures the owner's values and pprof labels, and whatever its [Propagator]s carry. Each
// thread applies them when it starts, and restores (undoes that) when it exits. A task that is
// given to [Pool.Go] therefore runs as the owner, whoever submitted it. To run tasks as their
// submitters, put a contextexec.ContextExecutor in front of the pool.
//
// # Outcomes
//
// If a call that only submits, such as [Pool.Go], returns an error, the task was not accepted
// and never runs. An accepted task has exactly one outcome: success, failure (an error, a
// [*PanicError] or [ErrGoexit]) or abort (the task never started). Anything but success goes to
// the future or group that waits for it, or else to the error handler (see [WithErrorHandler]).
// A panic always goes to the handler too.
//
// # Tasks that wait for tasks
//
// A running task holds a permit, and a pool has [Config.Max] of them. A task that waits on its
// own pool is suspended, and the work that it waits for inherits its permit, one task at a time.
// So recursion of any depth completes, even with a Max of 1. The pool identifies a waiting task
// only by its context, so pass the task's own context, or one derived from it.
//
// A task that has a [Local] or a locked OS thread keeps the pool's permit, so the work that it
// waits for needs another thread. If tasks wait in a cycle that nothing can break, the newest
// wait on the cycle returns [ErrDeadlock] within a second.
//
// # Tasks that submit to their own full pool
//
// A task's Go, Submit or Group.Go on its own full pool is accepted at once, up to 1,024 times in
// that task's lifetime. After that it blocks like any other submitter. If nothing could ever
// unblock it, or if any task of the pool is waiting on another pool, the oldest queued task
// inherits its permit, and the new task is accepted when that one has ended. The Try forms return
// [ErrFull] instead.
package factory
