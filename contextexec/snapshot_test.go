package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// After the call only users' code reads a context's values.
func TestSnapshotValueReadsAfterSubmit(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1, factory.WithListener(func(context.Context, factory.Event) {}), factory.WithHungThreshold(time.Hour))
		forEachContextOption(fx, p, func(e *pooltest.Executor) {
			fx.ForEachMethod(slices.Concat(pooltest.DetachedMethods, fx.UnawaitedMethods()), func(method pooltest.SubmitMethod) {
				latch := p.OccupyThreads(1)
				request, seal := newSealableContext(fx)
				fx.RequireNoError(method.Submit(request, e, func(ctx context.Context) error {
					_ = ctx.Done() // which makes the pool initialize cancellation
					return pooltest.PanickingTask(ctx)
				}), "submitting")
				seal()
				latch.Release()
				fx.ReceiveReport(pooltest.ErrTask)
				p.WaitUntilIdle()
			})
			request, seal := newSealableContext(fx)
			bound, source := e.Bind(request, pooltest.SucceedingTask), contextexec.NewEventSource[int](e)
			unsubscribe := addSubscriber(fx, request, source, func(context.Context, int) error { return nil })
			seal()
			fx.AssertErrorIs(errors.Join(bound(fx.Context), source.Publish(fx.Context, 1)), nil, "a bound task and an event")
			unsubscribe()
		})
	}, pooltest.Borrowed)
}

// After New only users' code reads the owner's values.
func TestSnapshotOwnerValueReadsAfterNew(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		owner, seal := newSealableContext(fx)
		f := fx.NewFactoryOwnedBy(owner, factory.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil)), factory.WithListener(func(context.Context, factory.Event) {}))
		seal()
		fx.NewPoolInFactory(f, factory.Config{Max: 1}).RunUntilIdle(pooltest.FailingTask)
		fx.ReceiveReport(pooltest.ErrTask)
		fx.AssertErrorIs(errors.Join(f.Run(pooltest.SucceedingTask), f.Go(pooltest.SucceedingTask)), nil, "Run and Go")
	}, pooltest.Borrowed)
}

// A panic in a context's method fails at most that call or task.
func TestContextMethodPanic(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1, factory.WithErrorHandler(func(context.Context, error) {}))
		e := p.Executor.With(contextexec.WithLimit(1))
		for _, broken := range []string{"Value", "Done", "Err", "Deadline"} {
			for _, when := range []string{"from the start", "once its task is queued", "once it has ended"} {
				fx.SetVariant(broken + " panics " + when)
				fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) {
					var armed atomic.Bool
					parent, cancelCaller := pooltest.WithCancel(fx.Context)
					defer cancelCaller()
					ctx := &hookedContext{parent, func(method string) {
						if armed.Load() && method == broken {
							panic(pooltest.ErrTask)
						}
					}}
					armed.Store(when == "from the start")
					latch := p.OccupyThreads(1)
					c := fx.StartCall("the call", func() error {
						err := pooltest.ErrTask // the caller may get the panic
						_ = pooltest.CallAndRecover(func() { err = method.Submit(ctx, e, callContextMethods) })
						return err
					})
					fx.WaitUntil("the task to be queued or refused", func() bool { return p.Stats().Queued == 1 || pooltest.IsClosed(c.Done) && c.Err != nil })
					armed.Store(true)
					if when == "once it has ended" {
						cancelCaller()
					}
					latch.Release()
					_ = c.WaitForResult()
					fx.AssertErrorIs(fx.RunTask(e, pooltest.SucceedingTask), nil, "another user's task")
					p.WaitUntilIdle()
				})
			}
		}
	}, pooltest.Borrowed)
}

// No method of a context and no key function runs under the pool's lock.
func TestReentrantContextMethodsAndKeyFunctions(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Max: 1, Queue: 1})
		var e *pooltest.Executor
		reenterPool := func(string) { _, _, _ = p.Stats(), e.Stats(), p.Resize(1) }
		e = p.Executor.With(contextexec.WithLimitPerKey(func(context.Context) int { reenterPool(""); return 0 }, 1))
		for _, cancels := range []bool{false, true} {
			fx.ForEachMethod(pooltest.BlockingMethods, func(method pooltest.SubmitMethod) {
				parent, cancelCaller := pooltest.WithCancel(fx.Context)
				defer cancelCaller()
				latch := p.OccupyThreads(1)
				queued := fx.StartSubmit(&hookedContext{parent, reenterPool}, method, e, callContextMethods)
				p.WaitUntilQueued(1)
				blocked := fx.StartSubmit(&hookedContext{parent, reenterPool}, method, e, callContextMethods)
				p.WaitUntilBlocked(1)
				if cancels {
					cancelCaller()
				}
				latch.Release()
				if err := errors.Join(queued.WaitForResult(), blocked.WaitForResult()); !cancels {
					fx.AssertErrorIs(err, nil, "the calls")
				}
				p.WaitUntilIdle()
			})
		}
	}, pooltest.Borrowed)
}

