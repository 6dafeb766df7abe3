package stage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/leak"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
	"github.com/ctxpool/ctxpool/soak/internal/random"
	"github.com/ctxpool/ctxpool/soak/internal/watchdog"
)

const (
	submitterCount = 4
	batchSize      = 16384 // submissions between audits
)

// runLoad runs tasks through one long-lived pool, and checks that its heap does not grow.
func runLoad(monitor *watchdog.Watchdog, library string, tasks int, rng *rand.Rand, tracker *fixture.Tracker) (string, error) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // the live heap is small
	config := fixture.Config{Library: library, Stateful: true, QueueTimeout: 200 * time.Microsecond, PoolConfig: factory.Config{Min: 1, Max: 2, Queue: 512, KeepAlive: time.Millisecond}}
	fx, err := fixture.New(config, config, tracker)
	if err != nil {
		return "", err
	}
	var heaps []int64
	for done := 0; done < tasks && fx.Err() == nil; {
		// The first Goexit moves threads off the library's workers permanently.
		load := workload{
			awaitedPeriod: 16, partitionPeriod: random.Choose[uint32](rng, 1<<31, 1<<31, 256, 1),
			faultPeriod: 2048, cancelPeriod: 128, initFailurePeriod: 1 << 17, allowGoexit: done >= tasks/2,
		}
		n := min(batchSize, tasks-done)
		runBatch(fx, load, rng, make([]*fixture.Submission, n))
		done += n
		if done*10/tasks >= len(heaps) {
			heaps = append(heaps, leak.MeasureLiveHeap())
		}
		monitor.Progress.Add(int64(n))
	}
	first, last := heaps[0], heaps[len(heaps)-1]
	fx.Close()
	fx.Audit(nil)
	err = errors.Join(fx.Err(), tracker.CheckHeap(first, last), tracker.CheckGoroutines(monitor.Timeout))
	stats := fx.Pool.Stats()
	return fmt.Sprintf("%d succeeded, %d failed, %d aborted, %d rejected; %d threads, %d failed initializations; heap %d to %d KiB; %d abandoned",
		stats.Succeeded, stats.Failed, stats.Aborted, stats.Rejected, fx.InitCount.Load(), fx.FailedInitCount.Load(),
		first>>10, last>>10, tracker.AbandonedPools.Load()), err
}

// runBatch fills submissions while it resizes and pauses the pool and changes limits and
// weights, and audits them.
func runBatch(fx *fixture.Fixture, load workload, rng *rand.Rand, submissions []*fixture.Submission) {
	fx.ReplaceKeys()
	fx.ActiveLimit.Store(int64(fx.Pool.Stats().Max))
	serialCount := len(submissions) / 128
	fx.RunWithFaults(nil, func() { submitSerially(fx, load.choosePartition(rng), submissions[:serialCount]) })
	fx.WaitUntilIdle()
	faults := append(fixture.NewRandomFaults(rng, fx.Config, len(submissions)),
		fixture.InjectedFault{Action: fixture.ActionResize, N: 1 + rng.IntN(16)})
	faults = append(faults, fixture.NewRandomChanges(rng, len(submissions), 64, func() partition.ID { return partition.NewRandomID(rng) })...)
	fx.RunWithFaults(faults, func() {
		var wg sync.WaitGroup
		load.startSubmitters(&wg, fx, rng, submitterCount, submissions[serialCount:])
		wg.Wait()
		for _, sub := range submissions {
			if sub.Await != nil {
				_ = sub.Await() // a timer may have yet to submit
			}
		}
	})
	fx.WaitUntilIdle()
	fx.Audit(submissions)
}

// submitSerially submits each task as the previous one starts, when its thread is about to
// become idle. It makes no other call on the pool, since that would mask a lost wake-up, which
// must hang here.
func submitSerially(fx *fixture.Fixture, id partition.ID, submissions []*fixture.Submission) {
	parentCtx := fixture.NewLabelledContext("serial")
	for i := range submissions {
		sub := fixture.NewSubmission(parentCtx, fx, fixture.SubmissionSpec{Method: fixture.ExecGo, Partition: id})
		submissions[i] = sub
		sub.Submit()
		for sub.Rejection == nil && sub.RunCount.Load() == 0 && sub.ReportCount.Load() == 0 {
			runtime.Gosched()
		}
	}
}
