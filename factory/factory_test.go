package factory_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/ctxpool/ctxpool/factory"
)

func TestGoAllocations(t *testing.T) {
	ctx := t.Context()
	pool, err := factory.New(ctx).Open(ctx, "?min=1&max=1")
	exitOnError(err)
	defer func() { exitOnError(pool.Shutdown(ctx)) }()
	ran := make(chan struct{})
	task := func(context.Context) error { ran <- struct{}{}; return nil }
	if n := testing.AllocsPerRun(1000, func() { exitOnError(pool.Go(ctx, task)); <-ran }); n != 0 {
		t.Errorf("Go allocates %v times a task, expected 0", n)
	}
}

func TestDefaultHandlerWithMultilinePanic(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))

	threads := factory.New(t.Context(), factory.WithName("mail"))
	exitOnError(threads.Go(func(context.Context) error { panic("one\nlevel=INFO two") }))
	exitOnError(threads.Shutdown(t.Context()))

	got := logged.String()
	for _, expected := range []string{"level=ERROR", "pool=mail", `one\nlevel=INFO two`, "factory_test.go"} {
		if !strings.Contains(got, expected) {
			t.Errorf("the log lacks %s: %s", expected, got)
		}
	}
	if n := strings.Count(got, "\n"); n != 1 {
		t.Errorf("the log has %d lines, expected 1: %s", n, got)
	}
}
