package contextexec_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestExecutorNameInEvents(t *testing.T) {
	var mutex sync.Mutex
	var events []string
	listener := factory.WithListener(func(_ context.Context, event factory.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		events = append(events, event.Kind.String()+":"+event.Executor)
	})
	runOnPool(t, "?max=1&queue=0", func(t *testing.T, pool *factory.Pool) {
		assertEvents := func(name string, submit func(context.Context, factory.Task) error) {
			t.Helper()
			assertNoError(t, submit(t.Context(), newSleepingTask(time.Second)))
			synctest.Wait()
			assertErrorIs(t, submit(t.Context(), pooltest.SucceedingTask), factory.ErrFull)
			synctest.Sleep(2 * time.Second)
			mutex.Lock()
			defer mutex.Unlock()
			assertEqual(t, "events", strings.Join(events, " "), fmt.Sprintf("accepted:%s started:%[1]s rejected:%[1]s finished:%[1]s", name))
			events = nil
		}
		named := contextexec.New(pool, contextexec.WithName("exports"))
		assertEvents("exports", named.With(contextexec.WithLimit(1)).TryGo)
		assertEvents("audit", named.With(contextexec.WithName("audit")).TryGo)
		assertEvents("exports", named.TryGo)
		assertEvents("", contextexec.New(pool).TryGo)
		assertEvents("", pool.TryGo)
	}, listener)
}

func TestExecutorNameInHungError(t *testing.T) {
	for name, await := range awaitMethods {
		var reports errorLog
		runSubtestOnPool(t, name, "?max=1", func(t *testing.T, pool *factory.Pool) {
			assertNoError(t, await(t.Context(), contextexec.New(pool, contextexec.WithName("exports")), newSleepingTask(2*time.Second)))
			hung, ok := errors.AsType[*factory.HungError](reports.takeOnlyError(t))
			if !ok {
				t.Fatal("the report is not a *HungError")
			}
			assertEqual(t, "HungError.Executor", hung.Executor, "exports")
		}, factory.WithHungThreshold(time.Second), factory.WithErrorHandler(reports.handleError))
	}
}

func TestExecutorNameInLogOfForcedShutdown(t *testing.T) {
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(writer) // SetDefault redirected package log
		log.SetFlags(flags)
	})
	var output bytes.Buffer
	slog.SetDefault(slog.New(slog.NewTextHandler(&output, nil)))

	synctest.Test(t, func(t *testing.T) {
		pool, err := factory.New(t.Context()).Open(t.Context(), "?max=1")
		if err != nil {
			t.Fatal(err)
		}
		assertNoError(t, pool.Go(t.Context(), blockUntilCancelled))
		submitCopies(t.Context(), t, contextexec.New(pool, contextexec.WithName("exports")), 3, pooltest.SucceedingTask)
		submitCopies(t.Context(), t, contextexec.New(pool, contextexec.WithName("audit")), 2, pooltest.SucceedingTask)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assertErrorIs(t, pool.Shutdown(ctx), context.DeadlineExceeded)
		assertNoError(t, pool.Shutdown(t.Context()))
	})
	assertEqual(t, "log lines for exports", strings.Count(output.String(), " executor=exports"), 3)
	assertEqual(t, "log lines for audit", strings.Count(output.String(), " executor=audit"), 2)
}
