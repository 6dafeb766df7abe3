// Package snapshot captures a context's values for work that may outlive the caller.
//
// A context is a chain of layers, each of which wraps its parent. Nearly every chain is
// immutable, and its snapshot is a reference to it (classify.go, cache.go). Two kinds of
// chain need more:
//
//   - One that leads to memory that a web framework recycles, which will soon hold another
//     request. The snapshot gets a copy where one can be made safely (copier.go). Otherwise
//     the value is withheld: it reads as nil, and the read is reported (withheld.go).
//     Package recycled decides what is recycled.
//   - One that leads to an earlier task's context, which is a [Holder]. That is safe
//     already, so the search stops there. The snapshot omits the layers that are shadowed,
//     so that a task that resubmits itself does not grow a chain (nested.go).
//
// Only [Take] calls a user's context unprompted. Afterwards a snapshot forwards the
// lookups of users' keys, and nothing else.
package snapshot

import (
	"context"
	"reflect"
	"runtime/pprof"
)

// A Snapshot is a context's values and pprof labels. It is immutable and may be
// copied. The zero value has no values.
type Snapshot struct {
	values context.Context // only its Value method may be called
	labels any
}

// A Holder is a context of ctxpool's own. Its Value method answers ctxpool's
// private keys, and passes every other key to its Snapshot.
type Holder interface {
	context.Context
	Snapshot() *Snapshot
}

// Take returns a snapshot of ctx that stays safe to read after ctx's request has
// ended. f may be nil. Take fails only for a context that its framework has
// already released. It does not recover a panic in one of ctx's methods.
func Take(ctx context.Context, f *Filter) (Snapshot, error) {
	s, _, err := TakeReporting(ctx, f, nil)
	return s, err
}

// TakeReporting is Take, and has reporter, if it is not nil, report the reads of the values
// that it withholds. isReusable says that Take would return the same for ctx at any later
// time, in which case ctx can be compared with ==.
func TakeReporting(ctx context.Context, f *Filter, reporter *Reporter) (s Snapshot, isReusable bool, err error) {
	if f != nil && f.Only != nil {
		s, err = copyListedValues(ctx, f, reporter)
		return s, false, err
	}
	top := reflect.ValueOf(ctx)
	if cached := lookUpCache(top); cached != nil {
		s, isReusable = *cached, true
	} else if h, ok := ctx.(Holder); ok {
		s = *h.Snapshot().resolveLazy()
	} else if ctx != context.Background() {
		switch class, hasUnsafeValue := classifyChain(top); {
		case hasUnsafeValue || class == unknownChain:
			s, err = copyRecycledValues(ctx, class, f, reporter)
			return s, false, err
		case class == inheritedChain:
			s = *ctx.Value(nearestKey{}).(*Snapshot)
		case class == nestedChain:
			s = trimNestedChain(ctx, f)
		default:
			s = Snapshot{ctx, ctx.Value(labelsKey)}
			isReusable = class == plainChain && top.Kind() == reflect.Pointer
			if isReusable {
				offerToCache(top.Pointer(), s)
			}
		}
	}
	if f != nil {
		s = f.hideKeys(s)
	}
	return s, isReusable, nil
}

// Value returns the value under key. The keys that ctxpool, package pprof and
// package context ask for are answered without reaching the user's context.
func (s *Snapshot) Value(key any) any {
	switch key {
	case labelsKey:
		return s.labels
	case nearestKey{}:
		return s.resolveLazy()
	case cancelKey:
		return nil
	}
	return s.chain().Value(key)
}

func (s *Snapshot) chain() context.Context {
	if s.values == nil {
		return context.Background()
	}
	return s.values
}

// SetLabels gives the calling goroutine the snapshot's pprof labels.
func (s *Snapshot) SetLabels() { pprof.SetGoroutineLabels((*labelsOnly)(s)) }