// A context of the user's own type that nobody recycles keeps its values for as long as
// the task runs.
func TestCustomContextValuesDuringTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p, cart := fx.NewPool(1), new(pooltest.Payload)
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			ctx, cancelCaller := pooltest.WithCancel(context.WithValue(fx.ContextFor("alice"), pooltest.Key("cart"), cart))
			checked := make(chan struct{})
			c := fx.StartSubmit(&hookedContext{ctx, func(string) {}}, method, p.Executor, func(ctx context.Context) error {
				defer close(checked)
				cancelCaller()
				fx.AssertUser(ctx, "alice")
				fx.AssertTrue(ctx.Value(pooltest.Key("cart")) == any(cart), "the same pointer as the submitter has")
				return nil
			})
			fx.Receive(checked, "the task to run")
			_ = c.WaitForResult() // a stream reports that its caller was cancelled
		})
	}, pooltest.Borrowed)
}

// A context kept past its task reaches no Local.
func TestFinishedTaskContextLocal(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		c := pooltest.NewCountingLocal()
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1}, c.Option())
		fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) {
			retained := captureFinishedContext(p, method, p.Executor)
			for range 150 { // in case contexts are reused
				p.SubmitTask(func(ctx context.Context) error {
					c.Discard(retained)
					return errors.Join(fx.CheckLocal(c, 0)(retained), fx.CheckLocal(c, 0)(context.WithoutCancel(retained)), fx.CheckLocal(c, 1)(ctx))
				})
			}
			p.WaitUntilIdle()
		})
	}, pooltest.Borrowed)
}

// A context kept past its task counts as no task's.
func TestFinishedTaskContextIdentity(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPoolWithConfig(factory.Config{Min: 1, Max: 1})
		fx.ForEachMethod(p.SubmitMethods(), func(method pooltest.SubmitMethod) {
			retained := context.WithoutCancel(captureFinishedContext(p, method, p.Executor))
			latch, next := p.OccupyThreads(1), fx.NewLatch()
			calls := []*pooltest.AsyncCall{fx.StartSubmit(retained, pooltest.ViaCall, p.Executor, next.Task), fx.StartCall("Wait", func() error { return p.Wait(retained) })}
			p.WaitUntilQueued(1)
			next.AssertNoArrival("no inheritance of the running task's permit")
			latch.Release()
			next.Release()
			for _, c := range calls {
				c.AssertReturns(nil)
			}
		})
		retained := context.WithoutCancel(captureFinishedContext(p, p.ViaPoolGo(), nil))
		p.OccupyThreads(1)
		p.Close()
		fx.AssertErrorIs(p.Go(retained, fx.ForbiddenTask), factory.ErrClosed, "a follow-up with a finished task's context")
	}, pooltest.Borrowed)
}

// WithoutValues hides the listed keys and keeps the others.
func TestWithoutValuesListedKeys(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		e := p.Executor.With(contextexec.WithoutValues(transactionKey)).With(contextexec.WithoutValues(pooltest.Key("session")))
		request := context.WithValue(context.WithValue(fx.ContextFor("alice"), transactionKey, 1), pooltest.Key("session"), 2)
		checkContext := func(ctx context.Context) error {
			fx.AssertUser(ctx, "alice")
			fx.AssertEqual([]any{ctx.Value(transactionKey), ctx.Value(pooltest.Key("session"))}, []any{nil, nil}, "the hidden values")
			return nil
		}
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			fx.RunTaskVia(request, method, e, pooltest.RunInSequence(checkContext, pooltest.ViaCall.Nest(p.Executor, checkContext)))
		})
		fx.RunTaskVia(request, pooltest.ViaGo, p.Executor, checkValue(fx, transactionKey, 1))
		fx.RunTaskVia(request, pooltest.ViaGo, e.With(contextexec.WithOnlyValues(pooltest.UserKey, transactionKey)), checkContext)
		for _, bad := range []any{nil, []int{1}} {
			fx.AssertErrorContains(p.Executor.With(contextexec.WithoutValues(bad)).Go(fx.Context, fx.ForbiddenTask), "WithoutValues", "a key that no context can have")
		}
	}, pooltest.Borrowed)
}

