package contextexec_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// A taskGauge counts tasks between enter and exit.
type taskGauge struct {
	mutex  sync.Mutex
	counts taskCounts
}

type taskCounts struct{ current, peak, finished int }

func (g *taskGauge) enter() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.current++
	g.counts.peak = max(g.counts.peak, g.counts.current)
}

func (g *taskGauge) exit() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.current--
	g.counts.finished++
}

func (g *taskGauge) getCounts() taskCounts {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.counts
}

// wrapTask returns a task that g counts while it runs.
func (g *taskGauge) wrapTask(task factory.Task) factory.Task {
	return func(ctx context.Context) error {
		g.enter()
		defer g.exit()
		return task(ctx)
	}
}

// A startLog records the order in which tasks start.
type startLog struct {
	mutex sync.Mutex
	text  string
}

// newTask returns a task that appends label to the log, and runs for 1 ms.
func (l *startLog) newTask(label string) factory.Task {
	return func(ctx context.Context) error {
		l.mutex.Lock()
		l.text += label
		l.mutex.Unlock()
		return sleepOrCancel(ctx, time.Millisecond)
	}
}

func (l *startLog) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text
}

// An errorLog records what an error handler receives.
type errorLog struct {
	mutex  sync.Mutex
	errors []error
}

func (l *errorLog) handleError(_ context.Context, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.errors = append(l.errors, err)
}

// takeErrors returns the errors since its previous call.
func (l *errorLog) takeErrors() []error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	taken := l.errors
	l.errors = nil
	return taken
}

// takeOnlyError checks that takeErrors has one error, and returns it.
func (l *errorLog) takeOnlyError(t *testing.T) error {
	t.Helper()
	taken := l.takeErrors()
	if len(taken) != 1 {
		t.Fatalf("the error handler received %v, expected one error", taken)
	}
	return taken[0]
}
