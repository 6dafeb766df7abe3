package main

import (
	"context"
	"errors"
	"log"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type benchmarkResult struct {
	Library   string  `json:"library"`
	Tasks     uint64  `json:"tasks"`    // that ran, and found their context
	Switches  int64   `json:"switches"` // times that the context was applied
	NsPerTask float64 `json:"ns_per_task"`
}

// benchmarkGlobal gives the propagator to an executor, which applies it per task.
func (a *app) benchmarkGlobal(ctx context.Context, taskCount int) (benchmarkResult, error) {
	label := new(labelPropagator)
	threads := factory.New(context.Background())
	return a.measureTaskTime(ctx, taskCount, threads, label, func(pool *factory.Pool) submitFunc {
		return contextexec.New(pool, contextexec.WithPropagators(label)).Go
	})
}

// benchmarkComponent gives it to the factory, which applies it once per thread.
func (a *app) benchmarkComponent(ctx context.Context, taskCount int) (benchmarkResult, error) {
	label := new(labelPropagator)
	threads := factory.New(ctx, factory.WithPropagators(label))
	return a.measureTaskTime(ctx, taskCount, threads, label, func(pool *factory.Pool) submitFunc {
		return pool.Go
	})
}

// measureTaskTime times nearly empty tasks on a pool of their own. On the server's pool
// it would be timing the metrics, and other requests.
func (a *app) measureTaskTime(ctx context.Context, taskCount int, threads *factory.ThreadFactory, label *labelPropagator, newSubmitFunc func(*factory.Pool) submitFunc) (_ benchmarkResult, err error) {
	select {
	case a.benchmarkSemaphore <- struct{}{}:
		defer func() { <-a.benchmarkSemaphore }()
	case <-ctx.Done():
		return benchmarkResult{}, ctx.Err()
	}
	defer func() { err = errors.Join(err, threads.Shutdown(context.Background())) }()
	pool, err := threads.Open(ctx, a.spec.String())
	if err != nil {
		return benchmarkResult{}, err
	}

	log.Printf("timing %d tasks", taskCount)
	start := time.Now()
	if err := submitRepeatedly(ctx, taskCount, newSubmitFunc(pool), checkLabel); err != nil {
		return benchmarkResult{}, err
	}
	if err := pool.Wait(ctx); err != nil {
		return benchmarkResult{}, err
	}
	elapsed := time.Since(start)
	return benchmarkResult{a.library, pool.Stats().Succeeded, label.applyCount.Load(), float64(elapsed) / float64(taskCount)}, nil
}

// A labelPropagator is the context that both benchmarks carry: the user, as a pprof
// label.
type labelPropagator struct{ applyCount atomic.Int64 }

func (l *labelPropagator) Capture(from context.Context) factory.Apply {
	labels := pprof.Labels("user", getUser(from))
	return func(ctx context.Context) (context.Context, factory.Restore, error) {
		l.applyCount.Add(1)
		return pprof.WithLabels(ctx, labels), nil, nil
	}
}

func checkLabel(ctx context.Context) error {
	if _, ok := pprof.Label(ctx, "user"); !ok {
		return errors.New("the task has no user")
	}
	return nil
}
