package main

import (
	"context"
	"log"
	"runtime/pprof"
	"sync"
	"time"

	pondv1 "github.com/alitto/pond"
	"github.com/alitto/pond/v2"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
)

// queueSize is the queue capacity of ctxpool and of every peer that has a bounded queue.
const queueSize = 1024

// submitterContext has a pprof label, so that propagation has something to apply.
var submitterContext = pprof.WithLabels(context.Background(), pprof.Labels("service", "bench"))

func openPool(adapterName string, threadCount int) *factory.Pool {
	opener := requireValue(adapter.Lookup(adapterName))
	config := factory.Config{Max: threadCount, Queue: queueSize}
	return requireValue(factory.New(submitterContext).NewPool(submitterContext, opener, config))
}

func shutDownPool(pool *factory.Pool) {
	requireNoError(pool.Shutdown(context.Background()))
}

// A poolClient returns a driver's submit function for a ctxpool pool.
type poolClient func(variant, *factory.Pool) func(taskCount int)

func (client poolClient) bindAdapter(adapterName string) implementation {
	return implementation{"ctxpool on " + adapterName, func(v variant) driver {
		pool := openPool(adapterName, v.threadCount)
		return driver{client(v, pool), func() { shutDownPool(pool) }}
	}}
}

// timeClient returns a workload's ctxpool function, which measures the throughput of client.
func timeClient(client poolClient) func(adapterName string) contender {
	return func(adapterName string) contender { return timeThroughput(client.bindAdapter(adapterName)) }
}

// A library is a pool of func(). Its drain function waits for the tasks and stops the pool.
type library struct {
	name string
	open func(threadCount int) (submit func(func()), drain func())
}

var antsLibrary = library{"ants", func(threadCount int) (func(func()), func()) {
	pool := requireValue(ants.NewPool(threadCount))
	return func(task func()) { requireNoError(pool.Submit(task)) }, func() { requireNoError(pool.ReleaseTimeout(time.Minute)) }
}}

var libraries = []library{
	antsLibrary,
	{"pond v1", func(threadCount int) (func(func()), func()) {
		pool := pondv1.New(threadCount, queueSize)
		return pool.Submit, pool.StopAndWait
	}},
	{"pond v2", func(threadCount int) (func(func()), func()) {
		pool := pond.NewPool(threadCount, pond.WithQueueSize(queueSize))
		return func(task func()) { requireNoError(pool.Go(task)) }, pool.StopAndWait
	}},
	{"workerpool", func(threadCount int) (func(func()), func()) {
		pool := workerpool.New(threadCount)
		return pool.Submit, pool.StopWait
	}},
	{"goroutines", func(threadCount int) (func(func()), func()) {
		permits := make(chan struct{}, threadCount)
		var running sync.WaitGroup
		return func(task func()) {
			permits <- struct{}{}
			running.Go(func() { task(); <-permits })
		}, running.Wait
	}},
}

// A libraryClient returns a driver's submit function for a library's pool.
type libraryClient func(v variant, submit func(func())) func(taskCount int)

func (client libraryClient) bindLibrary(lib library) implementation {
	return implementation{lib.name, func(v variant) driver {
		submit, drain := lib.open(v.threadCount)
		return driver{client(v, submit), drain}
	}}
}

// timeLibraries returns a contender for each library, which measures the throughput of client.
func timeLibraries(client libraryClient) []contender {
	return mapSlice(libraries, func(lib library) contender { return timeThroughput(client.bindLibrary(lib)) })
}

// runWithManualPropagation does for a peer what ctxpool does around a task: it
// applies and clears the pprof labels of ctx, and recovers from a panic.
func runWithManualPropagation(ctx context.Context, task func(context.Context) error) {
	defer func() {
		pprof.SetGoroutineLabels(context.Background())
		if value := recover(); value != nil {
			log.Fatalf("task panicked: %v", value)
		}
	}()
	pprof.SetGoroutineLabels(ctx)
	requireNoError(task(ctx))
}
