package adapter_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/factory"
)

// An adapter for a minimal library: workers that read a channel.
func ExampleOwn() {
	open := func(size int) (adapter.Pool, error) {
		if err := adapter.CheckSize(size); err != nil {
			return nil, err
		}
		var workers sync.WaitGroup
		work := make(chan func())
		for range size {
			workers.Go(func() {
				for fn := range work {
					fn()
				}
			})
		}
		submit := func(fn func()) error {
			work <- fn // Own calls stop only when no submit is in progress
			return nil
		}
		stop := func() {
			close(work)
			workers.Wait()
			fmt.Println("workers stopped")
		}
		return adapter.Own(submit, stop), nil
	}

	ctx := context.Background()
	pool, err := factory.New(ctx).NewPool(ctx, open, factory.Config{Max: 2})
	if err != nil {
		log.Fatal(err)
	}
	err = pool.Go(ctx, func(context.Context) error {
		fmt.Println("task ran")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pool.Shutdown(ctx))
	// Output:
	// task ran
	// workers stopped
	// <nil>
}

func ExampleLookup() {
	_, err := adapter.Lookup("ants")
	fmt.Println(err)
	// Output:
	// ctxpool: unknown library "ants" (registered: goroutine); import its adapter, as in import _ "github.com/ctxpool/ctxpool/adapters/ants"
}
