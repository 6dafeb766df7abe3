// Quickstart runs one task as the pool's owner and one as its submitter, on the
// same pool. POOL picks the library:
//
//	POOL=pond go run -C examples ./quickstart
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	_ "github.com/ctxpool/ctxpool/adapters/all" // ants, pond, pondv2 and workerpool
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type userKey struct{}

func main() {
	if err := run(os.Stdout, os.Getenv("POOL")); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, spec string) (err error) {
	app := context.WithValue(context.Background(), userKey{}, "billing-service")
	request := context.WithValue(context.Background(), userKey{}, "customer-42")

	newPrintTask := func(method string) factory.Task {
		return func(ctx context.Context) error {
			_, err := fmt.Fprintln(out, method, "runs as", ctx.Value(userKey{}))
			return err
		}
	}

	threads := factory.New(app)
	defer func() { err = errors.Join(err, threads.Shutdown(context.Background())) }() // runs what was accepted
	pool, err := threads.Open(app, spec)
	if err != nil {
		return err
	}

	// The owner's context, applied once per thread.
	if err := pool.Go(request, newPrintTask("pool.Go")); err != nil {
		return err
	}
	if err := pool.Wait(app); err != nil {
		return err
	}

	// The submitter's context, applied around this one task.
	exec := contextexec.New(pool)
	return exec.Go(request, newPrintTask("exec.Go"))
}
