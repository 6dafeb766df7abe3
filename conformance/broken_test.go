package conformance

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// faultyPool is the goroutine default with a method replaced.
type faultyPool struct {
	adapter.Pool
	calls  atomic.Int64
	submit func(p *faultyPool, fn func()) error
	close  func(p *faultyPool, ctx context.Context) error
}

func (p *faultyPool) Submit(fn func()) error { return p.submit(p, fn) }

func (p *faultyPool) Close(ctx context.Context) error { return p.close(p, ctx) }

func replaceMethods(submit func(*faultyPool, func()) error, close func(*faultyPool, context.Context) error) adapter.Opener {
	return func(size int) (adapter.Pool, error) {
		p, err := adapter.Goroutines(size)
		return &faultyPool{Pool: p, submit: submit, close: close}, err
	}
}

func replaceSubmit(submit func(*faultyPool, func()) error) adapter.Opener {
	return replaceMethods(submit, func(p *faultyPool, ctx context.Context) error { return p.Pool.Close(ctx) })
}

func replaceClose(close func(*faultyPool, context.Context) error) adapter.Opener {
	return replaceMethods(func(p *faultyPool, fn func()) error { return p.Pool.Submit(fn) }, close)
}

// replaceErrClosed calls instead where it should have returned ErrClosed.
func replaceErrClosed(instead func(fn func()) error) adapter.Opener {
	return replaceSubmit(func(p *faultyPool, fn func()) error {
		if p.Pool.Submit(fn) != nil {
			return instead(fn)
		}
		return nil
	})
}

// openNonBlocking opens a pool that never blocks, and calls full if it has no worker.
func openNonBlocking(full adapter.SubmitFunc) adapter.Opener {
	return func(size int) (adapter.Pool, error) {
		if err := adapter.CheckSize(size); err != nil {
			return nil, err
		}
		slots := make(chan struct{}, size)
		return adapter.Own(func(fn func()) error {
			select {
			case slots <- struct{}{}:
				go func() {
					defer func() { <-slots }()
					fn()
				}()
				return nil
			default:
				return full(fn)
			}
		}, func() {}), nil
	}
}

func runInline(fn func()) error { fn(); return nil }

func openUndersized(size int) (adapter.Pool, error) {
	if size > 1 {
		size--
	}
	return adapter.Goroutines(size)
}

func TestBrokenAdapterDetection(t *testing.T) {
	for _, broken := range []struct {
		name     string
		open     adapter.Opener
		caughtBy string // the start of a case's name
		message  string
	}{
		{"drops one function in hundreds", replaceSubmit(func(p *faultyPool, fn func()) error {
			if p.calls.Add(1)%300 == 0 {
				return nil
			}
			return p.Pool.Submit(fn)
		}), "each accepted function runs exactly once", "expected every accepted function to run"},
		{"runs one twice", replaceSubmit(func(p *faultyPool, fn func()) error {
			if p.calls.Add(1) == 300 {
				return p.Pool.Submit(func() { fn(); fn() })
			}
			return p.Pool.Submit(fn)
		}), "each accepted function runs exactly once", "ran 2 times"},
		{"runs one that it refused", replaceSubmit(func(p *faultyPool, fn func()) error {
			if err := p.Pool.Submit(fn); p.calls.Add(1) != 300 {
				return err
			}
			return adapter.ErrFull
		}), "each accepted function runs exactly once", "refused"},
		{"returns the library's own error", replaceErrClosed(func(func()) error { return errors.New("stopped") }),
			"Submit after Close", "expected nil, ErrFull or ErrClosed"},
		{"runs on the caller", replaceSubmit(func(_ *faultyPool, fn func()) error { return runInline(fn) }),
			"no function runs on its submitter's", "expected the function on a worker"},
		{"runs on the caller when full", openNonBlocking(runInline),
			"no function runs on its submitter's", "expected the function on a worker"},
		{"one worker too many", func(size int) (adapter.Pool, error) { return adapter.Goroutines(size + 1) },
			"no more than size", "expected at most"},
		{"one worker too few", openUndersized, "size functions that wait", "expected 2 running at once, got 1"},
		{"accepts size 0", func(size int) (adapter.Pool, error) { return adapter.Goroutines(max(size, 1)) },
			"a size below 1", "expected an error for size 0"},
		{"accepts after close", replaceErrClosed(func(fn func()) error { go fn(); return nil }),
			"Submit after Close", "expected ctxpool: pool is closed"},
		{"panics after close", replaceErrClosed(func(func()) error { panic("send on closed channel") }),
			"Submit after Close", "expected no panic"},
		{"closes without waiting", replaceClose(func(p *faultyPool, ctx context.Context) error {
			_ = p.Pool.Close(pooltest.NewCancelledContext(ctx))
			return nil
		}), "Close waits", "expected it to wait"},
		{"ignores Close's context", replaceClose(func(p *faultyPool, _ context.Context) error { return p.Pool.Close(context.Background()) }),
			"Close stops waiting", "expected Close with an ended context to return"},
		{"never closes", replaceClose(func(*faultyPool, context.Context) error { <-t.Context().Done(); return nil }),
			"Submit after Close", "expected Close to return"},
		{"leaks", replaceClose(func(p *faultyPool, ctx context.Context) error {
			go func() { <-t.Context().Done() }()
			return p.Pool.Close(ctx)
		}), "Close leaks no goroutine", "expected no leaked goroutine"},
	} {
		t.Run(broken.name, func(t *testing.T) {
			cases := slices.Concat(submitCases, closeCases, ownedCases)
			c := cases[slices.IndexFunc(cases, func(c testCase) bool { return strings.HasPrefix(c.name, broken.caughtBy) })]
			// A short timeout is fast, but on a loaded machine it can expire at an earlier wait.
			var failures string
			for _, wait := range []time.Duration{progressTimeout / 50, progressTimeout / 5, progressTimeout} {
				runner := &pooltest.Runner{Opener: broken.open, Timeout: wait}
				failures = strings.Join(runner.Execute(t, c.run), "\n")
				if strings.Contains(failures, broken.message) {
					return
				}
			}
			t.Errorf("case %q: got failures %q, expected one that says %q", c.name, failures, broken.message)
		})
	}
}
