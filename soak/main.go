// Soak looks for tasks that ctxpool loses, runs twice, runs under the wrong context,
// out of order or beyond a limit, for waits that fail or hang, and for goroutines
// and memory that it leaks.
//
//	go run -C soak .                            # about three minutes
//	go run -C soak -race . -scale 0.02          # every stage, briefly
//	go run -C soak . -run nested -libraries ants
//
// It has five stages, each divided evenly among the libraries:
//
//   - tasks: one long-lived pool runs tasks submitted by every method and in every
//     kind of partition, with injected errors, panics, Goexit, cancellations, failing
//     initializations and restores, queue timeouts, resizes, pauses, and changes of
//     limits and weights. Every task is audited, and the heap must not grow although
//     the partition keys keep changing.
//   - races: small pools are shut down, gracefully or by force, while such
//     tasks are being submitted.
//   - nested: small pools run random trees of tasks that submit to their own pool
//     or to a second one and wait, by every method, with the same faults. Some tasks
//     submit more than the 1,024 tasks that a full pool accepts from them without
//     blocking. No more tasks may be active than Max and the limits allow, and no
//     wait may hang. A wait may return ErrDeadlock only in a program that is built
//     to be able to deadlock.
//   - borrowed: rounds of the last two kinds run on a library's pool while the
//     application submits to it, resizes it, pauses it and stops it.
//   - cost: an empty task is timed, and again at ten times the threads, queue
//     and submitters. The ratio of the medians is reported, and is never a failure.
//
// "Abandoned" in the output counts the workerpool pools in which a worker was ended by
// Goexit. Each leaks two goroutines, and no other leak is allowed.
//
// The exit status is 1 after a defect, or after a hang, which also dumps the
// goroutines. A seed repeats the choices, but not the interleaving.
//
// Package property has the property tests, which share the packages under internal.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/soak/internal/stage"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	opts := stage.Options{Counts: make(map[string]uint)}
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	counts := make(map[string]*uint)
	for _, s := range stage.All {
		counts[s.Name] = flags.Uint(s.Name, s.DefaultCount, s.Usage)
	}
	flags.Float64Var(&opts.Scale, "scale", 1, "multiplies the size of every stage")
	flags.StringVar(&opts.Pattern, "run", "", "run only the stages that match this regular expression")
	libraries := flags.String("libraries", strings.Join(adapter.Names(), ","), "libraries to run on")
	flags.Uint64Var(&opts.Seed, "seed", 1, "seed of the random choices")
	flags.DurationVar(&opts.Timeout, "timeout", 30*time.Second, "how long to wait for progress, or for goroutines to exit")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("expected only flags, got %q", flags.Args())
	}
	for name, count := range counts {
		opts.Counts[name] = *count
	}
	opts.Libraries = strings.Split(*libraries, ",")
	return stage.Run(opts, out)
}
