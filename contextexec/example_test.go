package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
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

// openExecutor returns an executor, and a function that shuts its pool down.
func openExecutor(spec string, opts ...contextexec.Option) (*contextexec.ContextExecutor, func()) {
	ctx := newUserContext("system")
	pool, err := factory.New(ctx).Open(ctx, spec)
	exitOnError(err)
	return contextexec.New(pool, opts...), func() { exitOnError(pool.Shutdown(ctx)) }
}

func getUser(ctx context.Context) (string, error) { return fmt.Sprint(ctx.Value(userKey{})), nil }

func printUser(ctx context.Context) error {
	_, err := fmt.Println("running as", ctx.Value(userKey{}))
	return err
}

func Example() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	request, finish := context.WithCancel(newUserContext("tenant-1"))
	finish() // the response has been sent
	err := exec.Go(request, func(ctx context.Context) error {
		fmt.Println(ctx.Value(userKey{}), ctx.Err())
		return nil
	})
	exitOnError(err)
	// Output: tenant-1 <nil>
}

func ExampleWithOnlyValues() {
	type bodyKey struct{}
	exec, shutdown := openExecutor("", contextexec.WithOnlyValues(userKey{}))
	defer shutdown()

	request := context.WithValue(newUserContext("tenant-1"), bodyKey{}, make([]byte, 1<<20))
	exitOnError(exec.Go(request, func(ctx context.Context) error {
		fmt.Println(ctx.Value(userKey{}), ctx.Value(bodyKey{}))
		return nil
	}))
	// Output: tenant-1 <nil>
}

func ExampleWithoutValues() {
	type txKey struct{}
	exec, shutdown := openExecutor("", contextexec.WithoutValues(txKey{}))
	defer shutdown()

	request := context.WithValue(newUserContext("tenant-1"), txKey{}, "a transaction that is about to commit")
	exitOnError(exec.Go(request, func(ctx context.Context) error {
		fmt.Println(ctx.Value(userKey{}), ctx.Value(txKey{}))
		return nil
	}))
	// Output: tenant-1 <nil>
}

func ExampleSubmitted() {
	exec, shutdown := openExecutor("")
	defer shutdown()
	ctx := newUserContext("tenant-1")
	task := func(ctx context.Context) error {
		fmt.Println("came through the queue:", contextexec.Submitted(ctx))
		return nil
	}

	exitOnError(exec.Bind(ctx, task)(ctx))
	exitOnError(exec.Go(ctx, task))
	// Output:
	// came through the queue: false
	// came through the queue: true
}

func ExampleContextExecutor_Call() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	user, err := exec.Call(newUserContext("tenant-1"), getUser) // the task never outlives this call
	fmt.Println(user, err)
	// Output: tenant-1 <nil>
}

func ExampleContextExecutor_Run() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	fmt.Println(exec.Run(newUserContext("tenant-1"), printUser)) // it returns when the task has
	// Output:
	// running as tenant-1
	// <nil>
}

func ExampleContextExecutor_TryCall() {
	exec, shutdown := openExecutor("?max=1&queue=0")
	defer shutdown()
	ctx := newUserContext("tenant-1")
	export, finish := newBlockingTask()
	defer finish()

	fmt.Println(exec.TryCall(ctx, getUser))
	exitOnError(exec.Go(ctx, export)) // the pool is now full
	_, err := exec.TryCall(ctx, getUser)
	fmt.Println(err)
	// Output:
	// tenant-1 <nil>
	// ctxpool: pool is full
}

func ExampleContextExecutor_Submit() {
	exec, shutdown := openExecutor("")
	defer shutdown()
	ctx := newUserContext("tenant-1")

	future, err := exec.Submit(ctx, getUser)
	exitOnError(err)
	user, err := future.Wait(ctx)
	fmt.Println(user, err, future.State())
	// Output: tenant-1 <nil> done
}

func ExampleContextExecutor_Submit_nested() {
	exec, shutdown := openExecutor("?max=1")
	defer shutdown()

	exitOnError(exec.Go(newUserContext("tenant-1"), func(ctx context.Context) error {
		inner, err := exec.Submit(ctx, getUser)
		if err != nil {
			return err
		}
		fmt.Println(inner.Wait(ctx)) // inner inherits the permit of this task, which waits
		return nil
	}))
	// Output: tenant-1 <nil>
}

func ExampleFuture_Cancel() {
	exec, shutdown := openExecutor("")
	defer shutdown()
	ctx := newUserContext("tenant-1")

	future, err := exec.TrySubmit(ctx, func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	exitOnError(err)
	future.Cancel()
	<-future.Done()
	fmt.Println(future.Wait(ctx))
	// Output: 0 context canceled
}

func ExampleWaitAll() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	a, err := exec.Submit(newUserContext("tenant-1"), getUser)
	exitOnError(err)
	b, err := exec.Submit(newUserContext("tenant-2"), getUser)
	exitOnError(err)
	fmt.Println(contextexec.WaitAll(context.Background(), a, b))
	// Output: [tenant-1 tenant-2] <nil>
}

