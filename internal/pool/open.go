package pool

import (
	"context"
	"errors"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/backend"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/watchdog"
	"github.com/ctxpool/ctxpool/internal/workers"
)

// Config is a valid factory.Config, in which only Max may be left to default.
type Config struct {
	Min, Max, Queue int
	KeepAlive       time.Duration
	Watchdog        watchdog.Config
	OnClosed        func(*Pool)
}

// cleanupTimeout is how long a call whose context has ended still waits for a pool to close.
const cleanupTimeout = 500 * time.Millisecond

// New opens the library's pool, and returns a pool that has not started.
func New(env *task.Env, opener adapter.Opener, config Config) (*Pool, error) {
	if opener == nil {
		return nil, errors.New("ctxpool: nil opener")
	}
	p := &Pool{env: env}
	err := p.workers.Open(workers.Config{
		Min: config.Min, Max: config.Max, KeepAlive: config.KeepAlive,
		Backend: backend.Options{
			Opener: opener, LockOSThread: env.LockOSThread, Guard: env.Guard,
			Report: func(err error) { env.ReportAsOwner(nil, err) },
		},
		Lock: p, Wakeups: &p.Queue.Wakeups, Now: env.Now, QueuedCount: p.Queue.Scheduler.Root.QueuedCount,
		Run: p.runThread, HandleSpawnFailure: p.handleStartFailureLocked,
	})
	if err != nil {
		return nil, err
	}
	p.Queue.Init(env, p.workers.Max(), config.Queue, queue.Hooks{Lock: p, Deliver: p.deliver, Assignments: p.assignmentsLocked})
	p.watchdog.Init(config.Watchdog, env, watchdog.Hooks{
		Lock: p, Subjects: p.watchedSubjectsLocked, StartCallback: p.startCallbackLocked,
	})
	l := &p.lifecycle
	l.closed, l.onClosed = make(chan struct{}), config.OnClosed
	l.accepting, l.stopAccepting = context.WithCancel(context.Background())
	l.running, l.stopRunning = context.WithCancelCause(context.Background())
	return p, nil
}

// Start returns once the pool's Min threads are ready. If it returns an error, the pool has
// been stopped.
func (p *Pool) Start(caller *task.Caller) (err error) {
	started := make(chan error, 1)
	p.Lock()
	p.lifecycle.startup = started
	if p.lifecycle.phase != open {
		p.failStartupLocked(adapter.ErrClosed)
	}
	p.Unlock()
	select {
	case err = <-started:
	case <-caller.Done():
		err = caller.Err()
	}
	if err != nil {
		p.Force(new(Forced))()
		if !caller.WaitFor(p.lifecycle.closed) {
			WaitForCleanup(p.lifecycle.closed)
		}
	}
	return err
}

// WaitForCleanup reports whether closed is closed within cleanupTimeout.
func WaitForCleanup(closed <-chan struct{}) bool {
	select {
	case <-closed:
		return true
	case <-time.After(cleanupTimeout):
		return false
	}
}

// failStartupLocked stops a pool that Start is still waiting for.
func (p *Pool) failStartupLocked(err error) {
	if l := &p.lifecycle; l.startup != nil {
		l.startup <- err
		l.startup = nil
		p.enterPhaseLocked(stopped)
	}
}
