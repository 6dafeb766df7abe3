package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

func getTenant(ctx context.Context) string {
	tenant, _ := ctx.Value(userKey{}).(string)
	return tenant
}

// newBlockingTask returns a task that runs until finish is called.
func newBlockingTask() (task factory.Task, finish func()) {
	finished := make(chan struct{})
	return func(context.Context) error { <-finished; return nil }, func() { close(finished) }
}

func newPrintingTask(text string) factory.Task {
	return func(context.Context) error { _, err := fmt.Println(text); return err }
}

func ExampleContextExecutor_With() {
	exec, shutdown := openExecutor("?max=8")
	defer shutdown()
	export, finish := newBlockingTask()
	defer finish()

	tenants := exec.With(contextexec.WithLimitPerKey(getTenant, 4)) // four tasks for each tenant,
	exports := tenants.With(contextexec.WithLimit(1))               // of which one may be an export
	exitOnError(exports.Go(newUserContext("tenant-1"), export))
	exitOnError(exports.Go(newUserContext("tenant-1"), export))
	fmt.Println(tenants.Call(newUserContext("tenant-1"), getUser))
	// Output: tenant-1 <nil>
}

func ExampleWithLimit() {
	exec, shutdown := openExecutor("?max=8")
	defer shutdown()
	ctx, total := newUserContext("tenant-1"), 0

	g := contextexec.NewGroup(ctx, exec.With(contextexec.WithLimit(1))) // errgroup's SetLimit
	for n := range 100 {
		_ = g.Go(ctx, func(context.Context) error { total += n; return nil }) // one at a time, so no lock
	}
	exitOnError(g.Wait())
	fmt.Println(total)
	// Output: 4950
}

func ExampleWithLimitPerKey() {
	exec, shutdown := openExecutor("?max=4", contextexec.WithLimitPerKey(getTenant, 2))
	defer shutdown()
	report, finish := newBlockingTask()
	defer finish()

	for range 100 {
		exitOnError(exec.Go(newUserContext("busy"), report)) // two run, and the others wait without a thread
	}
	fmt.Println(exec.Call(newUserContext("other"), getUser))
	// Output: other <nil>
}

func ExampleWithOrderPerKey() {
	exec, shutdown := openExecutor("?max=8", contextexec.WithOrderPerKey(getTenant))
	defer shutdown()

	for _, event := range []string{"created", "paid", "shipped"} {
		exitOnError(exec.Go(newUserContext("tenant-1"), newPrintingTask(event))) // other tenants' events run beside these
	}
	// Output:
	// created
	// paid
	// shipped
}

func ExampleContextExecutor_Stats() {
	exec, shutdown := openExecutor("?max=8", contextexec.WithLimit(1))
	defer shutdown()

	exitOnError(exec.Go(newUserContext("tenant-1"), func(ctx context.Context) error {
		exitOnError(exec.Go(ctx, newPrintingTask("a follow-up"))) // the limit delays it
		fmt.Printf("%+v\n", exec.Stats())
		return nil
	}))
	// Output:
	// {Running:1 Queued:1}
	// a follow-up
}

func ExampleWithWeight() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "?max=4")
	exitOnError(err)
	paid := contextexec.New(pool, contextexec.WithWeight(3))
	free := contextexec.New(pool, contextexec.WithWeight(1))
	task, finish := newBlockingTask()
	started := make(chan struct{}, 20)

	resume, err := pool.Pause(ctx) // so that both have a backlog before any task starts
	exitOnError(err)
	for range 10 {
		for _, tier := range []*contextexec.ContextExecutor{free, paid} {
			exitOnError(tier.Go(ctx, func(ctx context.Context) error { started <- struct{}{}; return task(ctx) }))
		}
	}
	resume()
	for range 4 {
		<-started
	}
	fmt.Println("paid:", paid.Stats().Running, "free:", free.Stats().Running)
	finish()
	exitOnError(pool.Shutdown(ctx))
	// Output: paid: 3 free: 1
}

func ExampleWithQueueLimit() {
	exec, shutdown := openExecutor("?max=8", contextexec.WithLimitPerKey(getTenant, 1), contextexec.WithQueueLimit(1))
	defer shutdown()
	export, finish := newBlockingTask()
	defer finish()

	fmt.Println(exec.TryGo(newUserContext("tenant-1"), export)) // it runs
	fmt.Println(exec.TryGo(newUserContext("tenant-1"), export)) // it is queued
	fmt.Println(exec.TryGo(newUserContext("tenant-1"), export))
	fmt.Println(exec.TryGo(newUserContext("tenant-2"), export)) // each key has its own queue limit
	// Output:
	// <nil>
	// <nil>
	// ctxpool: pool is full
	// <nil>
}

func ExampleWithQueueTimeout() {
	exec, shutdown := openExecutor("?max=1")
	defer shutdown()
	ctx := newUserContext("tenant-1")
	export, finish := newBlockingTask()
	defer finish()
	exitOnError(exec.Go(ctx, export)) // it holds the only permit

	requests := exec.With(contextexec.WithQueueTimeout(10 * time.Millisecond))
	if err := requests.Run(ctx, printUser); errors.Is(err, factory.ErrQueueTimeout) {
		fmt.Println(err)
	}
	// Output: ctxpool: the task did not start within the queue timeout
}

func ExampleContextExecutor_SetLimit() {
	exec, shutdown := openExecutor("?max=8", contextexec.WithLimit(1))
	defer shutdown()
	export, finish := newBlockingTask()
	defer finish()

	for range 5 {
		exitOnError(exec.Go(newUserContext("tenant-1"), export))
	}
	fmt.Printf("%+v\n", exec.Stats())
	exitOnError(exec.SetLimit(3)) // it applies to the queued tasks too
	fmt.Printf("%+v\n", exec.Stats())
	// Output:
	// {Running:1 Queued:4}
	// {Running:3 Queued:2}
}

func ExampleContextExecutor_SetKeyLimit() {
	exec, shutdown := openExecutor("?max=8", contextexec.WithLimitPerKey(getTenant, 1))
	defer shutdown()
	export, finish := newBlockingTask()
	defer finish()

	exitOnError(exec.SetKeyLimit("paid", 3))
	for range 5 {
		exitOnError(exec.Go(newUserContext("paid"), export)) // three run
		exitOnError(exec.Go(newUserContext("free"), export)) // one runs
	}
	fmt.Printf("%+v\n", exec.Stats())
	// Output: {Running:4 Queued:6}
}

func ExampleContextExecutor_SetKeyWeight() {
	ctx := context.Background()
	pool, err := factory.New(ctx).Open(ctx, "?max=4")
	exitOnError(err)
	exec := contextexec.New(pool, contextexec.WithLimitPerKey(getTenant, 0))
	task, finish := newBlockingTask()
	started := make(chan string, 20)

	exitOnError(exec.SetKeyWeight("paid", 3))
	resume, err := pool.Pause(ctx) // so that both have a backlog before any task starts
	exitOnError(err)
	for range 10 {
		for _, tenant := range []string{"free", "paid"} {
			exitOnError(exec.Go(newUserContext(tenant), func(ctx context.Context) error { started <- tenant; return task(ctx) }))
		}
	}
	resume()
	runningCounts := make(map[string]int)
	for range 4 {
		runningCounts[<-started]++
	}
	fmt.Println(runningCounts)
	finish()
	exitOnError(pool.Shutdown(ctx))
	// Output: map[free:1 paid:3]
}
