//go:build !interleave

package interleave

import "sync"

// Point marks where a step of another goroutine would matter.
func Point() {}

// Mutex is for a lock that may be held at a Point.
type Mutex = sync.Mutex
