package watchdog

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/internal/stacks"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A fixture is one watched runner, whose tasks sleep for the given durations.
type fixture struct {
	task.Dispatcher
	mu        sync.Mutex
	watchdog  Watchdog
	subject   Subject
	durations []time.Duration
	reports   []Report
	isDone    bool
}

func (f *fixture) Lock() { f.mu.Lock() }

func (f *fixture) Unlock() {
	defer f.mu.Unlock()
	if !f.isDone {
		f.watchdog.Start()
	}
}

func (f *fixture) NextFunc() task.Func {
	if len(f.durations) == 0 {
		return nil
	}
	duration := f.durations[0]
	f.durations = f.durations[1:]
	return func(context.Context) error {
		time.Sleep(duration)
		return nil
	}
}

func (*fixture) DescribeRunningTask() task.Description {
	return task.Description{ExecutorName: "exports"}
}

func collectReports(t *testing.T, threshold time.Duration, durations ...time.Duration) []Report {
	f := &fixture{durations: durations}
	env := task.NewEnv(task.Options{Owner: new(task.Capture), HungThreshold: threshold, Handler: func(context.Context, error) {}})
	runner := &task.Runner{Env: env, Dispatcher: f}
	f.subject.Runner = runner
	f.watchdog.Init(Config{Dumps: new(DumpLimiter), NewError: func(r Report) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.reports = append(f.reports, r)
		return errors.New("hung")
	}}, env, Hooks{
		Lock:          f,
		Subjects:      func(yield func(*Subject, Describer) bool) { yield(&f.subject, f) },
		StartCallback: func(report func(*task.Runner)) { go report(nil) },
	})
	f.Lock()
	f.Unlock() //nolint:staticcheck // Unlock starts the watchdog
	runner.RunWithOwnerContext(t.Context(), new(task.Outcome), func(context.Context) {
		stacks.Mark(&f.subject.Tag, func() { runner.RunAsOwner(f.NextFunc()) })
	})
	f.Lock()
	defer f.Unlock()
	f.isDone = true
	f.watchdog.Stop()
	return f.reports
}

func TestOneReportForEachLongTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const threshold = 8 * time.Second
		reports := collectReports(t, threshold, threshold-time.Second, threshold-time.Second, 5*threshold, time.Second, 2*threshold)
		if len(reports) != 2 {
			t.Fatalf("got %d reports, expected 2", len(reports))
		}
		for _, r := range reports {
			if r.Duration < threshold || r.Duration > threshold*5/4 || r.ExecutorName != "exports" || !strings.Contains(string(r.Stack), "time.Sleep") {
				t.Errorf("got a report of %q after %v, with the stack:\n%s", r.ExecutorName, r.Duration, r.Stack)
			}
		}
	})
}

func TestDumpLimiterDelayAfterDump(t *testing.T) {
	var limiter DumpLimiter
	start := time.Now()
	if limiter.dump(nil) == nil || !limiter.nextAllowed.After(start) {
		t.Fatal("the first dump was refused, or did not postpone the next")
	}
	limiter.nextAllowed = start.Add(time.Hour)
	if limiter.dump(nil) != nil {
		t.Error("a dump was taken before the time allowed")
	}
}