// WithoutValues hides a key from the handler and listeners too.
func TestWithoutValuesInHandlerAndListeners(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1, factory.WithListener(func(ctx context.Context, _ factory.Event) { _ = checkValue(fx, transactionKey, nil)(ctx) }))
		fx.ForEachMethod(pooltest.DetachedMethods, func(method pooltest.SubmitMethod) {
			fx.RequireNoError(method.Submit(context.WithValue(fx.ContextFor("alice"), transactionKey, 1), p.Executor.With(contextexec.WithoutValues(transactionKey)), pooltest.FailingTask), "submitting")
			ctx := fx.ReceiveReport(pooltest.ErrTask).Context
			fx.AssertUser(ctx, "alice")
			fx.AssertEqual(ctx.Value(transactionKey), nil, "the hidden value in the handler")
		})
	}, pooltest.Borrowed)
}

// A key that WithoutValues hides can be captured, and set again.
func TestWithoutValuesKeyCapturedAndSetAgain(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		e := p.Executor.With(contextexec.WithoutValues(pooltest.UserKey, pooltest.Key("a")), contextexec.WithPropagators(new(pooltest.EventLog).Propagator("a")))
		fx.RunTaskVia(fx.ContextFor("alice"), pooltest.ViaCall, e, pooltest.RunInSequence(checkValue(fx, pooltest.UserKey, nil), checkValue(fx, pooltest.Key("a"), "alice"), func(ctx context.Context) error {
			return pooltest.ViaCall.Submit(pooltest.WithUser(ctx, "bob"), p.Executor, fx.CheckUser("bob"))
		}))
	}, pooltest.Borrowed)
}

// The cause of a context that ended because its task returned says so and is
// context.Canceled.
func TestFinishedTaskContextCause(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		f := fx.NewFactory()
		p := fx.NewPoolInFactory(f, factory.Config{Max: 1})
		checkContext := func(ctx context.Context) {
			fx.Receive(ctx.Done(), "a finished task's context to end")
			fx.AssertEqual(ctx.Err(), context.Canceled, "Err")
			fx.AssertErrorIs(context.Cause(ctx), context.Canceled, "the cause")
			fx.AssertErrorContains(context.Cause(ctx), "returned", "the cause")
		}
		forEachContextOption(fx, p, func(e *pooltest.Executor) {
			fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
				checkContext(captureFinishedContext(p, method, e))
				var derived context.Context
				fx.RunTaskVia(fx.Context, method, e, func(ctx context.Context) error { derived, _ = pooltest.WithCancel(ctx); return nil })
				checkContext(derived)
			})
		})
		checkContext(captureFinishedContext(p, pooltest.SubmitMethod{Name: "Run", Submit: func(_ context.Context, _ *pooltest.Executor, task factory.Task) error { return f.Run(task) }}, nil))
	}, pooltest.Borrowed)
}

// A task's context prints as a short name, also while the task ends.
func TestTaskContextString(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		forEachContextOption(fx, p, func(e *pooltest.Executor) {
			fx.ForEachMethod(slices.Concat(p.SubmitMethods(), pooltest.InlineMethods), func(method pooltest.SubmitMethod) {
				var printing *pooltest.AsyncCall
				fx.RunTaskVia(fx.ContextFor("alice"), method, e, func(ctx context.Context) error {
					printing = fx.StartCall("printing", func() error {
						for _, verb := range []string{"%s", "%v"} {
							name := fmt.Sprintf(verb, ctx)
							fx.AssertTrue(len(name) <= 100 && !strings.ContainsAny(name, "{%"), "a short name, got "+name)
						}
						return nil
					})
					return nil
				})
				printing.AssertReturns(nil)
			})
		})
	}, pooltest.Borrowed)
}

// A task that resubmits itself under layers of its own costs no more with each
// resubmission.
func TestLookupCostOfResubmittedTask(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		for name, layer := range deriveFuncs {
			fx.SetVariant(name)
			var reads, early atomic.Int64
			first := &hookedContext{fx.ContextFor("alice"), func(string) { reads.Add(1) }}
			resubmitAndWait(p, first, 60, layer, func(ctx context.Context, remainingCount int) {
				switch remainingCount {
				case 50:
					early.Store(reads.Load())
				case 0:
					fx.AssertEqual(reads.Load()-early.Load(), int64(0), "lookups in the last 50 resubmissions that reached the first context")
					fx.AssertUser(ctx, "alice")
				}
			})
		}
	}, pooltest.Borrowed)
}

