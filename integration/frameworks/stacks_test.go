package frameworks

import (
	"context"
	"errors"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func TestReportedStacksWithoutLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan error, 2)
		threads := factory.New(t.Context(), factory.WithHungThreshold(time.Second),
			factory.WithErrorHandler(func(_ context.Context, err error) { reports <- err }))
		pool, err := threads.Open(t.Context(), "?max=1")
		if err != nil {
			t.Fatal(err)
		}
		release := make(chan struct{})
		ctx := pprof.WithLabels(t.Context(), pprof.Labels("user", "alice@example.com"))
		checkNoError(t, contextexec.New(pool).Go(ctx, func(context.Context) error {
			<-release
			panic("failure")
		}))
		hung, isHung := errors.AsType[*factory.HungError](<-reports)
		close(release)
		panicked, isPanic := errors.AsType[*factory.PanicError](<-reports)
		checkNoError(t, threads.Shutdown(t.Context()))
		if !isHung || !isPanic {
			t.Fatal("expected a HungError and then a PanicError")
		}
		if !strings.Contains(hung.Error(), "(chan receive (durable)) at ") {
			t.Errorf("the message has no clean state: %v", hung)
		}
		for _, stack := range []string{string(hung.Stack), string(panicked.Stack)} {
			if strings.Contains(stack, "alice") || !strings.Contains(stack, "TestReportedStacksWithoutLabels") {
				t.Errorf("expected the task's stack without labels, got:\n%s", stack)
			}
		}
	})
}
