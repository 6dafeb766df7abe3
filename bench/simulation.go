package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	"golang.org/x/sync/semaphore"

	"github.com/ctxpool/ctxpool/contextexec"
)

// A server runs each request's tasks under a concurrency limit that all requests share.
type server struct {
	handle mapper
	stop   func()
}

// A simulation sends requests to a server and returns the cost. Its tasks only
// sleep, so the cost depends on the scheduling policy and not on the machine.
type simulation func(variant, server) float64

// newContender returns a contender that runs the simulation in virtual time.
func (simulate simulation) newContender(t *testing.T, name string, open func(variant) server) contender {
	return contender{name, func(v variant, _ int) (s sample) {
		synctest.Test(t, func(*testing.T) {
			srv := open(v)
			defer srv.stop()
			s.cost = simulate(v, srv)
		})
		return s
	}}
}

// newExecutorContender returns a workload's ctxpool function, in which each request is a Map.
func (simulate simulation) newExecutorContender(t *testing.T, option contextexec.Option) func(adapterName string) contender {
	return func(adapterName string) contender {
		return simulate.newContender(t, "ctxpool on "+adapterName, func(v variant) server {
			pool := openPool(adapterName, v.threadCount)
			return server{newMapMapper(contextexec.New(pool, option)), func() { shutDownPool(pool) }}
		})
	}
}

// generateArrivals calls send concurrently, at the times of a Poisson process,
// and waits for those calls. The seed is fixed, so all contenders get the same times.
func generateArrivals(count int, meanInterval time.Duration, send func(index int)) {
	random := rand.New(rand.NewPCG(0, 0))
	var requests sync.WaitGroup
	for i := range count {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(meanInterval)))
		requests.Go(func() { send(i) })
	}
	requests.Wait()
}

// drawDuration returns a number of nanoseconds from 0.5 to 1.5 times mean.
func drawDuration(random *rand.Rand, mean time.Duration) int {
	return int(mean/2) + random.IntN(int(mean))
}

// sleepFor is a task that sleeps for a number of nanoseconds, or until ctx ends.
func sleepFor(ctx context.Context, nanoseconds int) (int, error) {
	select {
	case <-time.After(time.Duration(nanoseconds)):
		return nanoseconds, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// newPoolMapper returns a mapper on a library's pool. If submit refuses a task or
// a task fails, the other tasks of that request are cancelled.
func newPoolMapper(submit func(func()) error) mapper {
	return func(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		outputs := make([]int, len(inputs))
		var unfinished sync.WaitGroup
		for i, input := range inputs {
			unfinished.Add(1)
			err := submit(func() {
				defer unfinished.Done()
				output, err := fn(ctx, input)
				if err != nil {
					cancel(err)
				}
				outputs[i] = output
			})
			if err != nil {
				unfinished.Done()
				cancel(err)
				break
			}
		}
		unfinished.Wait()
		return outputs, context.Cause(ctx)
	}
}

func openAntsServer(threadCount int, opts ...ants.Option) server {
	pool := requireValue(ants.NewPool(threadCount, opts...))
	return server{newPoolMapper(pool.Submit), func() { requireNoError(pool.ReleaseTimeout(time.Minute)) }}
}

// openPondServer never calls Stop, which submits to a global pool outside the
// synctest bubble. The workers exit when the queue is empty.
func openPondServer(threadCount int, opts ...pond.Option) server {
	return server{newPoolMapper(pond.NewPool(threadCount, opts...).Go), func() {}}
}

// openSemaphoreServer acquires all of a request's permits together, within
// acquireTimeout, so that a request that has started is never refused.
func openSemaphoreServer(threadCount int, acquireTimeout time.Duration) server {
	permits := semaphore.NewWeighted(int64(threadCount))
	return server{stop: func() {}, handle: func(ctx context.Context, inputs []int, fn mapFunc) ([]int, error) {
		acquireContext, cancel := context.WithTimeout(ctx, acquireTimeout)
		defer cancel()
		if err := permits.Acquire(acquireContext, int64(len(inputs))); err != nil {
			return nil, err
		}
		return mapWithErrgroup(ctx, inputs, func(ctx context.Context, input int) (int, error) {
			defer permits.Release(1)
			return fn(ctx, input)
		})
	}}
}
