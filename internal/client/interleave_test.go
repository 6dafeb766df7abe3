//go:build interleave

package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/interleave"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Each test here races the fast path against the locked side, in many seeded orders. After the
// step under test nothing else touches the pool, since any call would make up for a lost wake-up.
//
//	go test -tags interleave ./internal/client

const seedCount = 500

// quiescenceTime is longer than any interleaving, and shorter than any timer of the pool.
const quiescenceTime = 2 * time.Millisecond

func openClient(t *testing.T, config pool.Config) *Client {
	guard := func(value any, _ []byte) error { return fmt.Errorf("panic: %v", value) }
	env := task.NewEnv(task.Options{Owner: new(task.Capture), Guard: guard, Handler: func(context.Context, error) {}})
	config.KeepAlive, config.OnClosed = time.Hour, func(*pool.Pool) {}
	p, err := pool.New(env, adapter.Goroutines, config)
	if err != nil {
		t.Fatal(err)
	}
	requireNoError(t, p.Start(new(task.Caller)))
	t.Cleanup(func() {
		p.Close()
		<-p.Closed()
	})
	time.Sleep(quiescenceTime)
	return New(p)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func submit(t *testing.T, c *Client, count int, fn queue.Func) {
	t.Helper()
	for range count {
		requireNoError(t, c.Go(t.Context(), fn, queue.Blocking))
	}
}

func succeed(context.Context) error { return nil }

// newBlockingTask returns a task that counts its start, and returns when ctx ends.
func newBlockingTask(ctx context.Context, startCount *atomic.Int32) queue.Func {
	return func(context.Context) error {
		startCount.Add(1)
		<-ctx.Done()
		return nil
	}
}

func assertFinalCount(t *testing.T, count *atomic.Int32, expected int32, subject string) {
	t.Helper()
	time.Sleep(quiescenceTime)
	if got := count.Load(); got != expected {
		t.Errorf("%s: got %d, expected %d", subject, got, expected)
	}
}

// openFastPath occupies every permit until finish is called, and queues two tasks that succeed.
func openFastPath(t *testing.T, c *Client, permitCount int) (finish func()) {
	ctx, finish := context.WithCancel(t.Context())
	submit(t, c, permitCount, newBlockingTask(ctx, new(atomic.Int32)))
	time.Sleep(quiescenceTime)
	submit(t, c, 2, succeed)
	return finish
}

func TestPushAsThreadParks(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 1, Queue: 8})
		openFastPath(t, c, 1)()
		var runCount atomic.Int32
		for range 4 {
			submit(t, c, 1, func(context.Context) error { runCount.Add(1); return nil })
			interleave.Point()
		}
		assertFinalCount(t, &runCount, 4, "tasks run")
	})
}

func TestPushesWhileWorkerSearches(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Min: 4, Max: 4, Queue: 4})
		var startCount atomic.Int32
		submit(t, c, 5, newBlockingTask(t.Context(), &startCount))
		assertFinalCount(t, &startCount, 4, "tasks started")
	})
}

func TestCapacityWithConcurrentPushes(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Min: 2, Max: 2, Queue: 3})
		var acceptedCount atomic.Int32
		for range 3 {
			go func() {
				for c.Go(t.Context(), newBlockingTask(t.Context(), new(atomic.Int32)), queue.NonBlocking) == nil {
					acceptedCount.Add(1)
				}
			}()
		}
		assertFinalCount(t, &acceptedCount, 5, "tasks accepted")
	})
}

func TestSlotsFreedAsSubmittersBlock(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 1, Queue: 2})
		finish := openFastPath(t, c, 1)
		var acceptedCount atomic.Int32
		for range 3 {
			go func() { // its task stays, so that no thread comes for the lock later
				if c.Go(t.Context(), newBlockingTask(t.Context(), new(atomic.Int32)), queue.Blocking) == nil {
					acceptedCount.Add(1)
				}
			}()
		}
		interleave.Point()
		finish()
		assertFinalCount(t, &acceptedCount, 3, "tasks accepted")
	})
}

func TestPushAfterShrinking(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 2, Queue: 8})
		var startCount atomic.Int32
		submit(t, c, 1, newBlockingTask(t.Context(), &startCount))
		openFastPath(t, c, 1)()
		interleave.Point()
		requireNoError(t, c.Pool.Resize(1))
		submit(t, c, 3, newBlockingTask(t.Context(), &startCount))
		assertFinalCount(t, &startCount, 1, "tasks running with a Max of 1")
	})
}

func TestPushAfterPause(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 2, Queue: 8})
		openFastPath(t, c, 2)()
		_, err := c.Pool.Pause(t.Context())
		requireNoError(t, err)
		var startCount atomic.Int32
		submit(t, c, 3, newBlockingTask(t.Context(), &startCount))
		assertFinalCount(t, &startCount, 0, "tasks started on a paused pool")
	})
}

func TestWaitThatOutlivesItsTask(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 1, Queue: 8})
		begin, finish := context.WithCancel(t.Context())
		var startCount atomic.Int32
		submit(t, c, 1, func(ctx context.Context) error {
			<-begin.Done()
			go func() { // it may inherit this task's permit, but not the next task's
				job, work := new(queue.Job), &queue.ContextFunc{Func: newBlockingTask(t.Context(), &startCount)}
				job.Init(&c.Pool.Queue, &task.Caller{Identity: task.IdentityOf(ctx)}, "")
				c.env.Init(&work.Task, new(task.Capture), &job.Options)
				_ = c.SubmitAndWait(&queue.Request{Work: work, Job: job}, nil) // the count below is the assertion
			}()
			interleave.Point()
			return nil
		})
		time.Sleep(quiescenceTime)
		submit(t, c, 2, newBlockingTask(t.Context(), &startCount))
		finish()
		assertFinalCount(t, &startCount, 1, "tasks running with a Max of 1")
	})
}

func TestPushesDuringForcedStop(t *testing.T) {
	interleave.Explore(t, seedCount, func(t *testing.T) {
		c := openClient(t, pool.Config{Max: 1, Queue: 4})
		openFastPath(t, c, 1)()
		var rejectedCount atomic.Uint64
		var submitters sync.WaitGroup
		for range 3 {
			submitters.Go(func() {
				if errors.Is(c.Go(t.Context(), succeed, queue.Blocking), adapter.ErrClosed) {
					rejectedCount.Add(1)
				}
			})
		}
		interleave.Point()
		c.Pool.Force(new(pool.Forced))()
		submitters.Wait()
		<-c.Pool.Closed()
		if s := c.Pool.Stats(); s.Rejected != rejectedCount.Load() || s.Accepted != 6-s.Rejected || s.Succeeded+s.Aborted != s.Accepted {
			t.Errorf("got %+v after %d of 6 were refused", s, rejectedCount.Load())
		}
	})
}
