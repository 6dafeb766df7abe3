// Package pond runs ctxpool's threads on github.com/alitto/pond, version 1.
// Importing it registers the library as "pond".
package pond

import (
	"context"
	"errors"
	"math"

	"github.com/alitto/pond"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/adapters/internal/submission"
)

func init() { adapter.Register("pond", New) }

// New opens a pond pool of size workers. It is an [adapter.Opener].
func New(size int) (adapter.Pool, error) {
	if err := adapter.CheckSize(size); err != nil {
		return nil, err
	}
	// pond's Stop hangs after a Goexit, so a context stops the workers. pond also
	// continues counting a worker that Goexit ended, so Limit enforces size. Its purge
	// of idle workers races with submissions, so the idle timeout is off.
	ctx, stop := context.WithCancel(context.Background())
	p := pond.New(math.MaxInt32, 0, pond.Context(ctx), pond.IdleTimeout(math.MaxInt64))
	trySubmit := func(fn func()) error {
		if !p.TrySubmit(fn) {
			return adapter.ErrFull
		}
		return nil
	}
	return adapter.Own(adapter.Limit(size, submission.RetryWhileFull(trySubmit)), stop), nil
}

// Borrow shares p with its other users, and never closes it. Shut ctxpool's pool
// down before you stop p, because pond's stop races with any submission.
func Borrow(p *pond.WorkerPool) adapter.Opener {
	if p == nil {
		return adapter.Refuse(errors.New("ctxpool: nil pond pool"))
	}
	return adapter.BorrowLinked(func() adapter.Link { return newLink(p) })
}
