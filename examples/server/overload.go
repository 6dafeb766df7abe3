package main

import (
	"context"
	"errors"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

const (
	searchTime  = 500 * time.Millisecond
	exportTime  = 2 * hungThreshold
	exportCount = 2
)

type overloadResult struct {
	Library  string `json:"library"`
	Accepted int    `json:"accepted"`
	Rejected int    `json:"rejected"`
}

// overloadPool gives /debug/pools and /metrics something to show. It submits exports that pass
// the hung threshold, and then taskCount searches, half of them for the requesting user. It does
// not wait for them. A search that is still queued after queueTimeout is aborted.
func (a *app) overloadPool(ctx context.Context, taskCount int) (overloadResult, error) {
	result := overloadResult{Library: a.library}
	trySubmit := func(executor *contextexec.ContextExecutor, user string, task factory.Task) error {
		err := executor.TryGo(withUser(ctx, user), task)
		switch {
		case err == nil:
			result.Accepted++
		case errors.Is(err, factory.ErrFull):
			result.Rejected++
		default:
			return err
		}
		return nil
	}

	user := getUser(ctx)
	for range exportCount {
		if err := trySubmit(a.exports, user, exportReport); err != nil {
			return result, err
		}
	}
	tenants := []string{user, "globex", user, "initech", user, "globex", user, "umbrella"}
	for i := range taskCount {
		if err := trySubmit(a.search, tenants[i%len(tenants)], searchOrders); err != nil {
			return result, err
		}
	}
	return result, nil
}

func searchOrders(ctx context.Context) error { return simulateWork(ctx, searchTime) }

func exportReport(ctx context.Context) error { return simulateWork(ctx, exportTime) }

func simulateWork(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
