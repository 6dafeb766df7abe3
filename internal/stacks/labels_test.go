package stacks

import (
	"bytes"
	"context"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
)

var secretLabels = pprof.Labels("user", "secret] {\n\n}:", "tenant", "secret")

func TestCaptureCurrentWithLabels(t *testing.T) {
	pprof.Do(t.Context(), secretLabels, func(context.Context) {
		if !bytes.Contains(debug.Stack(), []byte("secret")) {
			t.Skip("GODEBUG disables labels in tracebacks")
		}
		stack := string(CaptureCurrent())
		if strings.Contains(stack, "secret") || !strings.Contains(stack, " [running]:\n") || !strings.Contains(stack, t.Name()) {
			t.Errorf("expected a stack without labels, got:\n%s", stack)
		}
	})
}

func TestDumpWithLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, tag := make(chan int), new(Tag)
		defer close(release)
		go pprof.Do(t.Context(), secretLabels, func(context.Context) { Mark(tag, func() { blockInFirst(release) }) })
		synctest.Wait()
		stack := Dump([]*Tag{tag})[tag]
		if bytes.Contains(stack, []byte("secret")) || !bytes.Contains(stack, []byte("stacks.blockInFirst")) {
			t.Errorf("expected a stack without labels, got:\n%s", stack)
		}
	})
}
