package task

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/usercode"
)

// Options are what a factory gives to all of its work. The functions come from package
// factory, which declares the public types that they use.
type Options struct {
	Name          string
	Owner         *Capture // the factory's; it also distinguishes one factory from another
	LockOSThread  bool
	HungThreshold time.Duration // 0: no task counts as hung
	Handler       func(context.Context, error)
	Listeners     []func(context.Context, Event)
	Guard         usercode.Guard
	Stack         func(error) []byte // returns the stack that an error carries, if any
}

// An Env is the Options of one pool, or of a factory's own threads.
type Env struct {
	Options
	epoch          time.Time
	interruptCause atomic.Pointer[error]
}

// NewEnv returns an Env with the given options.
func NewEnv(o Options) *Env { return &Env{Options: o, epoch: time.Now().Add(-1)} }

// Now reads only the monotonic clock, at half the cost of time.Now. It is never zero.
func (e *Env) Now() time.Duration { return time.Since(e.epoch) }

// InterruptFutureTasks has every task that starts from now on interrupted with cause. The
// caller goes on to interrupt each runner's RunningTask, so none is missed.
func (e *Env) InterruptFutureTasks(cause error) { e.interruptCause.Store(&cause) }

// A Description identifies a task in the default log. Any field may be zero.
type Description struct {
	ExecutorName string
	Key          fmt.Stringer
	Function     uintptr       // the address of its code
	QueuedFor    time.Duration // if it was aborted
}

// Report gives err to the error handler, and recovers its panic. The handler's context has
// the given values, and the identity of runner, which may be nil.
func (e *Env) Report(values *snapshot.Snapshot, runner *Runner, err error, description Description) {
	ctx := &callbackContext{values: *values}
	ctx.runner.Store(runner)
	defer ctx.runner.Store(nil)
	if e.Handler != nil {
		panicErr := e.Guard.CallAndRecover(func() error {
			e.Handler(ctx, err)
			return nil
		})
		if panicErr == nil {
			return
		}
		e.log(ctx, "ctxpool: error handler panicked", panicErr, description)
	}
	e.log(ctx, "ctxpool: unhandled error", err, description)
}

// ReportAsOwner is Report for an error that belongs to no task.
func (e *Env) ReportAsOwner(runner *Runner, err error) {
	e.Report(&e.Owner.Values, runner, err, Description{})
}

// log writes one record. The labels say whose work it was.
func (e *Env) log(ctx context.Context, message string, err error, description Description) {
	_ = e.Guard.CallAndRecover(func() error { // slog's handler and err's methods are users' code too
		var labels []slog.Attr
		pprof.ForLabels(ctx, func(key, value string) bool {
			labels = append(labels, slog.String(key, value))
			return true
		})
		attrs := description.appendAttrs([]slog.Attr{slog.String("pool", e.Name)})
		attrs = append(attrs, slog.Any("error", err), slog.GroupAttrs("labels", labels...))
		if stack := e.Stack(err); stack != nil {
			attrs = append(attrs, slog.String("stack", string(stack)))
		}
		slog.LogAttrs(ctx, slog.LevelError, message, attrs...)
		return nil
	})
}

func (d Description) appendAttrs(attrs []slog.Attr) []slog.Attr {
	if d.ExecutorName != "" {
		attrs = append(attrs, slog.String("executor", d.ExecutorName))
	}
	if d.Key != nil {
		attrs = append(attrs, slog.String("key", d.Key.String()))
	}
	if d.Function != 0 {
		attrs = append(attrs, slog.String("function", FunctionName(d.Function)))
	}
	if d.QueuedFor > 0 {
		attrs = append(attrs, slog.Duration("queued", d.QueuedFor))
	}
	return attrs
}
