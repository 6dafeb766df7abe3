package property

import (
	"cmp"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/bubble"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/model"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
	"github.com/ctxpool/ctxpool/soak/internal/random"
	"github.com/ctxpool/ctxpool/soak/internal/stage"
	"github.com/ctxpool/ctxpool/soak/internal/tasktree"
	"github.com/ctxpool/ctxpool/soak/internal/watchdog"
)

const timeout = 30 * time.Second

// TestMain makes the properties repeatable, unless flags say otherwise.
func TestMain(m *testing.M) {
	if err := cmp.Or(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// checkOnLibraries checks a property on each of the libraries, and then checks for leaks.
func checkOnLibraries(t *testing.T, libraries []string, property func(t *testing.T, rt *rapid.T, library string, c *fixture.Tracker) error) {
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) {
			c := new(fixture.Tracker)
			c.RecordBaseline()
			rapid.Check(t, func(rt *rapid.T) {
				if err := property(t, rt, library, c); err != nil {
					rt.Fatal(err)
				}
			})
			if err := c.CheckGoroutines(timeout); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestPoolAgainstModel(t *testing.T) {
	checkOnLibraries(t, adapter.Names(), func(t *testing.T, rt *rapid.T, library string, c *fixture.Tracker) error {
		cfg := factory.Config{Max: rapid.IntRange(1, 4).Draw(rt, "max"), KeepAlive: model.KeepAlive}
		cfg.Min = rapid.IntRange(0, cfg.Max).Draw(rt, "min")
		cfg.Queue = rapid.SampledFrom([]int{factory.NoQueue, 1, 3, 40}).Draw(rt, "queue")
		s := fixture.Config{Library: library, PoolConfig: cfg, QueueTimeout: model.QueueTimeout, Listen: rapid.Bool().Draw(rt, "listen"), Stateful: rapid.Bool().Draw(rt, "stateful"), FakeClock: true}
		// A script uses only a few partitions, so that its tasks contend in them.
		partitions := rapid.SliceOfN(newGenerator(partition.NewRandomID), 1, 5).Draw(rt, "partitions")
		if rapid.Bool().Draw(rt, "two tenants") {
			partitions = []partition.ID{partitions[0], partitions[0].NextTenant()}
		}
		script := slices.Concat(
			rapid.SliceOfN(newStepGenerator(openActions, partitions), 30, 60).Draw(rt, "steps"),
			rapid.SliceOfN(newStepGenerator(closingActions, partitions), 0, 20).Draw(rt, "last steps"))
		return bubble.Run(t, c, func() error { return model.RunScript(s, script, c) })
	})
}

// On the fake clock, tasks that take time overlap exactly, and a hang shows at once.
func TestTaskTreesOnFakeClock(t *testing.T) {
	checkOnLibraries(t, adapter.Names(), func(t *testing.T, rt *rapid.T, library string, c *fixture.Tracker) error {
		f := newGenerator(func(source random.Source) *tasktree.Program {
			return tasktree.NewRandomProgram(source, fixture.Config{Library: library, FakeClock: true})
		}).Draw(rt, "program")
		return bubble.Run(t, c, func() error { _, err := f.Run(c); return err })
	})
}

func TestSubmitDuringShutdown(t *testing.T) {
	checkRounds(t, adapter.Names(), false, stage.RunShutdownRace)
}
func TestTaskTreesOnRealClock(t *testing.T) {
	checkRounds(t, adapter.Names(), false, tasktree.RunRandomProgram)
}

func TestBorrowedPoolWithLibraryFaults(t *testing.T) {
	checkRounds(t, fixture.BorrowableLibraries(), true, stage.RunShutdownRace, tasktree.RunRandomProgram)
}

// checkRounds runs the soak's rounds, on the real clock.
func checkRounds(t *testing.T, libraries []string, borrowed bool, kinds ...stage.Round) {
	checkOnLibraries(t, libraries, func(_ *testing.T, rt *rapid.T, library string, c *fixture.Tracker) error {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0))
		return (&watchdog.Watchdog{Output: io.Discard, Timeout: timeout}).Watch("round", 1, c.DescribeLatest, func() (string, error) {
			_, err := random.Choose(rng, kinds...)(fixture.Config{Library: library, Borrowed: borrowed}, rng, c)
			return "", err
		})
	})
}
