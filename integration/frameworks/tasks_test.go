package frameworks

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// depthProbe is a context that answers a lookup of itself with the depth of the
// stack, which grows with the contexts that the lookup went through.
type depthProbe struct{ context.Context }

func (s *depthProbe) Value(key any) any {
	if key == any(s) {
		return runtime.Callers(0, make([]uintptr, 4096))
	}
	return s.Context.Value(key)
}

// A poller resubmits itself for ever, so neither its lookups nor its memory may
// grow from one round to the next.
func TestResubmissionChainLength(t *testing.T) {
	const rounds = 100
	propagator := contextexec.WithPropagators(factory.PropagatorFunc(func(context.Context) factory.Apply {
		return func(ctx context.Context) (context.Context, factory.Restore, error) {
			return context.WithValue(ctx, unreadKey{}, 1), nil, nil
		}
	}))
	addTimeout := func(ctx context.Context) context.Context {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		cancel()
		return ctx
	}
	for own, derive := range map[string]func(context.Context) context.Context{
		"WithTimeout":   addTimeout,
		"WithoutCancel": context.WithoutCancel,
		"both":          func(ctx context.Context) context.Context { return addTimeout(context.WithoutCancel(ctx)) },
		"WithValue":     func(ctx context.Context) context.Context { return context.WithValue(ctx, extraKey{}, 1) },
	} {
		for name, opts := range map[string][]contextexec.Option{
			"no option": nil, "a timeout": {contextexec.WithTimeout(time.Hour)}, "a propagator": {propagator},
		} {
			t.Run(own+"/"+name, func(t *testing.T) {
				exec, root := newExecutor(t, "?max=1", opts...), &depthProbe{context.Background()}
				var depths []int
				var earlyReference weak.Pointer[[64]byte]
				done := make(chan struct{})
				var resubmitTask factory.Task
				resubmitTask = func(ctx context.Context) error {
					depths = append(depths, ctx.Value(root).(int))
					if len(depths) == rounds {
						runtime.GC()
						if earlyReference.Value() != nil {
							t.Error("an early round's context is still held")
						}
						runtime.KeepAlive(ctx)
						close(done)
						return nil
					}
					if len(depths) == 10 {
						cause := &trackedCause{new([64]byte)}
						earlyReference = weak.Make(cause.large)
						var cancel context.CancelCauseFunc
						ctx, cancel = context.WithCancelCause(ctx)
						cancel(cause)
					}
					return exec.Go(derive(ctx), resubmitTask)
				}
				checkNoError(t, exec.Go(root, resubmitTask))
				<-done
				if depths[rounds-1] != depths[5] {
					t.Errorf("a lookup is %d calls deep in round 6, and %d in round %d", depths[5], depths[rounds-1], rounds)
				}
			})
		}
	}
}

// A trackedCause is a cause of cancellation whose collection can be watched.
type trackedCause struct{ large *[64]byte }

func (*trackedCause) Error() string { return "trackedCause" }

// lookupCounter counts the lookups that reach it after its request has ended.
type lookupCounter struct {
	context.Context
	isFinished *atomic.Bool
	late       *atomic.Int64
}

func (w lookupCounter) Value(key any) any {
	if w.isFinished.Load() {
		w.late.Add(1)
	}
	return w.Context.Value(key)
}

func TestNoLookupAfterSubmission(t *testing.T) {
	for name, method := range listAllMethods() {
		t.Run(name, func(t *testing.T) {
			var late atomic.Int64
			f := newFixture(t, func(context.Context) string { return "" })
			f.expectsNil = true
			for n := range requestCount {
				ctx := lookupCounter{t.Context(), new(atomic.Bool), &late}
				f.submitAll(map[string]submitMethod{name: method}, ctx, formatTenant(n))
				ctx.isFinished.Store(true)
			}
			f.finish()
			if late.Load() != 0 {
				t.Errorf("%d lookups after the call", late.Load())
			}
		})
	}
}

// panickingContext is a context one of whose methods panics.
type panickingContext struct {
	context.Context
	method string
}

func (b panickingContext) panicIfNamed(method string) context.Context {
	if method == b.method {
		panic(method)
	}
	return b.Context
}

func (b panickingContext) Deadline() (time.Time, bool) { return b.panicIfNamed("Deadline").Deadline() }
func (b panickingContext) Done() <-chan struct{}       { return b.panicIfNamed("Done").Done() }
func (b panickingContext) Err() error                  { return b.panicIfNamed("Err").Err() }
func (b panickingContext) Value(key any) any           { return b.panicIfNamed("Value").Value(key) }

func TestPanickingContextMethod(t *testing.T) {
	task := func(ctx context.Context) error { return context.Cause(ctx) }
	fn := func(ctx context.Context) (int, error) { return 0, task(ctx) }
	for _, method := range []string{"Deadline", "Done", "Err", "Value"} {
		threads := factory.New(context.Background(), factory.WithErrorHandler(func(context.Context, error) {}))
		pool, err := threads.Open(t.Context(), "?max=1")
		if err != nil {
			t.Fatal(err)
		}
		exec := contextexec.New(pool)
		for name, call := range map[string]func(context.Context) error{
			"Go":   func(ctx context.Context) error { return exec.Go(ctx, task) },
			"Bind": func(ctx context.Context) error { return exec.Bind(ctx, task)(t.Context()) },
			"After": func(ctx context.Context) error {
				_, err := exec.After(ctx, 0, task)
				return err
			},
			"Submit": func(ctx context.Context) error {
				_, err := exec.Submit(ctx, fn)
				return err
			},
			"Group": func(ctx context.Context) error {
				group := contextexec.NewGroup(ctx, exec)
				return errors.Join(group.Go(ctx, task), group.Wait())
			},
			"factory.New": func(ctx context.Context) error {
				return factory.New(ctx, factory.WithErrorHandler(func(context.Context, error) {})).Run(task)
			},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			err := call(panickingContext{ctx, method})
			cancel()
			if _, panicked := errors.AsType[*factory.PanicError](err); !panicked && (err != nil || method == "Value") {
				t.Errorf("%s when %s panics: %v", name, method, err)
			}
			if !readInTask(t, exec, t.Context(), func(context.Context) bool { return true }) {
				t.Errorf("%s when %s panics: the pool runs no more tasks", name, method)
			}
		}
		checkNoError(t, threads.Shutdown(t.Context()))
	}
}
