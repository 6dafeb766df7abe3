package factory

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/internal/workers"
)

// NoQueue is the Config.Queue that accepts a task only if it can run at once.
const NoQueue = -1

const maxQueue = 10_000_000

// Config sizes and names a pool. A zero field takes its default, so a file
// that is decoded into a Config cannot say "no queue" with 0. Use a [Spec] for
// settings that come from outside the program.
type Config struct {
	// Min threads are started at once and kept until shutdown. Default 0.
	Min int
	// Max is how many tasks may run at once, at most 1,000,000. The default is
	// GOMAXPROCS, or Min if that is more. On a borrowed pool with a cap, Max
	// defaults to that cap and is clamped to it.
	Max int
	// Queue is how many more may wait, at most 10,000,000, or NoQueue.
	// Default 1024. Keys and partitions that have few tasks queued may also use
	// a reserve of as many slots again.
	Queue int
	// KeepAlive is how long a thread beyond Min may be idle before it exits. Default 5 s.
	// On a borrowed pool it is always 1 ms.
	KeepAlive time.Duration
	// Name identifies the pool in logs, events and metrics. The default is the
	// factory's name.
	Name string
}

// resolve checks c, fills in its defaults and makes Queue a plain count. It
// does not set Max and Name, since their defaults depend on the library and factory.
func (c Config) resolve() (Config, error) {
	var err error
	switch {
	case c.Min < 0 || c.Min > workers.MaxCount:
		err = fmt.Errorf("ctxpool: min %d is not from 0 to %d", c.Min, workers.MaxCount)
	case c.Max < 0 || c.Max > workers.MaxCount:
		err = fmt.Errorf("ctxpool: max %d is not from 1 to %d", c.Max, workers.MaxCount)
	case c.Max != 0 && c.Min > c.Max:
		err = fmt.Errorf("ctxpool: min %d is above max %d", c.Min, c.Max)
	case c.Queue < NoQueue || c.Queue > maxQueue:
		err = fmt.Errorf("ctxpool: queue %d is not from 0 to %d", c.Queue, maxQueue)
	case c.KeepAlive < 0:
		err = fmt.Errorf("ctxpool: keepalive %v is negative", c.KeepAlive)
	}
	c.Queue = max(cmp.Or(c.Queue, 1024), 0)
	c.KeepAlive = cmp.Or(c.KeepAlive, 5*time.Second)
	return c, err
}
