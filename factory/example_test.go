package factory_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type userKey struct{}

func newUserContext(user string) context.Context {
	return context.WithValue(context.Background(), userKey{}, user)
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := newUserContext("billing")
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "goroutine?max=8&queue=256")
	exitOnError(err)

	exitOnError(pool.Go(newUserContext("a request"), func(ctx context.Context) error {
		fmt.Println("running as", ctx.Value(userKey{}))
		return nil
	}))
	exitOnError(threads.Shutdown(ctx))
	// Output: running as billing
}

func ExampleLocal() {
	ctx := context.Background()
	buffer := factory.NewLocal(
		func(context.Context) (*strings.Builder, error) { return new(strings.Builder), nil },
		func(b *strings.Builder) error { _, err := fmt.Println("closing with", b); return err },
	)
	threads := factory.New(ctx, factory.WithPropagators(buffer))
	pool, err := threads.Open(ctx, "?min=1&max=1")
	exitOnError(err)

	for _, letter := range []string{"a", "b", "c"} {
		exitOnError(pool.Go(ctx, func(ctx context.Context) error {
			b, _ := buffer.Get(ctx) // this thread's own, so it needs no lock
			_, err := b.WriteString(letter)
			return err
		}))
	}
	exitOnError(threads.Shutdown(ctx))
	// Output: closing with abc
}

func ExamplePropagatorFunc() {
	login := factory.PropagatorFunc(func(from context.Context) factory.Apply {
		user := from.Value(userKey{})
		return func(ctx context.Context) (context.Context, factory.Restore, error) {
			fmt.Println("log in as", user)
			return ctx, func(outcome error) error {
				fmt.Println("log out after:", outcome)
				return nil
			}, nil
		}
	})
	threads := factory.New(newUserContext("billing"), factory.WithPropagators(login))

	err := threads.Run(func(context.Context) error { return errors.New("card declined") })
	fmt.Println("Run returned:", err)
	// Output:
	// log in as billing
	// log out after: card declined
	// Run returned: card declined
}

func ExampleThreadFactory_Go() {
	threads := factory.New(newUserContext("billing"))
	exitOnError(threads.Go(func(ctx context.Context) error {
		<-ctx.Done()
		fmt.Println("daemon stopping:", context.Cause(ctx))
		return ctx.Err()
	}))
	exitOnError(threads.Shutdown(context.Background()))
	// Output: daemon stopping: ctxpool: pool is closed
}

func ExampleWithListener() {
	ctx := context.Background()
	threads := factory.New(ctx, factory.WithName("mail"), factory.WithListener(func(_ context.Context, e factory.Event) {
		fmt.Println(e.Pool, e.Kind)
	}))
	pool, err := threads.Open(ctx, "")
	exitOnError(err)

	exitOnError(pool.Go(ctx, func(context.Context) error { return nil }))
	exitOnError(threads.Shutdown(ctx))
	// Output:
	// mail accepted
	// mail started
	// mail finished
}

func ExamplePool_Resize() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "?max=1")
	exitOnError(err)

	// These two need a thread each.
	messages := make(chan string)
	exitOnError(pool.Go(ctx, func(context.Context) error { _, err := fmt.Println(<-messages); return err }))
	exitOnError(pool.Go(ctx, func(context.Context) error { messages <- "both ran"; return nil }))
	exitOnError(pool.Resize(2))
	exitOnError(pool.Shutdown(ctx))
	// Output: both ran
}

func ExamplePool_TryGo() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "?max=1&queue=0")
	exitOnError(err)

	release := make(chan struct{})
	task := func(context.Context) error { <-release; return nil }
	fmt.Println(pool.TryGo(ctx, task))
	fmt.Println(pool.TryGo(ctx, task))
	close(release)
	exitOnError(pool.Shutdown(ctx))
	// Output:
	// <nil>
	// ctxpool: pool is full
}

// ErrQueueTimeout also matches ErrFull, so one test covers both errors of an overloaded pool.
func ExampleErrQueueTimeout() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "?max=1")
	exitOnError(err)
	release := make(chan struct{})
	exitOnError(pool.Go(ctx, func(context.Context) error { <-release; return nil })) // it holds the only permit

	exec := contextexec.New(pool, contextexec.WithQueueTimeout(10*time.Millisecond))
	err = exec.Run(ctx, func(context.Context) error { return nil })
	fmt.Println(errors.Is(err, factory.ErrQueueTimeout), errors.Is(err, factory.ErrFull))
	close(release)
	exitOnError(pool.Shutdown(ctx))
	// Output: true true
}
