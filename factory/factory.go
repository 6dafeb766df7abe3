package factory

import (
	"context"
	"errors"
	"sync"

	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/task"
	"github.com/ctxpool/ctxpool/internal/watchdog"
)

// Task is a unit of work. It should return soon after ctx ends.
type Task func(ctx context.Context) error

// A ThreadFactory makes threads that run under its owner's context. It is safe
// for concurrent use.
type ThreadFactory struct {
	env      *task.Env
	watchdog watchdog.Config

	runs, daemons         context.Context // what those threads end with
	stopRuns, stopDaemons context.CancelCauseFunc
	pending               sync.WaitGroup // those threads, and pools that are being opened
	done                  chan struct{}  // closed when a shutdown is complete

	mu        sync.Mutex
	refusal   error // why it takes no more work
	isClosing bool
	pools     map[*pool.Pool]*Pool  // an open pool stays reachable from its implementation, so weak pointers to it hold
	threads   map[*task.Runner]Task // those of Run and Go
}

// New captures owner's values and labels, and calls each propagator's Capture.
// Cancelling owner stops nothing; to stop, call [ThreadFactory.Shutdown]. If owner is
// nil or an option is invalid, every call that would start work returns an error that
// says so.
func New(owner context.Context, opts ...Option) *ThreadFactory {
	o := options{Name: "default", Owner: new(task.Capture), Guard: newPanicError, Stack: getStack}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	env := task.NewEnv(o.Options)
	if owner == nil {
		o.err = errors.New("ctxpool: nil context as the factory's owner")
	} else if o.err == nil {
		settings := task.Settings{Propagators: o.propagators, Reporter: env.NewReporter()}
		o.err = o.Guard.CallAndRecover(func() error { return settings.Capture(owner, nil, o.Owner) })
	}
	f := &ThreadFactory{
		env:      env,
		watchdog: watchdog.Config{NewError: newHungError, Dumps: new(watchdog.DumpLimiter)},
		done:     make(chan struct{}),
		refusal:  o.err,
		pools:    make(map[*pool.Pool]*Pool),
		threads:  make(map[*task.Runner]Task),
	}
	f.runs, f.stopRuns = context.WithCancelCause(context.Background())
	f.daemons, f.stopDaemons = context.WithCancelCause(context.Background())
	return f
}

func (f *ThreadFactory) checkUsable() error {
	if f == nil || f.env == nil {
		return errors.New("ctxpool: the ThreadFactory is nil or zero; make one with factory.New")
	}
	return nil
}

// beginWork counts the caller in f.pending, unless the factory refuses work.
func (f *ThreadFactory) beginWork() error {
	if err := f.checkUsable(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refusal == nil {
		f.pending.Add(1)
	}
	return f.refusal
}

func (f *ThreadFactory) withLock(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}
