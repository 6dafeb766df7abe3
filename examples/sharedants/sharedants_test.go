package sharedants_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/examples/sharedants"
)

type requestKey struct{}

func TestLimitAcrossOldAndNewCalls(t *testing.T) {
	const limit, mailCount = 4, 100
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	workers, err := ants.NewPool(limit)
	requireNoError(err)
	defer workers.Release()

	var running atomic.Int64
	var unsent sync.WaitGroup
	started, proceed := make(chan struct{}, 2*mailCount+1), make(chan struct{})
	mailer, err := sharedants.NewMailer(t.Context(), workers, func(ctx context.Context, to string) error {
		defer unsent.Done()
		defer running.Add(-1)
		if n := running.Add(1); n > limit {
			t.Errorf("%d mails at once, expected at most %d", n, limit)
		}
		if to == "buyer" && ctx.Value(requestKey{}) == nil {
			t.Error("a receipt ran without its request's values")
		}
		started <- struct{}{}
		<-proceed
		return nil
	})
	requireNoError(err)

	// The old code takes half of the workers, and the receipts get the others.
	unsent.Add(2 * mailCount)
	for range limit / 2 {
		requireNoError(mailer.SendNewsletter("reader"))
	}
	request := context.WithValue(t.Context(), requestKey{}, true)
	for range mailCount {
		requireNoError(mailer.SendReceipt(request, "buyer"))
	}
	for range limit {
		<-started
	}
	close(proceed)
	for range mailCount - limit/2 {
		requireNoError(mailer.SendNewsletter("reader"))
	}
	requireNoError(mailer.Close(t.Context()))
	unsent.Wait()

	// Close did not close the ants pool.
	unsent.Add(1)
	requireNoError(mailer.SendNewsletter("reader"))
	unsent.Wait()
}
