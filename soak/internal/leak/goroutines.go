// Package leak detects leaked goroutines and heap growth.
package leak

import (
	"bytes"
	"fmt"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	_ "github.com/ctxpool/ctxpool/adapters/all" // registers every library
)

// A Checker finds leaked goroutines. One leak is allowed: a workerpool whose worker was ended
// by Goexit cannot stop, and is abandoned with its dispatcher and the goroutine that is
// closing it.
type Checker struct {
	baseline       goroutineCounts
	AbandonedPools atomic.Int64
}

type goroutineCounts struct{ dispatchers, closers, others int64 }

// RecordBaseline counts the goroutines that are not leaks.
func (c *Checker) RecordBaseline() { c.baseline = countGoroutines(DumpStacks()) }

// NewOpener returns an Opener for library that counts abandoned pools.
func (c *Checker) NewOpener(library string) adapter.Opener {
	open, err := adapter.Lookup(library)
	if err != nil {
		return adapter.Refuse(err)
	}
	if library != "workerpool" {
		return open
	}
	return func(size int) (adapter.Pool, error) {
		p, err := open(size)
		return &monitoredPool{Pool: p, checker: c}, err
	}
}

// A monitoredPool is a library's pool that detects the loss of a worker.
type monitoredPool struct {
	adapter.Pool
	checker     *Checker
	isAbandoned atomic.Bool
}

func (m *monitoredPool) Submit(fn func()) error {
	return m.Pool.Submit(func() {
		returned := false
		defer func() {
			if !returned && !m.isAbandoned.Swap(true) {
				m.checker.AbandonedPools.Add(1)
			}
		}()
		fn()
		returned = true
	})
}

// CheckGoroutines waits until every goroutine since the baseline has exited or belongs to an
// abandoned pool. It returns an error after timeout.
func (c *Checker) CheckGoroutines(timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for delay := time.Millisecond; ; delay = min(2*delay, 100*time.Millisecond) {
		dump, n := DumpStacks(), c.AbandonedPools.Load()
		got, expected := countGoroutines(dump), goroutineCounts{c.baseline.dispatchers + n, c.baseline.closers + n, c.baseline.others}
		if got.dispatchers == expected.dispatchers && got.closers == expected.closers && got.others <= expected.others {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("goroutines leaked: got %+v, expected %+v\n\n%s", got, expected, dump)
		}
		time.Sleep(delay)
	}
}

func countGoroutines(dump []byte) (p goroutineCounts) {
	for stack := range bytes.SplitSeq(dump, []byte("\n\n")) {
		switch {
		case bytes.Contains(stack, []byte("workerpool.(*WorkerPool).dispatch(")):
			p.dispatchers++
		case bytes.Contains(stack, []byte("workerpool.(*WorkerPool).stop(")):
			p.closers++
		default:
			p.others++
		}
	}
	return p
}

// DumpStacks returns the stacks of all goroutines, the caller's first.
func DumpStacks() []byte {
	var dump bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // a Buffer does not fail
	return dump.Bytes()
}
