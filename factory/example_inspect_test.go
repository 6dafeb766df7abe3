package factory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type inspectedTenantKey struct{}

func renderReceipt(context.Context) error { return nil }

// openPoolWithBacklog returns a paused pool in which two tenants have queued tasks.
func openPoolWithBacklog() (pool *factory.Pool, shutDown func()) {
	ctx := context.Background()
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "?max=4&name=shared")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := pool.Pause(ctx); err != nil {
		log.Fatal(err)
	}
	getTenant := func(ctx context.Context) string { return ctx.Value(inspectedTenantKey{}).(string) }
	billing := contextexec.New(pool, contextexec.WithName("billing"), contextexec.WithLimitPerKey(getTenant, 2))
	for _, tenant := range []string{"acme", "acme", "acme", "globex"} {
		if err := billing.Go(context.WithValue(ctx, inspectedTenantKey{}, tenant), renderReceipt); err != nil {
			log.Fatal(err)
		}
	}
	return pool, func() {
		if err := threads.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
	}
}

func ExamplePool_Inspect() {
	pool, shutDown := openPoolWithBacklog()
	defer shutDown()

	for _, group := range pool.Inspect().Queued.Groups {
		fmt.Printf("%s has %d queued calls of %s\n", group.Executor, group.Count, group.Func)
	}
	// Output: billing has 4 queued calls of github.com/ctxpool/ctxpool/factory_test.renderReceipt
}

func ExampleInspection() {
	pool, shutDown := openPoolWithBacklog()
	defer shutDown()

	inspection := pool.Inspect()
	fmt.Printf("%s: paused=%t queued=%d\n", inspection.Name, inspection.Paused, inspection.Stats.Queued)
	// Output: shared: paused=true queued=4
}

func ExamplePartitionInfo() {
	pool, shutDown := openPoolWithBacklog()
	defer shutDown()

	for _, level := range pool.Inspect().Root.Children {
		for _, key := range level.Children {
			fmt.Printf("%s/%s: limit=%d queued=%d\n", level.Executor, key.Key, key.Limit, key.Queued)
		}
	}
	// Output:
	// billing/acme: limit=2 queued=3
	// billing/globex: limit=2 queued=1
}

func ExampleTaskSummary() {
	pool, shutDown := openPoolWithBacklog()
	defer shutDown()

	queued := pool.Inspect().Queued
	isComplete := !queued.Sampled && queued.OmittedCount == 0
	fmt.Printf("groups=%d complete=%t\n", len(queued.Groups), isComplete)
	// Output: groups=1 complete=true
}

func ExampleTaskGroup() {
	pool, shutDown := openPoolWithBacklog()
	defer shutDown()

	largest := pool.Inspect().Queued.Groups[0]
	fmt.Printf("%d tasks of %s; the oldest has the key %s\n", largest.Count, largest.Executor, largest.OldestKey)
	// Output: 4 tasks of billing; the oldest has the key acme
}
