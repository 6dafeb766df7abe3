package main

import (
	"flag"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func runCommand(t *testing.T, args ...string) (string, error) {
	opts, err := parseFlags(flag.NewFlagSet("bench", flag.ContinueOnError), args)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	err = runBenchmark(t, opts, &output, io.Discard)
	return output.String(), err
}

func TestFlagsSelectWorkloadsAndAdapters(t *testing.T) {
	output, err := runCommand(t, "-run=latency/p99|Stream", "-adapters=pondv2", "-samples=1", "-time=1us", "-v")
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{"at a time: p99 | ants |", "long/Stream threads=3", "  ctxpool on pondv2", "  rill"} {
		if !strings.Contains(output, expected) {
			t.Errorf("the output lacks %q:\n%s", expected, output)
		}
	}
	for _, unexpected := range []string{"latency/median", "Map", "ctxpool on ants"} {
		if strings.Contains(output, unexpected) {
			t.Errorf("the output contains %q:\n%s", unexpected, output)
		}
	}
}

func TestInvalidFlags(t *testing.T) {
	missingPath := filepath.Join(t.TempDir(), "missing", "cpu.out")
	for argument, expected := range map[string]string{
		"-run=no such workload":      "-run",
		"-run=(":                     "-run",
		"-adapters=missing":          "-adapters",
		"-samples=0":                 "-samples",
		"-time=-1s":                  "-time",
		"-cpuprofile=" + missingPath: missingPath,
		"Stream":                     "Stream",
	} {
		if _, err := runCommand(t, argument); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s returned %v, expected an error that names %s", argument, err, expected)
		}
	}
}
