// Package sharedants migrates a service from ants to ctxpool one call at a time.
// The old calls and the new share one ants pool, and so one limit.
package sharedants

import (
	"context"
	"log"

	"github.com/panjf2000/ants/v2"

	antsadapter "github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// A Mailer sends mail in the background.
type Mailer struct {
	send    func(ctx context.Context, to string) error
	workers *ants.Pool
	pool    *factory.Pool
	exec    *contextexec.ContextExecutor
}

// NewMailer calls send on workers, which the caller must release.
func NewMailer(ctx context.Context, workers *ants.Pool, send func(ctx context.Context, to string) error) (*Mailer, error) {
	// Max defaults to the capacity of workers.
	pool, err := factory.New(ctx).NewPool(ctx, antsadapter.Borrow(workers), factory.Config{})
	if err != nil {
		return nil, err
	}
	return &Mailer{send, workers, pool, contextexec.New(pool)}, nil
}

// SendNewsletter is not migrated yet. It has no context, and logs its own errors.
func (m *Mailer) SendNewsletter(to string) error {
	return m.workers.Submit(func() {
		if err := m.send(context.Background(), to); err != nil {
			log.Print(err)
		}
	})
}

// SendReceipt is migrated. It runs under the request's values, its error goes to
// the factory's handler, and Close waits for it.
func (m *Mailer) SendReceipt(ctx context.Context, to string) error {
	return m.exec.Go(ctx, func(ctx context.Context) error { return m.send(ctx, to) })
}

// Close sends the accepted receipts. Call it before releasing the ants pool.
func (m *Mailer) Close(ctx context.Context) error { return m.pool.Shutdown(ctx) }
