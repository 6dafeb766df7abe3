package migrationguide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	_ "github.com/ctxpool/ctxpool/adapters/all"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

var (
	errFirst  = errors.New("failure")
	errSecond = errors.New("second")
)

// A scenario is one side of a row, run in virtual time. It records each observable
// event with its time in seconds.
type scenario struct {
	*testing.T
	ctx            context.Context
	start          time.Time
	leaksGoroutine bool // the library is known to leak a blocked goroutine

	mu     sync.Mutex
	events []event
}

type event struct {
	second int
	text   string
}

// runScenario runs side, lets its background work end, and returns its event log.
func runScenario(t *testing.T, side func(*scenario)) (eventLog string) {
	var s *scenario
	defer func() {
		if s.leaksGoroutine {
			_ = recover() // synctest's deadlock panic
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		s = &scenario{T: t, ctx: t.Context(), start: time.Now()}
		side(s)
		s.sleep(60)
		s.mu.Lock()
		defer s.mu.Unlock()
		slices.SortFunc(s.events, func(a, b event) int { return cmp.Or(a.second-b.second, cmp.Compare(a.text, b.text)) })
		var lines []string
		for _, e := range s.events {
			lines = append(lines, fmt.Sprintf("%ds %s", e.second, e.text))
		}
		eventLog = strings.Join(lines, ", ")
	})
	return eventLog
}

func (s *scenario) record(values ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event{int(time.Since(s.start) / time.Second), strings.TrimSpace(fmt.Sprintln(values...))})
}

// sleep advances virtual time by seconds, and waits until the other goroutines are blocked.
func (s *scenario) sleep(seconds int) {
	synctest.Sleep(time.Duration(seconds) * time.Second)
}

func (s *scenario) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// newTimeoutContext returns a context that ends after that many seconds.
func (s *scenario) newTimeoutContext(seconds int) context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, time.Duration(seconds)*time.Second)
	s.Cleanup(cancel)
	return ctx
}

// A job is a task that takes some seconds and records its name, unless
// its context ends first. Its methods are the forms that the libraries accept.
type job struct {
	s       *scenario
	name    string
	seconds int
	err     error
}

// newJobs returns a job for each letter. That of the letter x fails after a second,
// and that of the letter p panics then.
func (s *scenario) newJobs(letters string, seconds int) (jobs []job) {
	for letter := range strings.SplitSeq(letters, "") {
		jobs = append(jobs, s.newJob(letter, seconds))
	}
	return jobs
}

func (s *scenario) newJob(name string, seconds int) job {
	if name == "x" || name == "p" {
		return job{s, name, 1, errFirst}
	}
	return job{s, name, seconds, nil}
}

func (j job) task(ctx context.Context) error {
	select {
	case <-time.After(time.Duration(j.seconds) * time.Second):
		j.s.record(j.name)
		if j.name == "p" {
			panic(j.err)
		}
		return j.err
	case <-ctx.Done():
		j.s.record(j.name, "cancelled")
		return ctx.Err()
	}
}

func (j job) taskWithResult(ctx context.Context) (string, error) { return j.name, j.task(ctx) }
func (j job) runWithResult() (string, error)                     { return j.taskWithResult(context.Background()) }
func (j job) runWithError() error                                { return j.task(context.Background()) }
func (j job) run()                                               { _ = j.runWithError() }
func (j job) bindContext(ctx context.Context) func() error {
	return func() error { return j.task(ctx) }
}

// runJob is taskWithResult in the form that Map and Stream accept.
func runJob(ctx context.Context, j job) (string, error) { return j.taskWithResult(ctx) }

// submitJobs submits a job for each letter, one after the other.
func (s *scenario) submitJobs(submit func(func()), letters string, seconds int) {
	for _, j := range s.newJobs(letters, seconds) {
		submit(j.run)
		synctest.Wait()
	}
}

// withErrorCheck converts a call that returns an error into one that submitJobs can use.
func (s *scenario) withErrorCheck(submit func(func()) error) func(func()) {
	return func(f func()) { s.requireNoError(submit(f)) }
}

// A pool is the replacement: a ctxpool pool and its executor.
type pool struct {
	*factory.Pool
	s    *scenario
	exec *contextexec.ContextExecutor
}

// openPool opens a pool whose error handler, unless opts has one, discards errors.
func (s *scenario) openPool(spec string, opts ...factory.Option) pool {
	threads := factory.New(s.ctx, append([]factory.Option{factory.WithErrorHandler(func(context.Context, error) {})}, opts...)...)
	p, err := threads.Open(s.ctx, spec)
	s.requireNoError(err)
	s.Cleanup(func() { s.requireNoError(threads.Shutdown(context.Background())) })
	return pool{p, s, contextexec.New(p)}
}

// submitJobs is scenario.submitJobs through exec.Go. Unlike a library's, its jobs observe
// cancellation.
func (p pool) submitJobs(letters string, seconds int) pool {
	for _, j := range p.s.newJobs(letters, seconds) {
		p.s.requireNoError(p.exec.Go(p.s.newKeepContext(), j.task))
		synctest.Wait()
	}
	return p
}

// newKeepContext returns the guide's keep, for a caller whose context has been cancelled.
func (s *scenario) newKeepContext() context.Context {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	return context.WithoutCancel(ctx)
}

// withOptions returns the pool with an executor that also has opts.
func (p pool) withOptions(opts ...contextexec.Option) pool {
	p.exec = p.exec.With(opts...)
	return p
}

// withLimit returns the pool with an executor that runs n tasks at once, and queues none.
func (p pool) withLimit(n int) pool {
	return p.withOptions(contextexec.WithLimit(n), contextexec.WithQueueLimit(0))
}

// withContinueOnError returns the pool with the executor that the guide calls all.
func (p pool) withContinueOnError() pool { return p.withOptions(contextexec.WithContinueOnError()) }

// startGroup adds jobs to a new Group.
func (p pool) startGroup(ctx context.Context, jobs []job) *contextexec.Group {
	g := contextexec.NewGroup(ctx, p.exec)
	for _, j := range jobs {
		_ = g.Go(ctx, j.task) // Wait returns it too
	}
	return g
}

// runGroup runs jobs as a Group, and records its result.
func (p pool) runGroup(ctx context.Context, jobs []job) {
	p.s.record("waited", formatErrors(p.startGroup(ctx, jobs).Wait()))
}

// formatErrors is the text of joined errors, or of none.
func formatErrors(err error) string { return strings.ReplaceAll(fmt.Sprint(err), "\n", "+") }
