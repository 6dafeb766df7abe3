package manual

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// A mailer is the code under test in docs/testing.md.
type mailer struct {
	exec      *contextexec.ContextExecutor
	sentCount atomic.Int64
}

func (m *mailer) sendReceipt(ctx context.Context) error {
	return m.exec.Go(ctx, func(context.Context) error {
		time.Sleep(time.Minute)
		m.sentCount.Add(1)
		return nil
	})
}

func openTestPool(t *testing.T) *factory.Pool {
	failTest := factory.WithErrorHandler(func(_ context.Context, err error) { t.Error(err) })
	pool, err := factory.New(t.Context(), failTest).Open(t.Context(), "?max=4")
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, pool.Shutdown(context.Background())) })
	return pool
}

func TestSendReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := openTestPool(t)
		m := &mailer{exec: contextexec.New(pool)}
		requireNoError(t, m.sendReceipt(t.Context())) // it calls exec.Go

		requireNoError(t, pool.Wait(t.Context())) // until every accepted task has finished
		if count := m.sentCount.Load(); count != 1 {
			t.Errorf("sent %d receipts, expected 1", count)
		}
	})
}
