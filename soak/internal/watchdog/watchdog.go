// Package watchdog reports the progress of a long function, and its stacks if it hangs.
package watchdog

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/soak/internal/leak"
)

const progressInterval = 5 * time.Second

// A Watchdog prints the progress of one function at a time, and detects a hang.
type Watchdog struct {
	Output   io.Writer
	Timeout  time.Duration
	Progress atomic.Int64 // of the current stage and library
}

// Watch runs work, which counts w.Progress up to total, and prints its progress and result. If
// the count does not change for w.Timeout, it returns an error with the result of describe and
// every stack.
func (w *Watchdog) Watch(title string, total int, describe func() string, work func() (string, error)) error {
	w.Progress.Store(0)
	var result string
	finished := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		finished <- err
	}()
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	start := time.Now()
	for done, lastProgress := int64(0), start; ; {
		select {
		case err := <-finished:
			if err == nil {
				w.Printf("%s %d in %.1f s: %s", title, total, time.Since(start).Seconds(), result)
			}
			return err
		case <-tick.C:
		}
		if n := w.Progress.Load(); n != done {
			done, lastProgress = n, time.Now()
		} else if unchangedFor := time.Since(lastProgress); unchangedFor > w.Timeout+progressInterval { // a leak check times out first
			return fmt.Errorf("hung for %v at %d of %d%s\n\n%s", unchangedFor.Round(time.Second), done, total, describe(), leak.DumpStacks())
		}
		w.Printf("%s %d of %d", title, done, total)
	}
}

// Printf writes a line to w.Output.
func (w *Watchdog) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(w.Output, format+"\n", args...)
}
