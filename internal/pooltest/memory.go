package pooltest

import (
	"runtime"
	"weak"
)

// Payload is too large for the allocator to share its block with others.
type Payload [64]byte

// WaitUntilCollected runs the garbage collector until every payload in held is unreachable.
func (fx *Fixture) WaitUntilCollected(held map[string]weak.Pointer[Payload]) {
	for name, v := range held {
		fx.WaitUntil("what was given to "+name+" to be collected", func() bool {
			if v.Value() != nil {
				runtime.GC()
			}
			return v.Value() == nil
		})
	}
}
