package snapshot

import (
	"context"
	"reflect"
	"runtime/pprof"
	"strings"
	"time"
)

// nearestKey is answered by the nearest *boundaryContext, or by the nearest Holder with
// its *Snapshot. It reaches them where reflection cannot return them.
type nearestKey struct{}

// Packages context and pprof keep a context's canceller and labels under private
// keys, which they show to any context that they are given.
var (
	cancelKey = probeKey(func(ctx context.Context) { _ = context.Cause(ctx) })
	labelsKey = probeKey(func(ctx context.Context) { pprof.Label(ctx, "") })
)

// CancelKey returns the key under which a context shows its canceller to package context.
func CancelKey() any { return cancelKey }

// probeKey returns the last key that lookUp asks its context for.
func probeKey(lookUp func(context.Context)) any {
	p := &keyProbe{Context: context.Background()}
	lookUp(p)
	return p.key
}

// A keyProbe is an ended context that records the last key it was asked for.
type keyProbe struct {
	context.Context
	key any
}

func (*keyProbe) Err() error { return context.Canceled }

func (p *keyProbe) Value(key any) any {
	p.key = key
	return nil
}

// labelsType is the type of the value under labelsKey.
var labelsType = reflect.TypeOf(pprof.WithLabels(context.Background(), pprof.Labels()).Value(labelsKey))

// cloneLabels returns a copy of the value under labelsKey that shares no string with it.
func cloneLabels(labels any) any {
	var keysAndValues []string
	pprof.ForLabels(&labelsOnly{labels: labels}, func(key, value string) bool {
		keysAndValues = append(keysAndValues, strings.Clone(key), strings.Clone(value))
		return true
	})
	return pprof.WithLabels(context.Background(), pprof.Labels(keysAndValues...)).Value(labelsKey)
}

// labelsOnly answers every key with the labels, which is the form that
// pprof.SetGoroutineLabels reads fastest. It is fit for nothing else.
type labelsOnly Snapshot

func (*labelsOnly) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*labelsOnly) Done() <-chan struct{}       { return nil }
func (*labelsOnly) Err() error                  { return nil }
func (l *labelsOnly) Value(any) any             { return l.labels }
