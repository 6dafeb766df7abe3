package factory_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// sendInvoice simulates a task that is blocked until its pool cancels it.
func sendInvoice(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// forceShutdown shuts a factory down without waiting for its tasks to end by themselves.
func forceShutdown(threads *factory.ThreadFactory) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = threads.Shutdown(ended) // the error says that tasks were cancelled
	exitOnError(threads.Shutdown(context.Background()))
}

func ExampleWithHungThreshold() {
	ctx, reported := newUserContext("billing"), make(chan any)
	threads := factory.New(ctx,
		factory.WithHungThreshold(10*time.Millisecond),
		factory.WithErrorHandler(func(ctx context.Context, _ error) { reported <- ctx.Value(userKey{}) }))
	defer forceShutdown(threads)
	pool, err := threads.Open(ctx, "")
	exitOnError(err)

	exitOnError(pool.Go(ctx, sendInvoice))
	fmt.Println("a task of", <-reported, "hangs")
	fmt.Println("hung tasks:", pool.Stats().Hung)
	// Output:
	// a task of billing hangs
	// hung tasks: 1
}

func ExampleHungError() {
	ctx, reports := context.Background(), make(chan error)
	threads := factory.New(ctx,
		factory.WithHungThreshold(10*time.Millisecond),
		factory.WithErrorHandler(func(_ context.Context, err error) { reports <- err }))
	defer forceShutdown(threads)
	pool, err := threads.Open(ctx, "")
	exitOnError(err)

	exitOnError(pool.Go(ctx, sendInvoice))
	if hung, ok := errors.AsType[*factory.HungError](<-reports); ok {
		fmt.Println(path.Base(hung.Func), "in", path.Base(hung.File)) // hung.Stack shows where it is blocked
	}
	// Output: factory_test.sendInvoice in example_operate_test.go
}

func ExamplePool_Pause() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "")
	exitOnError(err)
	password := "old"

	resume, err := pool.Pause(ctx) // it returns once no task runs
	exitOnError(err)
	exitOnError(pool.Go(ctx, func(context.Context) error { // accepted, but not started
		_, err := fmt.Println("using the", password, "password")
		return err
	}))
	password = "new"
	resume()
	exitOnError(pool.Shutdown(ctx))
	// Output: using the new password
}

func ExamplePool_Close() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "")
	exitOnError(err)

	closed := make(chan struct{})
	task := func(context.Context) error { <-closed; _, err := fmt.Println("accepted work still runs"); return err }
	exitOnError(pool.Go(ctx, task))
	pool.Close() // it does not wait
	fmt.Println(pool.Go(ctx, task))
	close(closed)
	exitOnError(pool.Shutdown(ctx)) // this does
	// Output:
	// ctxpool: pool is closed
	// accepted work still runs
}

func ExamplePool_Closed() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "")
	exitOnError(err)

	fmt.Println("ready:", !pool.Closed())
	pool.Close()
	fmt.Println("ready:", !pool.Closed())
	// Output:
	// ready: true
	// ready: false
}
