// Package stage holds the soak's stages, and runs them.
package stage

import (
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/tasktree"
	"github.com/ctxpool/ctxpool/soak/internal/watchdog"
)

// A Stage is one kind of test.
type Stage struct {
	Name         string
	DefaultCount uint   // of tasks or rounds, over all libraries
	Usage        string // what DefaultCount counts
	run          stageFunc
}

// A stageFunc runs n tasks or rounds on library, and returns a summary.
type stageFunc func(monitor *watchdog.Watchdog, library string, n int, rng *rand.Rand, tracker *fixture.Tracker) (string, error)

// All lists the stages in the order in which they run.
var All = []Stage{
	{"tasks", 40_000_000, "tasks to submit with injected faults", runLoad},
	{"races", 100_000, "races of submit against shutdown", newRoundsStage(false, RunShutdownRace)},
	{"nested", 80_000, "programs of nested work", newRoundsStage(false, tasktree.RunRandomProgram)},
	{"borrowed", 20_000, "rounds on borrowed pools", newRoundsStage(true, RunShutdownRace, tasktree.RunRandomProgram)},
	{"cost", 28_000_000, "empty tasks to time", runCost},
}

// Options are the values of the command's flags.
type Options struct {
	Counts    map[string]uint // by stage name
	Scale     float64         // multiplies every count
	Pattern   string          // a regular expression that selects stages by name
	Libraries []string
	Seed      uint64
	Timeout   time.Duration // for progress, and for goroutines to exit
}

// Run runs the selected stages, each divided evenly among the libraries, and
// returns the first defect.
func Run(opts Options, out io.Writer) error {
	if opts.Timeout <= 0 || !(opts.Scale > 0 && opts.Scale < 1e6) {
		return fmt.Errorf("expected a positive -timeout and a -scale between 0 and a million, got %v and %v", opts.Timeout, opts.Scale)
	}
	pattern, err := regexp.Compile(opts.Pattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	for _, library := range opts.Libraries {
		if _, err := adapter.Lookup(library); err != nil {
			return err
		}
	}

	monitor := &watchdog.Watchdog{Output: out, Timeout: opts.Timeout}
	monitor.Printf("%s %s/%s, GOMAXPROCS %d, seed %d", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), opts.Seed)
	start, ran := time.Now(), false
	for i, stage := range All {
		libraries := slices.DeleteFunc(slices.Clone(opts.Libraries), func(name string) bool {
			return stage.Name == "borrowed" && !slices.Contains(fixture.BorrowableLibraries(), name)
		})
		for j, library := range libraries {
			n := (int(float64(opts.Counts[stage.Name])*opts.Scale) + j) / len(libraries)
			if n == 0 || !pattern.MatchString(stage.Name) {
				continue
			}
			ran = true
			rng := rand.New(rand.NewPCG(opts.Seed, uint64(i<<8|slices.Index(adapter.Names(), library))))
			title := fmt.Sprintf("%-8s %-10s", stage.Name, library)
			tracker := new(fixture.Tracker)
			runStage := func() (string, error) {
				tracker.RecordBaseline()
				return stage.run(monitor, library, n, rng, tracker)
			}
			if err := monitor.Watch(title, n, tracker.DescribeLatest, runStage); err != nil {
				return fmt.Errorf("%s on %s: %w", stage.Name, library, err)
			}
		}
	}
	if !ran {
		return fmt.Errorf("nothing to run with -run=%q, -libraries=%q and these counts: %v", opts.Pattern, opts.Libraries, opts.Counts)
	}
	monitor.Printf("ok in %.0f s", time.Since(start).Seconds())
	return nil
}
