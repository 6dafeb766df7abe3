package frameworks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// requestCount is how many are sent in a row. Under the race detector a sync.Pool
// drops one object in four, so it takes several to be sure that one is reused.
const requestCount = 12

func checkNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// formatTenant returns names of one length, so that each overwrites the last in a
// buffer that is reused.
func formatTenant(n int) string { return fmt.Sprintf("tenant-%03d", n) }

// sendRequests sends the requests on one connection, and calls handle in each one's
// handler. It returns when the last has been answered.
func sendRequests(t *testing.T, serve server, handle func(ctx context.Context, tenant string)) {
	t.Helper()
	tenants, handled := make(chan string, 1), make(chan struct{}, 1)
	url := serve(t, func(ctx context.Context) {
		defer func() { handled <- struct{}{} }()
		handle(ctx, <-tenants)
	})
	client := &http.Client{Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	for n := range requestCount {
		tenants <- formatTenant(n)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/"+formatTenant(n), nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("X-Tenant", formatTenant(n))
		request.Header.Set("X-Request-ID", formatTenant(n))
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		checkNoError(t, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", request.URL, response.Status)
		}
		<-handled
	}
}

// tenantError is the error that every task of a fixture ends with, so that the error
// handler and the listeners know whose task they are reporting.
type tenantError string

func (e tenantError) Error() string { return "ran as " + string(e) }

// A fixture blocks tasks until their requests have ended, and then checks what
// they, the error handler and the listeners read.
type fixture struct {
	t            *testing.T
	read         func(context.Context) string
	expectsNil   bool   // the tenant is expected to be missing
	withheldType string // if not empty, the type that reports are expected to name

	threads      *factory.ThreadFactory
	queued       *contextexec.ContextExecutor // its tasks stay in the queue until finish
	immediate    *contextexec.ContextExecutor // its tasks start at once
	requestsDone chan struct{}                // closed by finish
	tasks        sync.WaitGroup
	reportCount  atomic.Int32

	mu          sync.Mutex
	deferred    []func()
	mismatches  map[string][]string // by observer
	checkCounts map[string]int      // by observer
}

func newFixture(t *testing.T, read func(context.Context) string, opts ...contextexec.Option) *fixture {
	f := &fixture{t: t, read: read, requestsDone: make(chan struct{}), mismatches: map[string][]string{}, checkCounts: map[string]int{}}
	f.threads = factory.New(context.Background(),
		factory.WithErrorHandler(func(ctx context.Context, err error) { f.receiveError("the error handler", ctx, err) }),
		factory.WithListener(func(ctx context.Context, e factory.Event) {
			if e.Kind == factory.Finished && e.Err != nil {
				f.receiveError("a listener", ctx, e.Err)
			}
		}))
	singleThread := f.openPool(f.threads, "?max=1&queue=4096")
	checkNoError(t, singleThread.Go(t.Context(), func(context.Context) error { <-f.requestsDone; return nil }))
	f.queued, f.immediate = contextexec.New(singleThread, opts...), contextexec.New(f.openPool(f.threads, "?max=512"), opts...)
	return f
}

func (f *fixture) openPool(threads *factory.ThreadFactory, spec string) *factory.Pool {
	pool, err := threads.Open(f.t.Context(), spec)
	if err != nil {
		panic(err)
	}
	return pool
}

func (f *fixture) receiveError(observer string, ctx context.Context, err error) {
	if tenant, ok := errors.AsType[tenantError](err); ok {
		f.checkTenant(observer, ctx, string(tenant))
	} else if f.withheldType != "" && strings.Contains(err.Error(), f.withheldType+" is withheld") {
		f.reportCount.Add(1)
	} else if !errors.Is(err, context.Canceled) && !errors.Is(err, factory.ErrClosed) { // a timer's next run
		f.t.Errorf("%s received %v", observer, err)
	}
}

func (f *fixture) checkTenant(observer string, ctx context.Context, expected string) {
	if f.expectsNil {
		expected = ""
	}
	got := f.read(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checkCounts[observer]++
	if got != expected {
		f.mismatches[observer] = append(f.mismatches[observer], fmt.Sprintf("%q for %q", got, expected))
	}
}

// newTask returns a task that waits for the requests to be over, and checks its
// tenant. finish waits for its first run.
func (f *fixture) newTask(name, tenant string) factory.Task {
	f.tasks.Add(1)
	done := sync.OnceFunc(f.tasks.Done)
	return func(ctx context.Context) error {
		defer done()
		<-f.requestsDone
		// These must not reach the recycled object either, as the race detector would see.
		_, _ = ctx.Deadline()
		_, _, _ = ctx.Done(), context.Cause(ctx), fmt.Sprint(ctx)
		f.checkTenant(name, ctx, tenant)
		return tenantError(tenant)
	}
}

// deferUntilFinish has finish call callback.
func (f *fixture) deferUntilFinish(callback func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deferred = append(f.deferred, callback)
}

// finish lets the tasks run, and reports what they saw.
func (f *fixture) finish() {
	f.t.Helper()
	close(f.requestsDone)
	for _, callback := range f.deferred {
		callback()
	}
	f.tasks.Wait()
	checkNoError(f.t, f.threads.Shutdown(f.t.Context()))
	for observer, wrong := range f.mismatches {
		f.t.Errorf("%s: %d of %d were wrong, such as %s", observer, len(wrong), f.checkCounts[observer], wrong[0])
	}
}

// run sends the requests, and submits each one's context with every
// one of executorMethods.
func (f *fixture) run(serve server) {
	f.t.Helper()
	sendRequests(f.t, serve, func(ctx context.Context, tenant string) { f.submitAll(executorMethods, ctx, tenant) })
	f.finish()
}

// newExecutor returns an executor whose error handler fails the test.
func newExecutor(t testing.TB, spec string, opts ...contextexec.Option) *contextexec.ContextExecutor {
	return contextexec.New(openTestPool(t, spec, func(_ context.Context, err error) { t.Error(err) }), opts...)
}

func newReportingExecutor(t *testing.T) (*contextexec.ContextExecutor, *reportLog) {
	reports := new(reportLog)
	return contextexec.New(openTestPool(t, "?max=1&queue=64", reports.addError)), reports
}

func openTestPool(t testing.TB, spec string, handler func(context.Context, error)) *factory.Pool {
	threads := factory.New(context.Background(), factory.WithErrorHandler(handler))
	t.Cleanup(func() { checkNoError(t, threads.Shutdown(context.Background())) })
	pool, err := threads.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

// A reportLog records what an error handler receives, after the tenant in its context.
type reportLog struct {
	mu       sync.Mutex
	messages []string
}

func (l *reportLog) addError(ctx context.Context, err error) {
	message := fmt.Sprintf("%s: %v", readKey(tenantKey{})(ctx), err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, message)
}

// checkTypes checks that the log has one report for each of typeNames, in order.
func (l *reportLog) checkTypes(t *testing.T, typeNames ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.EqualFunc(l.messages, typeNames, func(message, name string) bool { return strings.Contains(message, name+" is withheld") }) {
		t.Fatalf("got the reports %q, expected those for %q", l.messages, typeNames)
	}
}

// readInTask returns what read finds in the context of a task that is given ctx.
func readInTask[T any](t *testing.T, exec *contextexec.ContextExecutor, ctx context.Context, read func(context.Context) T) (seen T) {
	result := make(chan T, 1)
	if err := exec.Go(ctx, func(ctx context.Context) error { result <- read(ctx); return nil }); err != nil {
		t.Error(err)
		return seen
	}
	return <-result
}
