package pooltest

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
)

// A Fixture runs one case. It keeps the failures itself, because the goroutines
// of a case that hung outlive their testing.T.
type Fixture struct {
	*Runner
	id       string          // labels the goroutines that the case starts
	Context  context.Context // has no identity, and ends with the case
	Spy      Spy
	Reports  chan Report // what the error handlers received
	Progress atomic.Int64

	mu         sync.Mutex
	failures   []string
	waits      []string // what is being waited for, and where
	variant    string
	skipReason string // why the case cannot run here
	cleanups   []func()
	libraries  []Library
}

// SetVariant names the variant of the case that later failures belong to.
func (fx *Fixture) SetVariant(variant string) {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	fx.variant = variant
	if variant != "" {
		fx.variant += ": "
	}
}

// RunVariant calls f, and adds name to the variant that its failures belong to.
func (fx *Fixture) RunVariant(name string, f func()) {
	fx.mu.Lock()
	outer := fx.variant
	fx.variant += name + ": "
	fx.mu.Unlock()
	f()
	fx.SetVariant(strings.TrimSuffix(outer, ": "))
}

// Skip ends a case that cannot run here. Call it before anything else.
func (fx *Fixture) Skip(reason string) {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	fx.skipReason = reason
	runtime.Goexit()
}

// cleanup has f called after the case, once fx.Context has ended.
func (fx *Fixture) cleanup(f func()) {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	fx.cleanups = append(fx.cleanups, f)
}

// Errorf records a failure. Only the first ten are kept.
func (fx *Fixture) Errorf(format string, args ...any) {
	at, text := callerPosition(), fmt.Sprintf(format, args...)
	fx.mu.Lock()
	defer fx.mu.Unlock()
	if len(fx.failures) < 10 {
		fx.failures = append(fx.failures, at+fx.variant+text)
	}
}

// Failed reports whether a failure has been recorded.
func (fx *Fixture) Failed() bool {
	fx.mu.Lock()
	defer fx.mu.Unlock()
	return fx.failures != nil
}

// recoverPanic, when deferred, converts a panic into a failure.
func (fx *Fixture) recoverPanic() {
	if v := recover(); v != nil {
		fx.Errorf("expected no panic, got: %v\n%s", v, debug.Stack())
	}
}

// callerPosition returns the position of the innermost case on the stack, if any.
func callerPosition() string {
	for frame := range stackFrames {
		if file := path.Base(frame.File); strings.HasPrefix(file, "cases_") || strings.HasSuffix(file, "_test.go") {
			return fmt.Sprintf("%s:%d: ", file, frame.Line)
		}
	}
	return ""
}
