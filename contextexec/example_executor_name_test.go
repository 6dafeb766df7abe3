package contextexec_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func ExampleExecutorName() {
	ctx := context.Background()
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	exports := contextexec.New(pool, contextexec.WithName("exports"))

	err = exports.Run(ctx, func(ctx context.Context) error {
		fmt.Printf("in the task: %q\n", contextexec.ExecutorName(ctx))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("in the caller: %q\n", contextexec.ExecutorName(ctx))

	if err := threads.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// in the task: "exports"
	// in the caller: ""
}
