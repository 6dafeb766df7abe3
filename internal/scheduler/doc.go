// Package scheduler decides which task starts next. It is a state machine: it has no
// goroutine, lock, channel or clock, it calls no code of a user's, and its caller
// serializes all calls.
//
// A [Partition] is a FIFO queue with a concurrency limit. Partitions form a tree whose root
// is the pool. A started task, an [Execution], holds one permit of each partition from its
// own up to the root. A free permit goes to the partition that is next in fair order
// (fairness.go), and there to the first [Entry] of the queue (queue.go).
//
// A task that has a [Wait] is suspended (wait.go). The tasks that it awaits, directly or
// through other waits, may inherit its permits, one task at a time (permit.go, inheritance.go). The
// suspended task is then the donor, and the awaited one its heir. [Scheduler.FindDeadlocks]
// searches the wait-for graph for waits that can never end (deadlock.go).
package scheduler
