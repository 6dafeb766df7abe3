//go:build unix

package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// TestMain runs the test binary as the program.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_WEBHOOKS") != "" {
		main()
		return
	}
	m.Run()
}

func TestDrainOnSIGTERM(t *testing.T) {
	respond, release := newLatch(t)
	r := newReceiver(t, respond)
	self, err := os.Executable()
	requireNoError(t, err)
	program := exec.CommandContext(t.Context(), self, "-addr", "127.0.0.1:0", "-pool", "?max=2", "-endpoint", "acme/orders="+r.URL)
	program.Env = append(os.Environ(), "RUN_AS_WEBHOOKS=1")
	stderr, err := program.StderrPipe()
	requireNoError(t, err)
	requireNoError(t, program.Start())
	logged := bufio.NewReader(stderr)
	readLogLine := func(prefix string) (suffix string) {
		line, err := logged.ReadString('\n')
		_, suffix, found := strings.Cut(strings.TrimSpace(line), prefix)
		if !found {
			t.Fatalf("the program logged %q (%v), expected %q", line, err, prefix)
		}
		return suffix
	}

	s := service{client: http.DefaultClient, url: readLogLine("accepting events on ")}
	sent := s.postNumberedEvents(t, "acme/orders", 30)
	requireNoError(t, program.Process.Signal(syscall.SIGTERM))
	readLogLine("draining")
	release()
	requireNoError(t, program.Wait())
	if got := r.getBodies(""); !slices.Equal(got, sent) {
		t.Errorf("got %v, expected %v", got, sent)
	}
}
