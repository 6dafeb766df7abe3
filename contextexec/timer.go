package contextexec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// A Timer submits a task later, or repeatedly, under the values and labels of the context that
// it was scheduled with. It outlives that context, and ends on Stop or when the pool begins to
// shut down.
//
// A timer never overlaps itself. Its runs are in the partition of that context, and need no
// capacity, so a full pool delays a run and does not drop it. A run's failure goes to the error
// handler, and the timer continues.
type Timer struct {
	exec        *ContextExecutor
	capture     task.Capture
	route       partitions.Route
	task        factory.Task
	period      time.Duration // 0: once
	isFixedRate bool

	active    context.Context // ends on Stop; it is the parent of the runs
	stop      context.CancelFunc
	accepting context.Context // ends when the pool begins to shut down
	done      chan struct{}

	// At any moment the clock is set, or one run is in progress, or the timer has ended.
	// Whoever stops the clock, or finishes the run, decides what is next.
	mu           sync.Mutex
	clock        *time.Timer
	due          time.Time
	stopWatching func() bool
	run          *timerRun // that is in progress
}

var errNoTimer = errors.New("ctxpool: the Timer is nil or zero; get one from ContextExecutor.After, AtFixedRate or AtFixedDelay")

// After runs task once, after delay. If a shutdown comes first, the error handler gets
// factory.ErrClosed.
func (e *ContextExecutor) After(ctx context.Context, delay time.Duration, task factory.Task) (*Timer, error) {
	return e.schedule(ctx, delay, &Timer{task: task})
}

// AtFixedRate runs task at every whole period from now. Ticks that pass while a run is late or
// running collapse into one, which is run at once.
func (e *ContextExecutor) AtFixedRate(ctx context.Context, period time.Duration, task factory.Task) (*Timer, error) {
	return e.scheduleRepeating(ctx, &Timer{task: task, period: period, isFixedRate: true})
}

// AtFixedDelay runs task repeatedly. It waits for delay before the first run, and between the
// end of each run and the next.
func (e *ContextExecutor) AtFixedDelay(ctx context.Context, delay time.Duration, task factory.Task) (*Timer, error) {
	return e.scheduleRepeating(ctx, &Timer{task: task, period: delay})
}

func (e *ContextExecutor) scheduleRepeating(ctx context.Context, t *Timer) (*Timer, error) {
	if t.period <= 0 {
		return nil, fmt.Errorf("ctxpool: a timer's period must be positive, not %v", t.period)
	}
	return e.schedule(ctx, t.period, t)
}

func (e *ContextExecutor) schedule(ctx context.Context, delay time.Duration, t *Timer) (_ *Timer, err error) {
	var d callData
	if err := e.readContext(ctx, t.task != nil, withRoute, &d); err != nil {
		return nil, err
	}
	t.exec, t.capture, t.route = e, d.capture, d.request.Route
	if t.accepting, err = e.client.Pool.Hold(); err != nil {
		return nil, err
	}
	t.active, t.stop = context.WithCancel(context.Background())
	t.done = make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isFixedRate {
		t.due = time.Now().Add(delay)
	}
	t.clock = time.AfterFunc(delay, t.submitRun)
	t.stopWatching = context.AfterFunc(t.accepting, t.stopClock)
	return t, nil
}

func (t *Timer) requireValid() {
	if t == nil || t.done == nil {
		panic(errNoTimer)
	}
}

// Stop ends the timer. A run that is still queued is aborted without a call of the error
// handler, and one that has started is allowed to finish. Stop may be called again, and from
// the task.
func (t *Timer) Stop() {
	t.requireValid()
	t.stop()
	t.stopClock()
	t.mu.Lock()
	run := t.run
	t.mu.Unlock()
	if run != nil {
		run.job.AbortIfCancelled()
	}
}

// Done returns a channel that is closed when the timer has ended and its last run has returned.
func (t *Timer) Done() <-chan struct{} {
	t.requireValid()
	return t.done
}

type timerRun struct {
	queue.Base
	job   queue.Job
	timer *Timer
}

func (t *Timer) submitRun() {
	e, run := t.exec, &timerRun{timer: t}
	run.job.Init(&e.client.Pool.Queue, &task.Caller{Cancellation: task.CancellationOf(t.active)}, e.name())
	run.job.Options.Kind = task.Revocable
	e.env.Init(&run.Task, &t.capture, &run.job.Options)
	t.skipPastTicks()
	t.mu.Lock()
	t.run = run
	t.mu.Unlock()
	err := e.client.Admit(t.active, &queue.Request{Work: run, Job: &run.job, Route: t.route, Mode: queue.Unconditional})
	if err != nil {
		defer t.endWithoutRun() // even if a listener calls Goexit
	}
	if e.client.ReportAdmission(&run.Task, err) == nil {
		run.job.AbortIfCancelled() // in case Stop was too early to find it
	}
}

func (r *timerRun) Function() uintptr { return task.AddressOf(r.timer.task) }

func (r *timerRun) Run(ctx context.Context) error {
	r.timer.skipPastTicks()
	return r.timer.task(ctx)
}

// skipPastTicks counts every tick until now as served by the run in progress.
func (t *Timer) skipPastTicks() {
	if !t.isFixedRate {
		return
	}
	if lateness := time.Since(t.due); lateness >= 0 {
		t.due = t.due.Add(lateness.Truncate(t.period) + t.period)
	}
}

func (r *timerRun) Finish(*task.Outcome) {
	t := r.timer
	t.mu.Lock()
	t.run = nil
	shouldRepeat := t.period > 0 && t.active.Err() == nil && t.accepting.Err() == nil
	if shouldRepeat && t.isFixedRate {
		t.clock.Reset(time.Until(t.due))
	} else if shouldRepeat {
		t.clock.Reset(t.period)
	}
	t.mu.Unlock()
	if !shouldRepeat {
		t.markDone()
		go t.exec.client.Pool.Release() // not here, which is under the pool's lock
	}
}

// stopClock acts on a Stop or a shutdown. A run that is in progress ends the timer itself.
func (t *Timer) stopClock() {
	t.mu.Lock()
	wasSet := t.clock.Stop()
	t.mu.Unlock()
	if wasSet {
		t.endWithoutRun()
	}
}

func (t *Timer) endWithoutRun() {
	p := t.exec.client.Pool
	defer p.Release()
	defer t.markDone()
	if t.period == 0 && t.active.Err() == nil {
		err := fmt.Errorf("%w; the timer's task was not started", factory.ErrClosed)
		p.Report(&t.capture.Values, err, task.Description{ExecutorName: t.exec.name(), Function: task.AddressOf(t.task)})
	}
}

func (t *Timer) markDone() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopWatching()
	t.task, t.capture, t.route, t.run = nil, task.Capture{}, partitions.Route{}, nil
	close(t.done)
}
