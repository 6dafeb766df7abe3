package task

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

type funcBody func(context.Context) error

func (b funcBody) Run(ctx context.Context) error { return b(ctx) }
func (funcBody) Function() uintptr               { return 0 }

type noDispatcher struct{}

func (noDispatcher) HandleFailure(*Outcome)    {}
func (noDispatcher) DescribeTask() Description { return Description{} }
func (noDispatcher) NextFunc() Func            { return nil }

func newRunner() *Runner {
	guard := func(v any, _ []byte) error { return fmt.Errorf("%v", v) }
	return &Runner{Env: NewEnv(Options{Owner: new(Capture), Guard: guard}), Dispatcher: noDispatcher{}}
}

func (r *Runner) runDetached(f func(t *Task)) *Task {
	t := new(Task)
	r.Env.Init(t, new(Capture), new(RunOptions))
	r.Run(t, funcBody(func(context.Context) error { f(t); return nil }))
	return t
}

// newRunnerWithBareChannels returns a runner that gives its next task a bare channel.
func newRunnerWithBareChannels() *Runner {
	r := newRunner()
	for range minConsecutiveCount {
		r.runDetached(func(t *Task) { t.Done() })
	}
	return r
}

func TestBareChannelCancellation(t *testing.T) {
	interrupted := errors.New("interrupted")
	for _, expected := range []error{ErrReturned, interrupted} {
		synctest.Test(t, func(t *testing.T) {
			var child context.Context
			task := newRunnerWithBareChannels().runDetached(func(task *Task) {
				if task.cancel.Load().bare == nil || task.Err() != nil || IsClosed(task.Done()) {
					t.Fatal("expected a live context with a bare channel")
				}
				var cancel context.CancelFunc
				child, cancel = context.WithCancel(task)
				t.Cleanup(cancel)
				if errors.Is(expected, interrupted) {
					task.Interrupt(expected)
				}
			})
			synctest.Wait()
			if !IsClosed(task.Done()) || !errors.Is(task.Err(), context.Canceled) || !errors.Is(context.Cause(task), expected) || !errors.Is(context.Cause(child), expected) {
				t.Errorf("the causes are %v and %v, expected %v", context.Cause(task), context.Cause(child), expected)
			}
		})
	}
}

func TestBareChannelsAfterUsageChanges(t *testing.T) {
	for name, f := range map[string]func(*Task){
		"a task ignores Done": func(*Task) {},
		"a task derives a context": func(t *Task) {
			_, cancel := context.WithTimeout(t, time.Hour)
			cancel()
		},
	} {
		r := newRunnerWithBareChannels()
		r.runDetached(f)
		if r.runDetached(func(*Task) {}).cancel.Load().bare != nil {
			t.Errorf("%s: the next still got a bare channel", name)
		}
	}
}

// A panickingContext ends by a channel of its own, and its Err panics.
type panickingContext struct {
	context.Context
	done chan struct{}
}

func (c panickingContext) Done() <-chan struct{} { return c.done }
func (panickingContext) Err() error              { panic("recycled") }

func TestCancellationOfContextWhoseErrPanics(t *testing.T) {
	ctx := panickingContext{t.Context(), make(chan struct{})}
	cancellation := CancellationOf(ctx)
	child, cancel := cancellation.Derive()
	defer cancel(nil)
	if cancellation.HasEnded() {
		t.Fatal("ended too soon")
	}
	close(ctx.done)
	<-child.Done()
	if !cancellation.HasEnded() || !errors.Is(cancellation.Err(), context.Canceled) {
		t.Errorf("got %v, expected context.Canceled", cancellation.Err())
	}
}

// This fails if package context changes how it finds a context's canceller.
func TestCancellationUsesStandardCanceller(t *testing.T) {
	type key struct{}
	cause := errors.New("the cause")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancellation := CancellationOf(context.WithValue(ctx, key{}, 1))
	cancel(cause)
	if cancellation.ctx != ctx || !errors.Is(cancellation.Err(), cause) || !errors.Is(cancellation.Err(), context.Canceled) {
		t.Errorf("got %T and %v, expected the canceller itself and its cause", cancellation.ctx, cancellation.Err())
	}
}

// selfReturningContext answers every key with itself, as some mocks do.
type selfReturningContext struct {
	context.Context
	calls int
}

func (c *selfReturningContext) Value(any) any         { c.calls++; return c }
func (c *selfReturningContext) Done() <-chan struct{} { c.calls++; return c.Context.Done() }

func TestCancellationOfContextThatReturnsItself(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	user := &selfReturningContext{Context: ctx}
	cancellation := CancellationOf(user)
	user.calls = 0
	before := cancellation.HasEnded()
	cancel()
	if before || !cancellation.HasEnded() || !errors.Is(cancellation.Err(), context.Canceled) || user.calls != 0 {
		t.Errorf("HasEnded went from %t to %t with %d calls to the user's context, expected false, true and none", before, cancellation.HasEnded(), user.calls)
	}
}
