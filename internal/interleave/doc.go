// Package interleave lets tests decide the order in which goroutines pass the
// points at which the fast path can race with the lock. It does so only under the build tag "interleave".
// In any other build it compiles to nothing.
package interleave
