package main

import (
	"io"
	"testing"

	"github.com/ctxpool/ctxpool/soak/internal/expect"
)

func TestRunAtSmallScale(t *testing.T) {
	if err := run([]string{"-tasks=50000", "-races=250", "-nested=250", "-borrowed=40", "-cost=14000"}, t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestRunWithInvalidArguments(t *testing.T) {
	expect.ErrorContaining(t, run([]string{"-libraries=missing"}, io.Discard), "missing")
	expect.ErrorContaining(t, run([]string{"1000"}, io.Discard), "only flags")
	expect.ErrorContaining(t, run([]string{"-scale=-1"}, io.Discard), "scale")
	expect.ErrorContaining(t, run([]string{"-run=("}, io.Discard), "-run")
	expect.ErrorContaining(t, run([]string{"-run=borrowed", "-libraries=goroutine"}, io.Discard), "nothing to run")
}
