// Package concadapter shows how to adapt another pool library: it runs
// ctxpool's threads on github.com/sourcegraph/conc. Importing it registers the
// library as "conc", and its test is one call to the conformance suite.
package concadapter

import (
	"github.com/sourcegraph/conc/pool"

	"github.com/ctxpool/ctxpool/adapter"
)

func init() { adapter.Register("conc", New) }

// New opens a conc pool of size workers. It is an [adapter.Opener].
func New(size int) (adapter.Pool, error) {
	if err := adapter.CheckSize(size); err != nil {
		return nil, err
	}
	p := pool.New().WithMaxGoroutines(size)
	submit := func(fn func()) error {
		p.Go(fn) // blocks while every worker is busy
		return nil
	}
	// Go panics during or after Wait. Own prevents that overlap.
	return adapter.Own(submit, p.Wait), nil
}
