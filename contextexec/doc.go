// Package contextexec runs work on a pool under its submitter's context.
//
// A [ContextExecutor] is a front end to a factory.Pool, whose package defines thread, owner,
// permit, propagator and outcome. When a task is submitted, the executor takes a snapshot of
// the context's values and pprof labels. It applies those for that one task, and then restores
// the thread. The task sees none of the values of the factory's owner, nor an earlier task's.
// It does get its thread's Locals and OS-thread state, which were set up with the owner's
// authority.
//
// The values in a snapshot are shared, not cloned. The exception is the objects that web
// frameworks such as gin, fiber, chi and echo recycle. Those are copied, or else withheld: they
// read as nil, which is reported to the error handler.
//
// # Who ends a task
//
// [ContextExecutor.Go], [ContextExecutor.TryGo] and timers outlive the caller: the task keeps
// its values, but not its cancellation or deadline. [ContextExecutor.Call],
// [ContextExecutor.Submit], a [Group], [ContextExecutor.Map], [ContextExecutor.Stream] and
// their variants end with the caller: a queued task is aborted, and a running one is cancelled.
// The error for work that never started matches both the Err and the context.Cause of the
// caller's context.
//
// In both cases, a task's context ends once the task has returned and its propagators have been
// restored, as an HTTP request's ends when its handler returns. Read response bodies and
// database rows inside the task, and return what was read.
//
// # Sharing a pool
//
// A partition is a queue inside one pool, with a limit and a weight. [WithLimit],
// [WithLimitPerKey] and [WithOrderPerKey] each add a level of partitions to an executor, inside
// the levels that it already has. A level is one partition, or one for each key. All other
// tasks share the pool's default partition. A free permit goes to the partition that has the
// fewest running tasks for its weight, and then to the one that has had the least run time.
// [WithQueueLimit] and [WithQueueTimeout] bound how much is queued, and for how long.
//
// # Tasks that wait for tasks
//
// A task that waits for a future, a Call, a Group, a Map or a Stream of its own pool is
// suspended, and that work inherits its permits. So nested work completes on a pool of any
// size, unless the task has a factory.Local or a locked OS thread. Pass the task's own context
// to those calls. Package factory says more about this.
//
// # Without a thread
//
// [ContextExecutor.Bind] and [EventSource] take the same snapshot, but use no thread
// of the pool. The function or subscriber runs when it is called, on the caller's goroutine.
package contextexec
