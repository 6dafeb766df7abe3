//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the test binary act as the server's.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SERVER") != "" {
		main()
		return
	}
	m.Run()
}

func TestSIGTERMDuringRequest(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), self, "-addr", "127.0.0.1:0")
	server.Env = append(os.Environ(), "RUN_AS_SERVER=1", "POOL=ants")
	stderr, err := server.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(stderr)
	waitForLogLine := func(text string) (suffix string) {
		for lines.Scan() {
			t.Log(lines.Text())
			if _, suffix, ok := strings.Cut(lines.Text(), text); ok {
				return suffix
			}
		}
		t.Fatalf("the server exited before it logged %q", text)
		return ""
	}

	base := waitForLogLine("serving ants on ")
	var got benchmarkResult
	responseErr := make(chan error, 1)
	go func() {
		response, err := http.Get(base + "/bench/global?tasks=50000")
		if err == nil {
			err = json.NewDecoder(response.Body).Decode(&got)
			_ = response.Body.Close()
		}
		responseErr <- err
	}()
	waitForLogLine("timing")
	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	waitForLogLine("draining")

	if err := <-responseErr; err != nil || got.Tasks != 50000 {
		t.Errorf("the request in progress got %+v, %v; expected 50000 tasks", got, err)
	}
	if err := server.Wait(); err != nil {
		t.Errorf("the server ended with %v, expected status 0", err)
	}
}
