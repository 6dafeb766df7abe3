package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

const (
	maxBurstTasks = 1000
	burstTaskTime = 5 * time.Millisecond
	burstThreads  = 4
	tenantLimit   = 3
)

type burstResult struct {
	Library string `json:"library"`
	Tasks   int    `json:"tasks"`
	TaskMs  int64  `json:"task_ms"`
	Threads int    `json:"threads"`
	Limit   int    `json:"limit"`

	Without waitMeasurement `json:"without"`
	With    waitMeasurement `json:"with"`
}

type waitMeasurement struct {
	WaitMs        float64 `json:"wait_ms"`        // from the second tenant's call to the start of its task
	StartedBefore int64   `json:"started_before"` // tasks of the burst that had started by then
}

// measureBurst measures a second tenant's wait twice. Only the option differs.
func (a *app) measureBurst(ctx context.Context, taskCount int) (r burstResult, err error) {
	r = burstResult{Library: a.library, Tasks: taskCount, TaskMs: burstTaskTime.Milliseconds(), Threads: burstThreads, Limit: tenantLimit}
	r.Without, err = a.measureWaitDuringBurst(ctx, taskCount)
	if err != nil {
		return r, err
	}
	r.With, err = a.measureWaitDuringBurst(ctx, taskCount, contextexec.WithLimitPerKey(getUser, tenantLimit))
	return r, err
}

// measureWaitDuringBurst submits tasks for one tenant and then one for another. It
// uses a pool of its own, so that the burst delays no other request.
func (a *app) measureWaitDuringBurst(ctx context.Context, taskCount int, opts ...contextexec.Option) (_ waitMeasurement, err error) {
	threads := factory.New(context.Background())
	defer func() { err = errors.Join(err, threads.Shutdown(context.Background())) }()
	spec := factory.Spec{Library: a.spec.Library, Max: burstThreads, Queue: maxBurstTasks}
	pool, err := threads.Open(ctx, spec.String())
	if err != nil {
		return waitMeasurement{}, err
	}
	exec := contextexec.New(pool, opts...)

	var started atomic.Int64
	measured := make(chan struct{}) // lets the burst's remaining tasks finish immediately
	defer close(measured)
	err = submitRepeatedly(withUser(ctx, "bursting"), taskCount, exec.Go, func(context.Context) error {
		started.Add(1)
		select {
		case <-time.After(burstTaskTime):
		case <-measured:
		}
		return nil
	})
	if err != nil {
		return waitMeasurement{}, err
	}

	submitted := time.Now()
	return exec.Call(withUser(ctx, "second"), func(context.Context) (waitMeasurement, error) {
		return waitMeasurement{float64(time.Since(submitted)) / float64(time.Millisecond), started.Load()}, nil
	})
}
