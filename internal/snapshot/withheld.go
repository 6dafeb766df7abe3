package snapshot

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
)

// A Reporter reports the first read of a withheld value of each type. It is safe for
// concurrent use.
type Reporter struct {
	// Report is called on the reading goroutine, with the snapshot that lacks the value.
	Report func(values Snapshot, err error)

	reportedTypes sync.Map // a set of reflect.Type
}

// A cause says why a value was withheld, and gives the remedy.
type cause string

const (
	causeNoCopy cause = "its framework may reuse it for another request; " +
		"in the handler, store the data that the task needs in a value of your own type"
	causeOutsideHandler cause = "it can be copied only on the goroutine of its request's handler; " +
		"submit from the handler or from a task, or store the data that the task needs in a value of your own type"
	causeSealed cause = "it cannot be copied from beneath context.WithoutCancel or a wrapper's unexported field; " +
		"store it under a key of a struct or string type, or list its key in WithOnlyValues"
	causeWrapper cause = "it is in one chain with a context that its framework reuses, and cannot be copied; " +
		"if it has values of its own, list their keys in WithOnlyValues"
)

// A withheldValue replaces a value, or a layer's values, that a task must not get.
type withheldValue struct {
	valueType reflect.Type
	cause     cause
	target    *reportTarget
}

// A reportTarget is shared by the values that one call of Take withholds. Its function is
// set last, so that Take's own lookups report nothing.
type reportTarget struct{ onRead func(*withheldValue) }

func (w *withheldValue) reportRead() {
	if w.target.onRead != nil {
		w.target.onRead(w)
	}
}

// reportOnce reports a read in values, unless r is nil or has reported that type before.
func (r *Reporter) reportOnce(values Snapshot, w *withheldValue) {
	if r == nil {
		return
	}
	if _, isReported := r.reportedTypes.LoadOrStore(w.valueType, nil); !isReported {
		r.Report(values, fmt.Errorf("ctxpool: a context lookup returned nil because a %v is withheld from tasks: %s", w.valueType, w.cause))
	}
}

// A withheldLayer replaces a layer whose keys are unknown. Any lookup that its parent does
// not answer may have been meant for that layer, and is reported.
type withheldLayer struct {
	context.Context
	withheld *withheldValue
}

func (w *withheldLayer) Value(key any) any {
	value := w.Context.Value(key)
	if value == nil {
		w.withheld.reportRead()
	}
	return value
}

// A guardLayer lies above wrappers whose values cannot be listed. It withholds each
// recycled object that they return.
type guardLayer struct {
	context.Context
	inherited *Snapshot // of the Holder beneath, or nil; its objects are copies
	copies    map[objectKey]*objectCopy
	target    *reportTarget
}

func (g *guardLayer) Value(key any) any {
	value := g.Context.Value(key)
	v := reflect.ValueOf(value)
	recycledType := recycled.Find(v)
	if recycledType == nil || v.Kind() == reflect.Pointer && g.isCopy(key, v) {
		return value
	}
	(&withheldValue{recycledType, causeNoCopy, g.target}).reportRead()
	return nil
}

func (g *guardLayer) isCopy(key any, object reflect.Value) bool {
	if known := g.copies[newObjectKey(object, true)]; known != nil && mayBeSameValue(object, known.clone) {
		return true
	}
	return g.inherited != nil && mayBeSameValue(object, reflect.ValueOf(g.inherited.Value(key)))
}
