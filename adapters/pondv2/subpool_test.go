package pondv2_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	lib "github.com/alitto/pond/v2"

	"github.com/ctxpool/ctxpool/adapters/internal/borrowtest"
	"github.com/ctxpool/ctxpool/adapters/pondv2"
	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
)

var ignoreErrors = factory.WithErrorHandler(func(context.Context, error) {})

func emptyTask(context.Context) (struct{}, error) { return struct{}{}, nil }

// callEmptyTask returns the error of a Call. Its timeout converts a hang to a failure.
func callEmptyTask(ctx context.Context, pool *factory.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := contextexec.New(pool).Call(ctx, emptyTask)
	return err
}

func expectSubpoolError(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "subpools are not supported") || !strings.Contains(err.Error(), "WithLimit") {
		t.Errorf("got %v, expected an error that names subpools and WithLimit", err)
	}
}

// newStoppablePool stopCount its pool through a context, because pond's Stop is fatal in a bubble.
func newStoppablePool(t *testing.T, size int) (pool lib.Pool, stop func()) {
	ctx, stop := context.WithCancel(t.Context())
	return lib.NewPool(size, lib.WithContext(ctx)), stop
}

func TestSubpoolOfStoppedParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, stop := newStoppablePool(t, 2)
		pool := borrowtest.OpenPool(t, pondv2.Borrow(parent.NewSubpool(2)), ignoreErrors)
		stop()
		if err := callEmptyTask(t.Context(), pool); !errors.Is(err, factory.ErrClosed) {
			t.Errorf("got %v, expected ErrClosed", err)
		}
	})
}

// Each of these subpools accepts functions, drops them, and does not report that it has stopped.
func TestSubpoolThatDropsFunctions(t *testing.T) {
	newFullPool := func(t *testing.T) lib.Pool {
		parent := lib.NewPool(2, lib.WithQueueSize(0), lib.WithNonBlocking(true))
		for range 2 {
			borrowtest.RequireNoError(t, parent.Go(func() { <-t.Context().Done() }))
		}
		return parent
	}
	for name, newSubpool := range map[string]func(*testing.T) lib.Pool{
		"non-blocking": func(t *testing.T) lib.Pool { return newFullPool(t).NewSubpool(2) },
		"under a non-blocking subpool": func(t *testing.T) lib.Pool {
			return newFullPool(t).NewSubpool(2).NewSubpool(2, lib.WithNonBlocking(false))
		},
		"own context and stopped parent": func(t *testing.T) lib.Pool {
			parent, stop := newStoppablePool(t, 2)
			stop()
			return parent.NewSubpool(2, lib.WithContext(t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := borrowtest.OpenPool(t, pondv2.Borrow(newSubpool(t)), ignoreErrors)
				for range 5 { // more than the subpool has workers to lose
					expectSubpoolError(t, callEmptyTask(t.Context(), pool))
				}
			})
		})
	}
}

// A task that holds a Local needs a second thread for the task that it awaits.
func TestNestedCallOnSubpoolOfStoppedParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, stop := newStoppablePool(t, 2)
		subpool := parent.NewSubpool(2, lib.WithContext(t.Context()))
		pool := borrowtest.OpenPool(t, pondv2.Borrow(subpool), ignoreErrors, factory.WithPropagators(factory.NewLocal(emptyTask, nil)))
		_, err := contextexec.New(pool).Call(t.Context(), func(ctx context.Context) (struct{}, error) {
			stop()
			return struct{}{}, callEmptyTask(ctx, pool)
		})
		expectSubpoolError(t, err)
	})
}

// A function in the queue of a busy parent is indistinguishable from a dropped one.
func TestSubpoolOfBusyParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := lib.NewPool(1)
		borrowtest.RequireNoError(t, parent.Go(func() { time.Sleep(10 * time.Second) }))
		pool := borrowtest.OpenPool(t, pondv2.Borrow(parent.NewSubpool(1)), ignoreErrors)
		expectSubpoolError(t, callEmptyTask(t.Context(), pool))
		synctest.Sleep(10 * time.Second)
		borrowtest.RequireNoError(t, callEmptyTask(t.Context(), pool))
	})
}

func TestStartTimeoutOnBusyTopLevelPool(t *testing.T) {
	for name, opts := range map[string][]lib.Option{
		"queue":        nil,
		"no queue":     {lib.WithQueueSize(0)},
		"non-blocking": {lib.WithQueueSize(0), lib.WithNonBlocking(true)},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := lib.NewPool(1, opts...)
				borrowtest.RequireNoError(t, p.Go(func() { time.Sleep(30 * time.Second) }))
				borrowtest.RequireNoError(t, callEmptyTask(t.Context(), borrowtest.OpenPool(t, pondv2.Borrow(p))))
			})
		})
	}
}
