package factory

import (
	"strconv"
	"time"

	"github.com/ctxpool/ctxpool/internal/task"
)

// An Event is a step in a task's lifecycle, as a listener receives it.
type Event struct {
	Kind     EventKind
	Pool     string        // the pool's name
	Executor string        // the name of the task's executor, if it has one
	Err      error         // Rejected: why. Finished: the outcome.
	Aborted  bool          // Finished: the task never started
	Queued   time.Duration // Started and Finished: from acceptance to start or abort
	Ran      time.Duration // Finished: from start to finish, restores included
}

// EventKind says which step an [Event] is.
type EventKind uint8

// The kinds of Event.
const (
	Accepted EventKind = iota + 1
	Rejected
	Started
	Finished
)

var eventKinds = [...]EventKind{task.Accepted: Accepted, task.Rejected: Rejected, task.Started: Started, task.Finished: Finished}

func newEvent(e task.Event) Event {
	return Event{eventKinds[e.Step], e.Pool, e.Executor, e.Err, e.Aborted, e.Queued, e.Ran}
}

func (k EventKind) String() string {
	switch k {
	case Accepted:
		return "accepted"
	case Rejected:
		return "rejected"
	case Started:
		return "started"
	case Finished:
		return "finished"
	}
	return "EventKind(" + strconv.Itoa(int(k)) + ")"
}
