package contextexec

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctxpool/ctxpool/internal/partitions"
)

// WithLimit adds a level with one partition, in which at most n tasks run at once. A task that
// the limit holds back takes no thread. n must be at least 1.
//
// After [WithLimitPerKey], there is one such partition inside each key's.
func WithLimit(n int) Option {
	return func(e *ContextExecutor) {
		if n < 1 {
			e.setError("WithLimit: the limit %d is below 1", n)
			return
		}
		e.level = partitions.NewLevel(e.level, n)
	}
}

// WithLimitPerKey adds a level with a partition for each key, such as a tenant, in which at
// most n tasks run at once. If n is 0 the keys have no limit, and only share fairly.
//
// key is called once for each submission, with the submitter's context, before the submitting
// call returns. A key that has no unfinished task takes no memory.
func WithLimitPerKey[K comparable](key func(context.Context) K, n int) Option {
	return func(e *ContextExecutor) {
		switch {
		case key == nil:
			e.setError("WithLimitPerKey: nil key function")
		case n < 0:
			e.setError("WithLimitPerKey: the limit %d is negative", n)
		default:
			e.level = partitions.NewKeyedLevel(e.level, key, n)
		}
	}
}

// WithOrderPerKey adds a level that runs each key's tasks one at a time, in the order accepted.
// A task starts after the previous one's restores and error handler have returned. One that
// fails, panics or is cancelled does not stop its key. key is called as for [WithLimitPerKey].
//
// A task that waits for a later task of its own key gets factory.ErrDeadlock.
func WithOrderPerKey[K comparable](key func(context.Context) K) Option {
	return func(e *ContextExecutor) {
		if key == nil {
			e.setError("WithOrderPerKey: nil key function")
			return
		}
		e.level = partitions.NewOrderedLevel(e.level, key)
	}
}

// WithWeight gives a level n times the share of a sibling with the default weight of 1, when
// both have tasks waiting. The share of a level that has none waiting goes to the others.
//
// It applies to the last level that earlier options of the same New or With call have added.
// If there is none, it adds a partition with no limit. On a keyed level it is the weight of
// all the keys together. So these tiers share a pool 3 to 1, however many tenants each has:
//
//	paid := New(pool, WithLimitPerKey(getTenant, 0), WithWeight(3))
//	free := New(pool, WithLimitPerKey(getTenant, 0))
//
// With(WithWeight(n)) on a keyed executor adds a partition inside each key, which favours no key
// over another. [ContextExecutor.SetKeyWeight] does that.
func WithWeight(n int) Option {
	return func(e *ContextExecutor) {
		if n < 1 {
			e.setError("WithWeight: the weight %d is below 1", n)
			return
		}
		e.ensureOwnLevel().SetWeight(n)
	}
}

// WithQueueLimit lets a partition hold at most n unfinished tasks beyond its limit, or beyond
// the pool's Max if it has none. Then Go blocks and TryGo returns factory.ErrFull, and a Stream
// reads no further ahead. n may be 0: WithLimit(k), WithQueueLimit(0) is errgroup's SetLimit(k).
//
// It applies to a level as [WithWeight] does. On a keyed level it is the queue limit of each key.
func WithQueueLimit(n int) Option {
	return func(e *ContextExecutor) {
		if n < 0 {
			e.setError("WithQueueLimit: the limit %d is negative", n)
			return
		}
		e.ensureOwnLevel().SetQueueLimit(n)
	}
}

func (e *ContextExecutor) ensureOwnLevel() *partitions.Level {
	if e.level == e.inheritedLevel {
		e.level = partitions.NewLevel(e.level, 0)
	}
	return e.level
}

// SetLimit changes the limit of the innermost level of e, or the default for its keys. An n of
// 0 removes the limit. Like the other setters, it takes effect at once, for queued work too, and
// interrupts nothing. It is an error if e has no level, or its keys are ordered.
func (e *ContextExecutor) SetLimit(n int) error {
	return e.changeLevel("SetLimit", n, func(t *partitions.Tree) error { return t.SetLimit(e.level, n) })
}

// SetKeyLimit overrides the limit of one key in the innermost level of e, whether or not that
// key has tasks. An n of 0 removes the override. key must have the type that the level's key
// function returns.
func (e *ContextExecutor) SetKeyLimit(key any, n int) error {
	return e.changeLevel("SetKeyLimit", n, func(t *partitions.Tree) error { return t.SetKeyLimit(e.level, key, n) })
}

// SetKeyWeight is like SetKeyLimit, for the weight of key relative to the level's other keys.
// The default is 1.
func (e *ContextExecutor) SetKeyWeight(key any, n int) error {
	return e.changeLevel("SetKeyWeight", n, func(t *partitions.Tree) error { return t.SetKeyWeight(e.level, key, n) })
}

func (e *ContextExecutor) changeLevel(method string, n int, change func(*partitions.Tree) error) error {
	err := e.checkUsable()
	switch {
	case err != nil:
		return err
	case n < 0:
		err = fmt.Errorf("%d is negative", n)
	case e.level == nil:
		err = errors.New("the executor has no level, and so no limit or keys; add one with WithLimit or WithLimitPerKey")
	default:
		p := e.client.Pool
		p.Lock()
		defer p.Unlock()
		err = change(&p.Queue.Tree)
		p.Queue.NoteLimitChange()
	}
	if err != nil {
		return fmt.Errorf("ctxpool: %s: %w", method, err)
	}
	return nil
}
