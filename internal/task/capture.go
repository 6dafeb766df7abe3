package task

import (
	"context"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// A Propagator is the Capture method of a factory.Propagator.
type Propagator = func(from context.Context) usercode.Apply

// Settings say what to take from a context, and how to run tasks under it.
type Settings struct {
	Propagators []Propagator
	Filter      *snapshot.Filter
	Timeout     time.Duration
	Reporter    *snapshot.Reporter
}

// NewReporter returns a Reporter that passes reads of withheld values to e's error handler.
func (e *Env) NewReporter() *snapshot.Reporter {
	return &snapshot.Reporter{Report: func(values snapshot.Snapshot, err error) { e.Report(&values, nil, err, Description{}) }}
}

// A Capture is what was taken from a context. It may be used for any number of tasks.
type Capture struct {
	Values  snapshot.Snapshot
	applies []usercode.Apply
	timeout time.Duration
}

// Capture fills c from ctx. known, if not nil, is an unfiltered snapshot of ctx. It lets a
// panic through.
func (s *Settings) Capture(ctx context.Context, known *snapshot.Snapshot, c *Capture) (err error) {
	if known != nil && s.Filter == nil {
		c.Values = *known
	} else if c.Values, _, err = snapshot.TakeReporting(ctx, s.Filter, s.Reporter); err != nil {
		return err
	}
	for _, capture := range s.Propagators {
		if apply := capture(ctx); apply != nil {
			c.applies = append(c.applies, apply)
		}
	}
	c.timeout = s.Timeout
	return nil
}

// HasApplies reports whether some propagator has something to do.
func (c *Capture) HasApplies() bool { return c.applies != nil }

func (c *Capture) hasAppliesOrTimeout() bool { return c.applies != nil || c.timeout != 0 }
