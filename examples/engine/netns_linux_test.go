package engine_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/examples/engine"
	"github.com/ctxpool/ctxpool/factory"
)

const (
	threadNetns  = "/proc/thread-self/ns/net"
	processNetns = "/proc/self/ns/net" // the main OS thread's
)

// initialNetns is the namespace that the tests were started in.
var initialNetns, _ = os.Readlink(processNetns)

// newNetns returns a context that names a new namespace, and its identity.
func newNetns(t *testing.T) (ctx context.Context, id string) {
	t.Helper()
	var ns *os.File
	err := factory.New(t.Context(), factory.WithLockOSThread()).Run(func(context.Context) (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		if id, err = os.Readlink(threadNetns); err != nil {
			return err
		}
		ns, err = os.Open(threadNetns)
		return err
	})
	if err != nil {
		t.Skipf("cannot create a network namespace, which needs CAP_SYS_ADMIN: %v", err)
	}
	t.Cleanup(func() { _ = ns.Close() })
	return engine.WithNetns(t.Context(), ns), id
}

func openPool(t *testing.T, owner context.Context, spec string) (*factory.ThreadFactory, *factory.Pool, *contextexec.ContextExecutor) {
	t.Helper()
	threads := factory.New(owner, factory.WithLockOSThread(), factory.WithPropagators(engine.Netns{}))
	pool, err := threads.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return threads, pool, contextexec.New(pool, contextexec.WithPropagators(engine.Netns{}))
}

// newNetnsCheck returns a task that checks its namespace. It yields between reads,
// which moves a goroutine that is not locked to another OS thread.
func newNetnsCheck(t *testing.T, expected string) factory.Task {
	return func(context.Context) error {
		for range 5 {
			if got, err := os.Readlink(threadNetns); got != expected {
				t.Errorf("ran in %s (%v), expected %s", got, err, expected)
			}
			runtime.Gosched()
		}
		return nil
	}
}

// waitUntilAllInInitialNetns polls until no OS thread is in another namespace. One
// that was locked exits shortly after its goroutine, and nothing signals that.
func waitUntilAllInInitialNetns(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
		links, err := filepath.Glob("/proc/self/task/*/ns/net")
		if err != nil || len(links) == 0 {
			t.Fatalf("found no OS threads: %v", err)
		}
		others := slices.DeleteFunc(links, func(link string) bool {
			id, err := os.Readlink(link)
			return err != nil || id == initialNetns
		})
		if len(others) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still in another namespace: %v", others)
		}
	}
}

func TestNetnsPerThreadAndPerTask(t *testing.T) {
	owner, ownerID := newNetns(t)
	submitter, submitterID := newNetns(t)
	threads, pool, exec := openPool(t, owner, "?min=1&max=1")

	err := errors.Join(
		pool.Go(submitter, newNetnsCheck(t, ownerID)),
		exec.Go(submitter, newNetnsCheck(t, submitterID)),
		pool.Go(submitter, newNetnsCheck(t, ownerID)),   // the thread has been restored
		exec.Go(t.Context(), newNetnsCheck(t, ownerID)), // no namespace named: the thread's
		threads.Shutdown(t.Context()),
	)
	if stats := pool.Stats(); err != nil || stats.Succeeded != 4 {
		t.Errorf("got %+v, %v; expected 4 successes", stats, err)
	}
}

func TestNetnsOfBindAndEvents(t *testing.T) {
	tenant, id := newNetns(t)
	threads, _, exec := openPool(t, t.Context(), "")
	bound, events := exec.Bind(tenant, newNetnsCheck(t, id)), contextexec.NewEventSource[int](exec)
	unsubscribe, err := events.Subscribe(tenant, func(ctx context.Context, _ int) error { return newNetnsCheck(t, id)(ctx) })
	if err != nil {
		t.Fatal(err)
	}
	defer unsubscribe()

	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for i := 0; i < 25 && !t.Failed(); i++ {
				if err := errors.Join(bound(t.Context()), events.Publish(t.Context(), i), newNetnsCheck(t, initialNetns)(t.Context())); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	if err := threads.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	waitUntilAllInInitialNetns(t)
}

func TestNetnsOfMainOSThread(t *testing.T) {
	tenant, _ := newNetns(t)
	checkProcessNetns := func(context.Context) error {
		if got, err := os.Readlink(processNetns); got != initialNetns {
			return errors.Join(fmt.Errorf("the process is in %s, expected %s", got, initialNetns), err)
		}
		return nil
	}
	for range 100 { // the runtime chooses which OS thread a goroutine runs on
		threads, _, exec := openPool(t, tenant, "?min=2")
		err := errors.Join(checkProcessNetns(tenant), threads.Run(checkProcessNetns), exec.Bind(tenant, checkProcessNetns)(t.Context()), threads.Shutdown(t.Context()))
		if err != nil {
			t.Fatal(err)
		}
	}
	waitUntilAllInInitialNetns(t)
}

// A new namespace has no network, so only a dial from outside it reaches the
// test's server.
func TestNetnsOfHTTPDials(t *testing.T) {
	tenant, _ := newNetns(t)
	server := httptest.NewTestServer(t, http.NotFoundHandler())
	server.Start() // on loopback, since the in-memory network ignores namespaces
	threads, _, exec := openPool(t, tenant, "")
	sendRequest := func(transport *http.Transport) error {
		defer transport.CloseIdleConnections()
		return threads.Run(func(context.Context) error {
			response, err := (&http.Client{Transport: transport}).Get(server.URL)
			if err != nil {
				return err
			}
			return response.Body.Close()
		})
	}

	if err := sendRequest(new(http.Transport)); err != nil {
		t.Errorf("a plain transport got %v, expected it to dial from outside", err)
	}
	err := sendRequest(&http.Transport{DialContext: func(ctx context.Context, network, ipAndPort string) (conn net.Conn, err error) {
		err = exec.Bind(tenant, func(ctx context.Context) (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, ipAndPort)
			return err
		})(ctx)
		return conn, err
	}})
	if !errors.Is(err, unix.ENETUNREACH) {
		t.Errorf("a bound transport got %v, expected it to dial from inside and find no network", err)
	}
	if err := threads.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}
