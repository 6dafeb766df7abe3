package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// BenchmarkWorkloadScaling runs each workload at a size and at ten times that.
// Where the cost is linear, the two give about the same ns/item.
func BenchmarkWorkloadScaling(b *testing.B) {
	workloads := map[string]func(b *testing.B, p *factory.Pool, n int) error{
		"unsubscriptions":             unsubscribeAll,
		"waiters on one future":       cancelWaitersOfOneFuture,
		"queued parents that wait":    runQueuedParents,
		"Resize steps":                resizeInSteps,
		"ordered calls across pools":  callAcrossPoolsInOrder,
		"partitions with a task each": runOneTaskPerKey,
		"depth of recursion": func(b *testing.B, p *factory.Pool, n int) error {
			return pooltest.ViaCall.NestToDepth(contextexec.New(p), n, pooltest.SucceedingTask)(b.Context())
		},
	}
	for name, derive := range deriveFuncs {
		workloads["resubmissions under "+name] = func(b *testing.B, p *factory.Pool, n int) error {
			return submitRepeatedly(b.Context(), contextexec.New(p), n, derive, func(context.Context, int) {})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		for _, n := range []int{2000, 20_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				for b.Loop() {
					p, err := factory.New(b.Context()).NewPool(b.Context(), adapter.Goroutines, factory.Config{Max: 2, Queue: 2 * n})
					if err == nil {
						err = errors.Join(workloads[name](b, p, n), p.Shutdown(b.Context()))
					}
					if err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/item")
			})
		}
	}
}

func unsubscribeAll(b *testing.B, p *factory.Pool, n int) (err error) {
	source, ends := contextexec.NewEventSource[int](contextexec.New(p)), make([]func(), n)
	for i := range ends {
		ends[i], err = source.Subscribe(b.Context(), func(context.Context, int) error { return nil })
		if err != nil {
			return err
		}
	}
	for _, unsubscribe := range ends {
		unsubscribe()
	}
	return nil
}

// cancelWaitersOfOneFuture has every waiter stop waiting, while the future is still open.
func cancelWaitersOfOneFuture(b *testing.B, p *factory.Pool, n int) error {
	f, err := contextexec.New(p).Submit(b.Context(), pooltest.WithZeroResult(pooltest.WaitForCancellation))
	if err != nil {
		return err
	}
	defer f.Cancel()
	ctx, cancelWait := context.WithCancel(b.Context())
	var started, returned sync.WaitGroup
	started.Add(n)
	for range n {
		returned.Go(func() {
			started.Done()
			_, _ = f.Wait(ctx)
		})
	}
	started.Wait()
	cancelWait()
	returned.Wait()
	return nil
}

func runQueuedParents(b *testing.B, p *factory.Pool, n int) error {
	e := contextexec.New(p)
	return queueThenRun(b, p, n, func(int) error { return e.Go(b.Context(), pooltest.ViaSubmit.Nest(e, pooltest.SucceedingTask)) })
}

func runOneTaskPerKey(b *testing.B, p *factory.Pool, n int) error {
	e := contextexec.New(p, pooltest.LimitPerEndpoint(1))
	return queueThenRun(b, p, n, func(i int) error {
		return e.Go(pooltest.WithEndpoint(b.Context(), fmt.Sprint(i)), pooltest.SucceedingTask)
	})
}

// queueThenRun calls submit n times before it lets any task start.
func queueThenRun(b *testing.B, p *factory.Pool, n int, submit func(i int) error) error {
	resume, err := p.Pause(b.Context())
	if err != nil {
		return err
	}
	defer resume()
	for i := 0; i < n && err == nil; i++ {
		err = submit(i)
	}
	return err
}

// resizeInSteps grows a pool whose threads are all busy one at a time, and shrinks
// it again while they are idle.
func resizeInSteps(b *testing.B, p *factory.Pool, n int) (err error) {
	release := make(chan struct{})
	for size := 1; size <= n && err == nil; size++ {
		err = errors.Join(p.Resize(size), p.Go(b.Context(), func(context.Context) error { <-release; return nil }))
	}
	close(release)
	err = errors.Join(err, p.Wait(b.Context()))
	for size := n; size > 0 && err == nil; size-- {
		err = p.Resize(size)
	}
	return err
}

