package snapshot

import "context"

// WithBoundary returns the context for a task, given ctx, which the task's timeout and
// propagators derived from its Holder. It calls no method of ctx. If the task submits
// work, Take removes the earlier layers that ctx's layers shadow.
func WithBoundary(ctx context.Context) context.Context { return &boundaryContext{ctx} }

// A boundaryContext is the top layer of a task's context, where that is not the Holder.
type boundaryContext struct{ context.Context }

// String keeps fmt from reading the layers beneath, which may be changing.
func (*boundaryContext) String() string { return "ctxpool.task" }

func (b *boundaryContext) Value(key any) any {
	if key == (nearestKey{}) {
		return b
	}
	return b.Context.Value(key)
}

// TakeLazily is Take for a running task's own context, whose snapshot only its error handler
// and listeners will get. Those seldom submit work, so the search of the layers is deferred
// until one does.
func TakeLazily(ctx context.Context) (Snapshot, error) {
	if b, ok := ctx.(*boundaryContext); ok {
		return Snapshot{(*lazyContext)(b), b.Value(labelsKey)}, nil
	}
	return Take(ctx, nil)
}

// A lazyContext is a boundaryContext in a snapshot from TakeLazily.
type lazyContext boundaryContext

// resolveLazy returns s, or what Take would have returned if s is from TakeLazily.
func (s *Snapshot) resolveLazy() *Snapshot {
	if lazy, ok := s.values.(*lazyContext); ok {
		return lazy.takeSnapshot(s.labels)
	}
	return s
}

// takeSnapshot has no values if a propagator added a context that its framework has released.
func (l *lazyContext) takeSnapshot(labels any) *Snapshot {
	s, _ := Take((*boundaryContext)(l), nil)
	s.labels = labels
	return &s
}
