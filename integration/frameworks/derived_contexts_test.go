package frameworks

import (
	"context"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// embeddingWrapper is the usual third-party wrapper: its parent, and a value of its own.
type embeddingWrapper struct {
	context.Context
	value any
}

func (e *embeddingWrapper) Value(key any) any {
	if key == (extraKey{}) {
		return e.value
	}
	return e.Context.Value(key)
}

// neverCancelled supplies the methods of a context that never ends.
type neverCancelled struct{}

func (neverCancelled) Deadline() (time.Time, bool) { return time.Time{}, false }
func (neverCancelled) Done() <-chan struct{}       { return nil }
func (neverCancelled) Err() error                  { return nil }

// detachedWrapper is what many libraries have instead of context.WithoutCancel.
type detachedWrapper struct {
	neverCancelled
	parent context.Context
}

func (d detachedWrapper) Value(key any) any { return d.parent.Value(key) }

// mergingWrapper has the values of two contexts.
type mergingWrapper struct {
	neverCancelled
	first, second context.Context
}

func (m *mergingWrapper) Value(key any) any {
	if value := m.first.Value(key); value != nil {
		return value
	}
	return m.second.Value(key)
}

// lockingWrapper has a lock beside its parent.
type lockingWrapper struct {
	neverCancelled
	mu     sync.RWMutex
	parent context.Context
}

func (l *lockingWrapper) Value(key any) any {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.parent.Value(key)
}

// A derivation makes a context of the framework's, and adds the tenant under key.
type derivation struct {
	name   string
	key    any
	derive func(t *testing.T, ctx context.Context, tenant string) context.Context
}

var pointerKey = new(int)

func addTenant(key any, deriveNext func(*testing.T, context.Context) context.Context) func(*testing.T, context.Context, string) context.Context {
	return func(t *testing.T, ctx context.Context, tenant string) context.Context {
		return deriveNext(t, context.WithValue(ctx, key, &tenant))
	}
}

func withTimeout(t *testing.T, ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	t.Cleanup(cancel)
	return ctx
}

func withoutCancel(_ *testing.T, ctx context.Context) context.Context {
	return context.WithoutCancel(ctx)
}

var derivations = []derivation{
	{"as it is", nil, func(_ *testing.T, ctx context.Context, _ string) context.Context { return ctx }},
	{"WithValue", pointerKey, addTenant(pointerKey, func(_ *testing.T, ctx context.Context) context.Context { return ctx })},
	{"WithoutCancel", pointerKey, addTenant(pointerKey, withoutCancel)},
	{"WithTimeout", extraKey{}, addTenant(extraKey{}, func(t *testing.T, ctx context.Context) context.Context {
		return withTimeout(t, context.WithoutCancel(ctx))
	})},
	{"NotifyContext", extraKey{}, addTenant(extraKey{}, func(t *testing.T, ctx context.Context) context.Context {
		ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt)
		t.Cleanup(stop)
		return ctx
	})},
	{"a wrapper that embeds", extraKey{}, func(_ *testing.T, ctx context.Context, tenant string) context.Context {
		return &embeddingWrapper{ctx, &tenant}
	}},
	{"a wrapper with a private parent", pointerKey, addTenant(pointerKey, func(_ *testing.T, ctx context.Context) context.Context {
		return detachedWrapper{parent: ctx}
	})},
	{"a wrapper with a lock", extraKey{}, addTenant(extraKey{}, func(_ *testing.T, ctx context.Context) context.Context {
		return &lockingWrapper{parent: ctx}
	})},
	{"a wrapper with two parents", extraKey{}, func(_ *testing.T, ctx context.Context, tenant string) context.Context {
		return &mergingWrapper{first: context.WithValue(context.Background(), extraKey{}, &tenant), second: ctx}
	}},
}

var allSources = slices.Concat(recycledContexts, recycledValues, safeContexts)

func TestTaskValuesInDerivedContexts(t *testing.T) {
	for _, s := range allSources {
		for _, d := range derivations {
			t.Run(s.name+"/"+d.name, func(t *testing.T) {
				f := newFixture(t, func(ctx context.Context) string {
					tenant := s.read(ctx)
					if d.key == nil {
						return tenant
					}
					if added, _ := ctx.Value(d.key).(*string); added == nil || *added != tenant {
						return tenant + ", which the derived context's own value does not match"
					}
					return tenant
				})
				sendRequests(t, s.serve, func(ctx context.Context, tenant string) {
					f.submitAll(listAllMethods(), d.derive(t, ctx, tenant), tenant)
				})
				f.finish()
				for _, observer := range []string{"the error handler", "an owner's error handler", "a listener"} {
					if f.checkCounts[observer] < requestCount {
						t.Errorf("%s received only %d tasks", observer, f.checkCounts[observer])
					}
				}
			})
		}
	}
}

func (f *fixture) submitAll(methods map[string]submitMethod, ctx context.Context, tenant string) {
	for name, method := range methods {
		if err := method(f, ctx, f.newTask(name, tenant)); err != nil {
			f.t.Errorf("%s: %v", name, err)
			f.tasks.Done()
		}
	}
}

func TestTaskValuesWithTimeoutAndPropagator(t *testing.T) {
	propagator := factory.PropagatorFunc(func(context.Context) factory.Apply {
		return func(ctx context.Context) (context.Context, factory.Restore, error) {
			return context.WithValue(ctx, unreadKey{}, 1), nil, nil
		}
	})
	for _, s := range allSources {
		t.Run(s.name, func(t *testing.T) {
			f := newFixture(t, s.read, contextexec.WithTimeout(time.Hour), contextexec.WithPropagators(propagator))
			sendRequests(t, s.serve, func(ctx context.Context, tenant string) { f.submitAll(executorMethods, ctx, tenant) })
			f.finish()
		})
	}
}

// Tasks read while later requests are served, for the race detector to see.
func TestTaskValuesDuringLaterRequests(t *testing.T) {
	for _, s := range allSources {
		t.Run(s.name, func(t *testing.T) {
			f := newFixture(t, s.read)
			var answered chan struct{}
			sendRequests(t, s.serve, func(ctx context.Context, tenant string) {
				if answered != nil {
					close(answered)
				}
				answered = make(chan struct{})
				next := answered
				checkNoError(t, f.immediate.Go(pprof.WithLabels(ctx, pprof.Labels("tenant", tenant)), func(ctx context.Context) error {
					<-next
					if label, _ := pprof.Label(ctx, "tenant"); label != tenant {
						t.Errorf("the label is %q, expected %q", label, tenant)
					}
					f.checkTenant("Go", ctx, tenant)
					return tenantError(tenant)
				}))
			})
			close(answered)
			f.finish()
		})
	}
}
