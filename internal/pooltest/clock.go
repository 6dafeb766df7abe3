package pooltest

import (
	"context"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// AssertDuration checks how long f takes on a bubble's clock.
func (fx *Fixture) AssertDuration(expected time.Duration, description string, f func()) {
	start := time.Now()
	f()
	fx.AssertEqual(time.Since(start), expected, "the time taken by "+description)
}

// AssertElapsedAtMost checks how long ago start was on a bubble's clock.
func (fx *Fixture) AssertElapsedAtMost(start time.Time, limit time.Duration, description string) {
	if took := time.Since(start); took > limit {
		fx.Errorf("%s took %v, expected at most %v", description, took, limit)
	}
}

// Tick is the unit of time in tests on a bubble's clock.
const Tick = time.Second

// RequireTimer returns t, after requiring that err is nil.
func (fx *Fixture) RequireTimer(t *contextexec.Timer, err error) *contextexec.Timer {
	fx.RequireNoError(err, "scheduling")
	return t
}

// A RunLog records when the runs of alice's task start.
type RunLog struct {
	fx    *Fixture
	since time.Time
	runs  EventLog
}

// NewRunLog returns a log whose times are relative to now.
func (fx *Fixture) NewRunLog() *RunLog { return &RunLog{fx: fx, since: time.Now()} }

// Task returns a task whose first runs last for lengths, and whose later ones take no time.
func (t *RunLog) Task(lengths ...time.Duration) factory.Task {
	return func(ctx context.Context) error {
		t.fx.AssertUser(ctx, "alice")
		t.runs.Add(time.Since(t.since).String())
		if len(lengths) > 0 {
			time.Sleep(lengths[0])
			lengths = lengths[1:]
		}
		return ctx.Err()
	}
}

// AssertRunsAfter advances the bubble's clock by d, and checks the start times recorded
// since the last call.
func (t *RunLog) AssertRunsAfter(d time.Duration, expected string) {
	synctest.Sleep(d)
	t.fx.AssertEqual(t.runs.Drain(), expected, "the times of the runs")
}