// Submitted is true for a task that was queued by the call that captured it.
func TestSubmittedBySubmitMethod(t *testing.T) {
	pooltest.Run(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(1)
		fx.ForEachMethod(pooltest.AllMethods, func(method pooltest.SubmitMethod) {
			expected := !slices.Contains([]string{"After", "AtFixedRate", "AtFixedDelay", "Bind", "Subscribe"}, method.Name)
			checkContext := func(ctx context.Context) error {
				fx.AssertEqual(contextexec.Submitted(ctx), expected, "Submitted")
				return nil
			}
			fx.RunTaskVia(fx.Context, method, p.WithPropagators(pooltest.NewPropagator(checkContext, nil)), checkContext)
		})
		fx.AssertEqual(contextexec.Submitted(fx.Context), false, "Submitted outside any task")
	}, pooltest.Borrowed)
}

const transactionKey pooltest.Key = "transaction"

// A hookedContext calls onCall at the start of each of its methods.
type hookedContext struct {
	parent context.Context
	onCall func(method string)
}

func (c *hookedContext) Deadline() (time.Time, bool) {
	c.onCall("Deadline")
	return c.parent.Deadline()
}

func (c *hookedContext) Done() <-chan struct{} { c.onCall("Done"); return c.parent.Done() }

func (c *hookedContext) Err() error { c.onCall("Err"); return c.parent.Err() }

func (c *hookedContext) Value(k any) any { c.onCall("Value"); return c.parent.Value(k) }

// callContextMethods is a task that calls each method of its context.
func callContextMethods(ctx context.Context) error {
	_, _ = ctx.Deadline()
	_, _, _ = ctx.Done(), ctx.Err(), ctx.Value(pooltest.UserKey)
	return nil
}

// newSealableContext returns alice's context, and a function after which a read of its
// values fails the case.
func newSealableContext(fx *pooltest.Fixture) (ctx context.Context, seal func()) {
	var sealed atomic.Bool
	return &hookedContext{fx.ContextFor("alice"), func(method string) {
		if sealed.Load() && method == "Value" {
			fx.Errorf("expected no call of Value once the call that was given the context has returned, got:\n%s", debug.Stack())
		}
	}}, func() { sealed.Store(true) }
}

// checkValue returns a task that checks one value of its context.
func checkValue(fx *pooltest.Fixture, k pooltest.Key, expected any) factory.Task {
	return func(ctx context.Context) error {
		fx.AssertEqual(ctx.Value(k), expected, "the value of "+string(k))
		return nil
	}
}

// forEachContextOption calls f with an executor for each kind of option that changes how
// a task's context is made.
func forEachContextOption(fx *pooltest.Fixture, p pooltest.Pool, f func(e *pooltest.Executor)) {
	for name, option := range map[string]contextexec.Option{
		"no option":     nil,
		"a timeout":     contextexec.WithTimeout(time.Hour),
		"a propagator":  contextexec.WithPropagators(pooltest.NewPropagator(pooltest.SucceedingTask, nil)),
		"a key":         pooltest.LimitPerUser(1),
		"WithoutValues": contextexec.WithoutValues(transactionKey),
	} {
		fx.RunVariant(name, func() { f(p.Executor.With(option)) })
	}
}

// captureFinishedContext returns the context of a task that has finished.
func captureFinishedContext(p pooltest.Pool, method pooltest.SubmitMethod, e *pooltest.Executor) (retained context.Context) {
	p.Fixture.RunTaskVia(p.Fixture.Context, method, e, func(ctx context.Context) error { retained = ctx; return nil })
	p.WaitUntilIdle()
	return retained
}

// A deriveFunc derives a context, as a task may before it submits.
type deriveFunc func(context.Context) (context.Context, context.CancelFunc)

var deriveFuncs = map[string]deriveFunc{
	"WithCancel": context.WithCancel,
	"WithTimeout": func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeout(ctx, time.Hour)
	},
	"WithoutCancel": func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithoutCancel(ctx), func() {}
	},
	"WithValue": func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithValue(ctx, pooltest.Key("attempt"), 1), func() {}
	},
}

// submitRepeatedly submits a task that resubmits itself so many times, each under a new
// layer. Each run calls visit with the number of remaining resubmissions.
func submitRepeatedly(ctx context.Context, e *pooltest.Executor, resubmissions int, derive deriveFunc, visit func(ctx context.Context, remainingCount int)) error {
	return e.Go(ctx, func(ctx context.Context) error {
		visit(ctx, resubmissions)
		if resubmissions == 0 {
			return nil
		}
		ctx, cancel := derive(ctx)
		defer cancel()
		return submitRepeatedly(ctx, e, resubmissions-1, derive, visit)
	})
}

// resubmitAndWait calls resubmit, and waits for the last run.
func resubmitAndWait(p pooltest.Pool, first context.Context, resubmissions int, derive deriveFunc, visit func(ctx context.Context, remainingCount int)) {
	p.Fixture.RequireNoError(submitRepeatedly(first, p.Executor, resubmissions, derive, visit), "Go")
	p.WaitUntilIdle()
}
