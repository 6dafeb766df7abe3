package main

import (
	"io"
	"strings"
	"testing"
)

func TestOutputOnEveryLibrary(t *testing.T) {
	const expected = "pool.Go runs as billing-service\nexec.Go runs as customer-42\n"
	for _, spec := range []string{"", "goroutine", "ants", "pond", "pondv2", "workerpool"} {
		t.Run(spec, func(t *testing.T) {
			var out strings.Builder
			if err := run(&out, spec); err != nil || out.String() != expected {
				t.Errorf("got %q, %v; expected %q", out.String(), err, expected)
			}
		})
	}
}

func TestUnknownLibraryError(t *testing.T) {
	if err := run(io.Discard, "unknown"); err == nil || !strings.Contains(err.Error(), `"unknown"`) {
		t.Errorf("got %v, expected an error that names the library", err)
	}
}
