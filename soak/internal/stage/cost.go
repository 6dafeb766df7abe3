package stage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/watchdog"
)

// The smaller of the two pools whose costs are compared.
const (
	costThreads    = 4
	costQueue      = 256
	costSubmitters = 2
	costSamples    = 7
)

// runCost compares an empty task's cost on a pool with that on one with ten times the threads,
// queue and submitters. Samples alternate, so that both sizes get the same noise. No ratio is
// a defect: it depends on the machine.
func runCost(monitor *watchdog.Watchdog, library string, tasks int, _ *rand.Rand, _ *fixture.Tracker) (string, error) {
	var results []string
	for _, method := range []fixture.SubmitMethod{fixture.PoolGo, fixture.ExecGo} {
		var samples [2][]float64
		for i := range 2 * costSamples {
			n := max(tasks/(4*costSamples), 1)
			ns, err := measureTaskCost(library, method, []int{1, 10}[i%2], n)
			if err != nil {
				return "", err
			}
			samples[i%2] = append(samples[i%2], ns)
			monitor.Progress.Add(int64(n))
		}
		small, large := computeMedian(samples[0]), computeMedian(samples[1])
		results = append(results, fmt.Sprintf("%v %.0f ns, at ten times %.0f ns, ratio %.2f", method, small, large, large/small))
	}
	return strings.Join(results, "; "), nil
}

// measureTaskCost returns the nanoseconds that a task takes, with every thread started.
func measureTaskCost(library string, method fixture.SubmitMethod, scale, tasks int) (float64, error) {
	ctx := context.Background()
	threads, n := costThreads*scale, costSubmitters*scale
	pool, err := factory.New(ctx).Open(ctx, fmt.Sprintf("%s?min=%d&max=%[2]d&queue=%d", library, threads, costQueue*scale))
	if err != nil {
		return 0, err
	}
	submit := pool.Go
	if method == fixture.ExecGo {
		submit = contextexec.New(pool).Go
	}
	errs, tasksPerSubmitter := make([]error, n), max(tasks/n, 1)
	var wg sync.WaitGroup
	start := time.Now()
	for i := range n {
		wg.Go(func() {
			for range tasksPerSubmitter {
				if err := submit(ctx, func(context.Context) error { return nil }); err != nil {
					errs[i] = err
					return
				}
			}
		})
	}
	wg.Wait()
	err = pool.Wait(ctx)
	elapsed := time.Since(start)
	return float64(elapsed) / float64(n*tasksPerSubmitter), errors.Join(append(errs, err, pool.Shutdown(ctx))...)
}

func computeMedian(samples []float64) float64 {
	slices.Sort(samples)
	return samples[len(samples)/2]
}
