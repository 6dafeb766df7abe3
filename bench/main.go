// Command bench compares ctxpool with other libraries and prints a Markdown table.
//
//	go run -C bench .                                    # every row
//	go run -C bench . -list                              # the names that -run matches
//	go run -C bench . -run Stream -v                     # one workload, with every contender's cost
//	go run -C bench . -run Stream -cpuprofile cpu.out    # a profile of ctxpool alone
//
// A workload has variants, which differ in parameters such as the numbers of
// threads and submitters. A contender is one implementation of the workload:
// ctxpool on an adapter, or a peer. Each round takes one sample of every
// contender on every variant, in random order, and a contender's cost is the
// median of its samples.
//
// A ratio is the best peer's cost on a variant divided by ctxpool's, so above 1
// ctxpool is better. The table gives the geometric mean and the range of a
// workload's ratios, over its variants and the selected adapters.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	_ "github.com/ctxpool/ctxpool/adapters/all"
)

func main() {
	log.SetFlags(0)
	opts, err := parseFlags(flag.CommandLine, os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	// Virtual time needs a *testing.T, so the benchmark runs as a single test.
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) {
		if err := runBenchmark(t, opts, os.Stdout, os.Stderr); err != nil {
			t.Fatal(err)
		}
	}}}, nil, nil)
}

// options holds the command's flags.
type options struct {
	namePattern    *regexp.Regexp
	adapterNames   []string
	sampleCount    int
	sampleDuration time.Duration // 0 selects each workload's own
	listOnly       bool
	verbose        bool
	profilePath    string
}

func parseFlags(flags *flag.FlagSet, args []string) (options, error) {
	var opts options
	pattern := flags.String("run", "", "run only the workloads whose name matches this regular expression")
	adapters := flags.String("adapters", "ants", "comma-separated adapters to run ctxpool on, from "+strings.Join(adapter.Names(), ","))
	flags.IntVar(&opts.sampleCount, "samples", 11, "number of samples of each contender on each variant")
	flags.DurationVar(&opts.sampleDuration, "time", 0, "duration of one sample (default: each workload's own)")
	flags.BoolVar(&opts.listOnly, "list", false, "print the names of the selected workloads and exit")
	flags.BoolVar(&opts.verbose, "v", false, "also print every contender's cost on every variant")
	flags.StringVar(&opts.profilePath, "cpuprofile", "", "run ctxpool without its peers, and write a CPU profile to this file")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	switch {
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected arguments %q: select workloads with -run", flags.Args())
	case opts.sampleCount < 1:
		return opts, fmt.Errorf("-samples: %d is less than 1", opts.sampleCount)
	case opts.sampleDuration < 0:
		return opts, fmt.Errorf("-time: %v is negative", opts.sampleDuration)
	}
	var err error
	opts.namePattern, err = regexp.Compile(*pattern)
	if err != nil {
		return opts, fmt.Errorf("-run: %w", err)
	}
	opts.adapterNames = strings.Split(*adapters, ",")
	for _, name := range opts.adapterNames {
		if _, err := adapter.Lookup(name); err != nil {
			return opts, fmt.Errorf("-adapters: %w", err)
		}
	}
	return opts, nil
}

func runBenchmark(t *testing.T, opts options, output, progress io.Writer) error {
	workloads := slices.DeleteFunc(listWorkloads(t), func(w workload) bool { return !opts.namePattern.MatchString(w.name) })
	if len(workloads) == 0 {
		return errors.New("-run matches no workload; -list prints their names")
	}
	if opts.listOnly {
		_, err := fmt.Fprintln(output, strings.Join(mapSlice(workloads, func(w workload) string { return w.name }), "\n"))
		return err
	}
	results := mapSlice(workloads, func(w workload) result { return newResult(w, opts.adapterNames) })
	if opts.profilePath != "" {
		return writeProfile(results, opts.profilePath)
	}
	collectSamples(results, opts, progress)
	report := formatEnvironment(opts) + "\n" + formatTable(results)
	if opts.verbose {
		report += "\n" + formatDetails(results)
	}
	_, err := fmt.Fprintln(output, report)
	return err
}

// requireNoError panics if err is not nil, since a timing of failed calls is invalid.
func requireNoError(err error) {
	if err != nil {
		panic(err)
	}
}

func requireValue[T any](value T, err error) T {
	requireNoError(err)
	return value
}

func requireEqual[T comparable](subject string, actual, expected T) {
	if actual != expected {
		panic(fmt.Sprintf("%s is %v, expected %v", subject, actual, expected))
	}
}

func mapSlice[In, Out any](inputs []In, convert func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	for i, input := range inputs {
		outputs[i] = convert(input)
	}
	return outputs
}
