// Readme is the README's sample as a whole program.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	_ "github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

type tenantKey struct{}

func getTenant(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

// getPrice simulates a query that takes 25 ms.
func getPrice(ctx context.Context, item string) (int, error) {
	select {
	case <-time.After(25 * time.Millisecond):
		return len(item), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(app context.Context) error {
	pool, exec, err := openPool(app)
	if err != nil {
		return err
	}
	request := context.WithValue(context.Background(), tenantKey{}, "customer-42")
	reply, err := handleRequest(request, exec, []string{"tea", "cake"})
	fmt.Println(reply)
	drain, cancel := context.WithTimeout(context.WithoutCancel(app), 30*time.Second) // app may have ended
	defer cancel()
	return errors.Join(err, pool.Shutdown(drain))
}

func openPool(app context.Context) (*factory.Pool, *contextexec.ContextExecutor, error) {
	pool, err := factory.New(app).Open(app, "ants?max=8") // or "pond", "pondv2", "workerpool"
	if err != nil {
		return nil, nil, err
	}
	exec := contextexec.New(pool,
		contextexec.WithLimitPerKey(getTenant, 3),          // tenants share fairly, up to 3 tasks each
		contextexec.WithQueueTimeout(500*time.Millisecond)) // under overload, fail what cannot start in time
	return pool, exec, nil
}

func handleRequest(request context.Context, exec *contextexec.ContextExecutor, items []string) (string, error) {
	return exec.Call(request, func(ctx context.Context) (string, error) { // ctx has the request's values
		prices, err := exec.Map(ctx, items, getPrice) // waiting on the same pool is safe
		return fmt.Sprintf("runs as %s: %v", getTenant(ctx), prices), err
	})
}
