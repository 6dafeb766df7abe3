package migrationguide

// The guide's samples.

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

// exitOnPanic is an error handler that ends the process when a task panics.
func exitOnPanic(_ context.Context, err error) {
	fmt.Fprintln(os.Stderr, err)
	if p, ok := errors.AsType[*factory.PanicError](err); ok {
		fmt.Fprintf(os.Stderr, "%s", p.Stack)
		os.Exit(2)
	}
}

// A submitter runs a third party's functions under the values of ctx.
type submitter struct {
	ctx  context.Context
	exec *contextexec.ContextExecutor
}

func (s submitter) Submit(f func()) error {
	return s.exec.Go(context.WithoutCancel(s.ctx), func(context.Context) error {
		f()
		return nil
	})
}