// runAtTwoSizes reports the time for each task, at two sizes. The two should be alike.
func runAtTwoSizes(b *testing.B, run func(b *testing.B, tasks int)) {
	for _, tasks := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			for b.Loop() {
				run(b, tasks)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*tasks), "ns/task")
		})
	}
}

func BenchmarkBlockedCallsInOneLimit(b *testing.B) {
	pool := openPool(b, "?max=8&queue=16")
	exec := contextexec.New(pool, contextexec.WithLimit(2))
	runAtTwoSizes(b, func(b *testing.B, tasks int) {
		release := make(chan struct{})
		var callers sync.WaitGroup
		for range tasks {
			callers.Go(func() {
				_, err := exec.Call(b.Context(), func(ctx context.Context) (int, error) { return 0, blockUntilClosed(release)(ctx) })
				assertNoError(b, err)
			})
		}
		for s := pool.Stats(); s.Running+s.Queued+s.Blocked < tasks; s = pool.Stats() {
			runtime.Gosched()
		}
		close(release)
		callers.Wait()
	})
}

func BenchmarkWaitAllBehindLimit(b *testing.B) {
	exec := contextexec.New(openPool(b, "?max=4&queue=100000"))
	runAtTwoSizes(b, func(b *testing.B, tasks int) {
		limited := exec.With(contextexec.WithLimit(1))
		assertNoError(b, waitForOutcome(b.Context(), submitTask(b.Context(), b, exec, func(ctx context.Context) error {
			started, release := make(chan struct{}), make(chan struct{})
			submitTask(ctx, b, limited, func(context.Context) error { close(started); <-release; return nil })
			<-started
			futures := make([]*contextexec.Future[int], tasks)
			for i := range futures {
				futures[i] = submitTask(ctx, b, limited, pooltest.SucceedingTask)
			}
			go close(release)
			_, err := contextexec.WaitAll(ctx, futures...)
			return err
		})))
	})
}

func BenchmarkDeepRecursionWithIdleDonor(b *testing.B) {
	exec, ctx := contextexec.New(openPool(b, "?max=3")), b.Context()
	started, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	long := submitTask(ctx, b, exec, func(context.Context) error { close(started); <-release; return nil })
	<-started
	submitTask(ctx, b, exec, func(ctx context.Context) error { return waitForOutcome(ctx, long) })

	var descend func(ctx context.Context, depth int) (int, error)
	descend = func(ctx context.Context, depth int) (int, error) {
		if depth == 0 {
			return 0, nil
		}
		_, err := exec.Map(ctx, []int{depth - 1, 0}, descend)
		return 0, err
	}
	runAtTwoSizes(b, func(b *testing.B, tasks int) {
		_, err := descend(ctx, tasks)
		assertNoError(b, err)
	})
}

// callAcrossPoolsInOrder has a task of another pool await n tasks of one ordered key, each of
// which calls that pool.
func callAcrossPoolsInOrder(b *testing.B, p *factory.Pool, n int) error {
	other, err := factory.New(b.Context()).NewPool(b.Context(), adapter.Goroutines, factory.Config{Max: 1})
	if err != nil {
		return err
	}
	exec := contextexec.New(other)
	ordered := contextexec.New(p, contextexec.WithOrderPerKey(func(context.Context) int { return 0 }))
	err = exec.Run(b.Context(), func(ctx context.Context) error {
		for range n {
			if err := ordered.Go(ctx, func(ctx context.Context) error { return exec.Run(ctx, pooltest.SucceedingTask) }); err != nil {
				return err
			}
		}
		return ordered.Run(ctx, pooltest.SucceedingTask)
	})
	return errors.Join(err, other.Shutdown(b.Context()))
}
