package main

import (
	"context"

	"github.com/ctxpool/ctxpool/factory"
)

type identityResult struct {
	Library   string `json:"library"`
	Owner     string `json:"owner"`
	Submitter string `json:"submitter"`

	// How many tasks ran as each user.
	Component map[string]int `json:"component"`
	Global    map[string]int `json:"global"`
}

// reportIdentities submits tasks to one pool, directly and through an executor.
func (a *app) reportIdentities(ctx context.Context, taskCount int) (s identityResult, err error) {
	s = identityResult{Library: a.library, Owner: owner, Submitter: getUser(ctx)}
	s.Component, err = countUsers(ctx, taskCount, a.pool.Go)
	if err != nil {
		return s, err
	}
	s.Global, err = countUsers(ctx, taskCount, a.identity.Go)
	return s, err
}

// A submitFunc is the Go method of a pool or of an executor.
type submitFunc func(context.Context, factory.Task) error

func countUsers(ctx context.Context, taskCount int, submit submitFunc) (map[string]int, error) {
	users := make(chan string, taskCount)
	reportUser := func(ctx context.Context) error {
		users <- getUser(ctx)
		return nil
	}
	if err := submitRepeatedly(ctx, taskCount, submit, reportUser); err != nil {
		return nil, err
	}
	counts := make(map[string]int)
	for range taskCount {
		select {
		case user := <-users:
			counts[user]++
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return counts, nil
}

// submitRepeatedly submits task taskCount times, unless the client disconnects first.
func submitRepeatedly(ctx context.Context, taskCount int, submit submitFunc, task factory.Task) error {
	for range taskCount {
		if err := ctx.Err(); err != nil { // Go would accept it while there is capacity
			return err
		}
		if err := submit(ctx, task); err != nil {
			return err
		}
	}
	return nil
}
