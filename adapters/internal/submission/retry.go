package submission

import (
	"errors"
	"runtime"

	"github.com/ctxpool/ctxpool/adapter"
)

// RetryWhileFull returns a SubmitFunc that calls submit until it returns
// something other than [adapter.ErrFull]. It spins, so use it only inside
// [adapter.Limit], where the library is full only while a worker that has
// finished its function is becoming idle.
func RetryWhileFull(submit adapter.SubmitFunc) adapter.SubmitFunc {
	return func(fn func()) error {
		for {
			if err := submit(fn); !errors.Is(err, adapter.ErrFull) {
				return err
			}
			runtime.Gosched()
		}
	}
}
