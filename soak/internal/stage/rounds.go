package stage

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/leak"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
	"github.com/ctxpool/ctxpool/soak/internal/random"
	"github.com/ctxpool/ctxpool/soak/internal/watchdog"
)

// A Round opens a small pool on cfg's library, runs tasks on it, closes it and audits it.
type Round func(cfg fixture.Config, rng *rand.Rand, tracker *fixture.Tracker) (factory.Stats, error)

// RunShutdownRace is a Round in which the pool is shut down while submitters are running.
func RunShutdownRace(cfg fixture.Config, rng *rand.Rand, tracker *fixture.Tracker) (factory.Stats, error) {
	cfg = fixture.RandomizeConfig(rng, cfg)
	fx, err := fixture.New(cfg, cfg, tracker)
	if err != nil {
		return factory.Stats{}, err
	}
	submissions := make([]*fixture.Submission, 2+rng.IntN(22))
	faults := fixture.NewRandomFaults(rng, cfg, len(submissions))
	for range 1 + rng.IntN(2) {
		faults = append(faults, fixture.NewRandomFault(rng, len(submissions),
			fixture.ActionShutdown, fixture.ActionShutdown, fixture.ActionShutdown, fixture.ActionForcedShutdown))
	}
	load := workload{
		awaitedPeriod: 2, partitionPeriod: random.Choose[uint32](rng, 1, 2, 64),
		faultPeriod: 8, cancelPeriod: 8, initFailurePeriod: 512, allowGoexit: random.OneIn(rng, 8),
	}
	faults = append(faults, fixture.NewRandomChanges(rng, len(submissions), 3, func() partition.ID { return partition.NewRandomID(rng) })...)
	fx.RunWithFaults(faults, func() {
		var wg sync.WaitGroup
		load.startSubmitters(&wg, fx, rng, 1+rng.IntN(3), submissions)
		wg.Wait()
	})
	fx.Close()
	fx.Audit(submissions)
	if err := fx.Err(); err != nil {
		return factory.Stats{}, fmt.Errorf("%w\ninjected faults: %v", err, faults)
	}
	return fx.Pool.Stats(), nil
}

// newRoundsStage returns a stage that alternates between the kinds of round, and then checks
// for leaks.
func newRoundsStage(borrowed bool, kinds ...Round) stageFunc {
	return func(monitor *watchdog.Watchdog, library string, n int, rng *rand.Rand, tracker *fixture.Tracker) (string, error) {
		before := leak.MeasureLiveHeap()
		var accepted, aborted, rejected uint64
		for i := range n {
			stats, err := kinds[i%len(kinds)](fixture.Config{Library: library, Borrowed: borrowed}, rand.New(rand.NewPCG(rng.Uint64(), 0)), tracker)
			if err != nil {
				return "", fmt.Errorf("round %d: %w", i, err)
			}
			accepted, aborted, rejected = accepted+stats.Accepted, aborted+stats.Aborted, rejected+stats.Rejected
			monitor.Progress.Add(1)
		}
		err := tracker.CheckGoroutines(monitor.Timeout)
		after := leak.MeasureLiveHeap()
		return fmt.Sprintf("%d accepted, of which %d aborted, %d rejected; heap %d to %d KiB; %d abandoned",
			accepted, aborted, rejected, before>>10, after>>10, tracker.AbandonedPools.Load()), errors.Join(err, tracker.CheckHeap(before, after))
	}
}
