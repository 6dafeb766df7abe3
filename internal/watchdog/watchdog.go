// Package watchdog finds hung tasks. While any task runs, it samples each runner eight times
// in a threshold, and times those whose progress has not changed. So tasks read no clock.
package watchdog

import (
	"iter"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/internal/locktimer"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/stacks"
	"github.com/ctxpool/ctxpool/internal/task"
)

const samplesPerThreshold = 8

// Config says how to report a hung task.
type Config struct {
	NewError func(Report) error
	Dumps    *DumpLimiter
}

// A Report is what is known about a hung task.
type Report struct {
	task.Description
	Duration time.Duration
	Stack    []byte // may be nil
}

// A Subject is a runner that is watched.
type Subject struct {
	Runner *task.Runner
	Tag    stacks.Tag // its goroutine runs inside stacks.Mark with this

	progress task.Progress
	since    time.Duration // when that progress was first sampled; 0 if it has not been
	isHung   bool
}

// Reset is called when s has no task any more.
func (s *Subject) Reset() {
	if s.since != 0 {
		s.progress, s.since, s.isHung = task.Progress{}, 0, false
	}
}

// IsHung reports whether the current task of s has passed the threshold.
func (s *Subject) IsHung() bool { return s.isHung && s.Runner.Progress() == s.progress }

// A Describer describes the current task of a Subject.
type Describer interface {
	DescribeRunningTask() task.Description
}

// Hooks connect a Watchdog to its caller. The functions are called with the lock.
type Hooks struct {
	Lock sync.Locker
	// Subjects yields the runners that have a task.
	Subjects iter.Seq2[*Subject, Describer]
	// StartCallback calls report on a new goroutine, with a runner for the error handler.
	StartCallback func(report func(*task.Runner))
}

// A Watchdog is guarded by a lock, which all its methods but Init need.
type Watchdog struct {
	config Config
	env    *task.Env
	hooks  Hooks
	timer  locktimer.Timer
	hung   []*Subject // as of the last sample
}

// Init prepares d.
func (d *Watchdog) Init(config Config, env *task.Env, hooks Hooks) {
	d.config, d.env, d.hooks = config, env, hooks
	d.timer.Init(hooks.Lock, d.sample)
}

// IsEnabled reports whether there is a threshold. It needs no lock.
func (d *Watchdog) IsEnabled() bool { return d.env.HungThreshold > 0 }

// Start has the next sample taken. It is called whenever a task is running.
func (d *Watchdog) Start() {
	d.timer.Arm(max((d.env.HungThreshold-1)/samplesPerThreshold+1, 10*time.Microsecond))
}

// Stop stops the timer of d.
func (d *Watchdog) Stop() { d.timer.Stop() }

// HungCount returns the number of running tasks that have passed the threshold.
func (d *Watchdog) HungCount() (count int) {
	for _, s := range d.hung {
		if s.IsHung() {
			count++
		}
	}
	return count
}

// A hungTask has just passed the threshold.
type hungTask struct {
	Report
	subject  *Subject
	progress task.Progress
	values   snapshot.Snapshot
}

func (d *Watchdog) sample() {
	now := d.env.Now()
	var found []hungTask
	d.hung = nil
	for s, describer := range d.hooks.Subjects {
		switch progress := s.Runner.Progress(); {
		case progress.IsBetweenTasks():
			s.Reset()
		case s.since == 0 || progress != s.progress:
			s.progress, s.since, s.isHung = progress, now, false
		case s.isHung:
			d.hung = append(d.hung, s)
		case now-s.since >= d.env.HungThreshold:
			t := hungTask{Report{Description: describer.DescribeRunningTask(), Duration: now - s.since}, s, progress, s.Runner.Values()}
			s.isHung = s.Runner.Progress() == progress // or else what was read may be the next task's
			if s.isHung {
				d.hung, found = append(d.hung, s), append(found, t)
			}
		}
	}
	if found != nil {
		d.hooks.StartCallback(func(runner *task.Runner) { d.report(found, runner) })
	}
}

func (d *Watchdog) report(found []hungTask, runner *task.Runner) {
	tags := make([]*stacks.Tag, len(found))
	for i, t := range found {
		tags[i] = &t.subject.Tag
	}
	dump := d.config.Dumps.dump(tags)
	for _, t := range found {
		if t.subject.Runner.Progress() == t.progress {
			t.Stack = dump[&t.subject.Tag]
		}
		// Deferred, so that a handler's Goexit loses no other report.
		defer d.env.Report(&t.values, runner, d.config.NewError(t.Report), t.Description)
	}
}
