//go:build !race

// The race detector makes sync.Pool drop items at random, which costs allocations.

package contextexec_test

import (
	"context"
	"testing"

	"github.com/ctxpool/ctxpool/contextexec"
)

func TestAllocationsPerTask(t *testing.T) {
	exec, shutdown := openExecutor("?min=1&max=1")
	defer shutdown()
	ctx := t.Context()
	ran := make(chan struct{}, 1)
	task := func(context.Context) error { ran <- struct{}{}; return nil }
	fn := func(context.Context) (int, error) { return 1, nil }
	g := contextexec.NewGroup(ctx, exec)

	for _, c := range []struct {
		name  string
		limit float64
		run   func()
	}{
		{"Go", 1, func() { exitOnError(exec.Go(ctx, task)); <-ran }},
		{"Group.Go", 1, func() { exitOnError(g.Go(ctx, task)); <-ran }},
		{"Submit and Wait", 2, func() {
			f, err := exec.Submit(ctx, fn)
			exitOnError(err)
			_, err = f.Wait(ctx)
			exitOnError(err)
		}},
	} {
		if n := testing.AllocsPerRun(1000, c.run); n > c.limit {
			t.Errorf("%s allocates %v times a task, expected at most %v", c.name, n, c.limit)
		}
	}
	exitOnError(g.Wait())
}