func ExampleWaitAny() {
	exec, shutdown := openExecutor("?max=2")
	defer shutdown()
	ctx, cancel := context.WithCancel(newUserContext("tenant-1"))
	defer cancel() // cancels the task that has not finished

	slow, err := exec.Submit(ctx, func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
	exitOnError(err)
	quick, err := exec.Submit(ctx, getUser)
	exitOnError(err)
	fmt.Println(contextexec.WaitAny(ctx, slow, quick))
	// Output: 1 <nil>
}

func ExampleGroup() {
	exec, shutdown := openExecutor("?max=1")
	defer shutdown()
	ctx := newUserContext("tenant-1")

	g := contextexec.NewGroup(ctx, exec)
	_ = g.Go(ctx, printUser) // Wait reports a refusal too
	_ = g.Go(ctx, func(context.Context) error { return errors.New("out of stock") })
	_ = g.Go(ctx, printUser) // skipped
	fmt.Println(g.Wait())
	// Output:
	// running as tenant-1
	// out of stock
}

func ExampleGroup_Context() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	g := contextexec.NewGroup(newUserContext("tenant-1"), exec)
	ctx := g.Context()
	_ = g.Go(ctx, func(context.Context) error { return errors.New("out of stock") })
	<-ctx.Done() // code outside the group observes its first failure
	fmt.Println(context.Cause(ctx))
	fmt.Println(g.Wait())
	// Output:
	// out of stock
	// out of stock
}

func ExampleContextExecutor_Map() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	fmt.Println(exec.Map(newUserContext("tenant-1"), []string{"a", "b", "c"},
		func(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil }))
	// Output: [A B C] <nil>
}

func ExampleContextExecutor_ForEach() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	err := exec.ForEach(newUserContext("tenant-1"), []string{"ann@example.com", "bob"}, func(_ context.Context, address string) error {
		if !strings.Contains(address, "@") {
			return fmt.Errorf("invalid address %q", address)
		}
		return nil
	})
	fmt.Println(err)
	// Output: invalid address "bob"
}

func ExampleWithContinueOnError() {
	exec, shutdown := openExecutor("")
	defer shutdown()
	ctx := newUserContext("tenant-1")
	parse := func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }

	numbers, err := exec.With(contextexec.WithContinueOnError()).Map(ctx, []string{"1", "two", "3", "four"}, parse)
	fmt.Println(numbers)
	fmt.Println(err)
	// Output:
	// [1 0 3 0]
	// strconv.Atoi: parsing "two": invalid syntax
	// strconv.Atoi: parsing "four": invalid syntax
}

func ExampleWithName() {
	exec, shutdown := openExecutor("", contextexec.WithName("mail"))
	defer shutdown()

	limited := exec.With(contextexec.WithLimit(2)) // it keeps the name
	exitOnError(limited.Run(newUserContext("tenant-1"), func(ctx context.Context) error {
		fmt.Println(contextexec.ExecutorName(ctx)) // newUserContext in events, logs and metrics
		return nil
	}))
	// Output: mail
}

func ExampleContextExecutor_Stream() {
	exec, shutdown := openExecutor("?max=4&queue=4")
	defer shutdown()
	yieldIntegers := func(yield func(int) bool) {
		for n := 1; yield(n); n++ {
		}
	}
	square := func(_ context.Context, n int) (int, error) { return n * n, nil }

	for result, err := range exec.Stream(newUserContext("tenant-1"), yieldIntegers, square) {
		if err != nil || result > 10 {
			break // which stops the source and the tasks
		}
		fmt.Println(result)
	}
	// Output:
	// 1
	// 4
	// 9
}

func ExampleContextExecutor_Bind() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	callback := exec.Bind(newUserContext("tenant-1"), printUser)
	exitOnError(callback(newUserContext("tenant-2")))
	// Output: running as tenant-1
}

func ExampleEventSource() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	prices := contextexec.NewEventSource[float64](exec)
	for _, user := range []string{"tenant-1", "tenant-2"} {
		ctx := newUserContext(user)
		unsubscribe, err := prices.Subscribe(ctx, func(ctx context.Context, price float64) error {
			fmt.Println(ctx.Value(userKey{}), "receives", price)
			return nil
		})
		exitOnError(err)
		defer unsubscribe()
	}
	exitOnError(prices.Publish(newUserContext("system"), 41.5))
	// Output:
	// tenant-1 receives 41.5
	// tenant-2 receives 41.5
}

func ExampleContextExecutor_After() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	timer, err := exec.After(newUserContext("tenant-1"), time.Millisecond, printUser)
	exitOnError(err)
	<-timer.Done()
	// Output: running as tenant-1
}

func ExampleContextExecutor_AtFixedRate() {
	exec, shutdown := openExecutor("")
	defer shutdown()

	timers, runCount := make(chan *contextexec.Timer, 1), 0
	timer, err := exec.AtFixedRate(newUserContext("tenant-1"), time.Millisecond, func(ctx context.Context) error {
		runCount++ // runs never overlap, so this needs no lock
		if runCount == 2 {
			(<-timers).Stop()
		}
		return printUser(ctx)
	})
	exitOnError(err)
	timers <- timer
	<-timer.Done()
	// Output:
	// running as tenant-1
	// running as tenant-1
}
