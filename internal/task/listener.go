package task

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/stacks"
)

// An Event is a step in a task's lifecycle. Package factory has the public form.
type Event struct {
	Step           Step
	Pool, Executor string
	Err            error
	Aborted        bool
	Queued, Ran    time.Duration
}

// A Step says what an Event is about.
type Step uint8

// The Steps.
const (
	Accepted Step = iota + 1
	Rejected
	Started
	Finished
)

// An eventState is what listeners cost a task.
type eventState struct {
	isAcceptanceClaimed   atomic.Bool
	acceptanceEmitted     sync.WaitGroup
	acceptedAt, startedAt time.Duration
	contexts              [3]callbackContext // one for each event, since a listener may keep them
}

func (t *Task) eventState() *eventState {
	if t == nil || t.options.hooks == nil {
		return nil
	}
	return t.options.hooks.events
}

// SetAcceptedAt says that t counts as accepted at the given time, which is in the past.
func (t *Task) SetAcceptedAt(acceptedAt time.Duration) {
	if events := t.eventState(); events != nil {
		events.acceptedAt = acceptedAt
	}
}

// EmitAccepted gives the listeners the Accepted event of t, unless that is being done. The
// submitter calls it. So does whoever starts or aborts t, who may get there first.
func (e *Env) EmitAccepted(t *Task) {
	events := t.eventState()
	if events == nil || events.isAcceptanceClaimed.Load() || events.isAcceptanceClaimed.Swap(true) {
		return
	}
	defer events.acceptanceEmitted.Done()
	if events.acceptedAt == 0 {
		events.acceptedAt = e.Now()
	}
	e.emit(&events.contexts[0], &t.values, nil, Event{Step: Accepted, Executor: t.ExecutorName()})
}

// IsInAcceptedListener reports whether the calling goroutine is inside EmitAccepted.
func (e *Env) IsInAcceptedListener() bool {
	return e.Listeners != nil && stacks.Inside(FunctionName(AddressOf((*Env).EmitAccepted)))
}

// waitForAcceptedEvent keeps a task's events in order.
func (e *Env) waitForAcceptedEvent(t *Task) {
	if events := t.eventState(); events != nil {
		e.EmitAccepted(t)
		events.acceptanceEmitted.Wait()
	}
}

// EmitRejected reports to the listeners that work with the given values was refused.
func (e *Env) EmitRejected(values *snapshot.Snapshot, executorName string, err error) {
	if e.Listeners != nil {
		e.emit(new(callbackContext), values, nil, Event{Step: Rejected, Executor: executorName, Err: err})
	}
}

func (r *Runner) emitStarted(t *Task, values *snapshot.Snapshot) {
	if events := t.eventState(); events != nil {
		events.startedAt = r.Env.Now()
		r.Env.emit(&events.contexts[1], values, r, Event{
			Step: Started, Executor: t.ExecutorName(), Queued: events.startedAt - events.acceptedAt,
		})
	}
}

func (r *Runner) emitFinished(t *Task, o *Outcome) {
	events, now := t.eventState(), r.Env.Now()
	if !o.HasStarted {
		events.startedAt = now
	}
	r.Env.emit(&events.contexts[2], &o.values, r, Event{
		Step: Finished, Executor: t.ExecutorName(), Err: o.Err, Aborted: !o.HasStarted,
		Queued: events.startedAt - events.acceptedAt, Ran: now - events.startedAt,
	})
}

func (e *Env) emit(ctx *callbackContext, values *snapshot.Snapshot, runner *Runner, event Event) {
	ctx.values, event.Pool = *values, e.Name
	if runner != nil {
		ctx.runner.Store(runner)
		defer ctx.runner.Store(nil)
	}
	for _, listener := range e.Listeners {
		panicErr := e.Guard.CallAndRecover(func() error {
			listener(ctx, event)
			return nil
		})
		if panicErr != nil {
			e.Report(values, runner, panicErr, Description{ExecutorName: event.Executor})
		}
	}
}
