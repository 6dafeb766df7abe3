package otelpool

import (
	"context"
	"errors"

	"github.com/ctxpool/ctxpool/factory"
)

// A reason is why a task was rejected or aborted.
type reason uint8

const (
	otherReason reason = iota
	contextReason
	queueTimeoutReason
	fullReason
	deadlockReason
	closedReason
	reasonCount
)

var reasonNames = [reasonCount]string{
	otherReason:        "other",
	contextReason:      "context",
	queueTimeoutReason: "queue_timeout",
	fullReason:         "full",
	deadlockReason:     "deadlock",
	closedReason:       "closed",
}

// classifyReason returns otherReason if a method of err panics, as that of a nil pointer may: a
// task is aborted with the error of its propagator or of another task in its group.
func classifyReason(err error) reason {
	defer func() { _ = recover() }()
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return contextReason // first, as the context's cause may be one of the errors below
	case errors.Is(err, factory.ErrQueueTimeout): // before ErrFull, which it also matches
		return queueTimeoutReason
	case errors.Is(err, factory.ErrFull):
		return fullReason
	case errors.Is(err, factory.ErrDeadlock):
		return deadlockReason
	case errors.Is(err, factory.ErrClosed):
		return closedReason
	}
	return otherReason
}
