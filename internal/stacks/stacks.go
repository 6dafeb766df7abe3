// Package stacks captures the stacks of particular goroutines.
//
// Go can only dump the stacks of all goroutines together, and gives them no names.
// But a dump shows each frame's arguments. So a goroutine that may have to be found
// runs inside Mark, whose first argument is an address that identifies it.
package stacks

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// A Tag identifies one goroutine. It must be on the heap, where it does not move.
type Tag struct{ _ byte }

// Mark calls f, during which Dump can find this goroutine by tag.
//
//go:noinline
func Mark(tag *Tag, f func()) {
	f()
	runtime.KeepAlive(tag) // or else the argument's stack slot may be reused
}

var markCall = []byte("\n" + NameOf(reflect.ValueOf(Mark).Pointer()) + "(")

// Dump returns the stacks of the goroutines that are inside Mark with the given
// tags, without pprof labels. It stops the world once, unless the stacks turn
// out to be unusually deep.
func Dump(tags []*Tag) map[*Tag][]byte {
	tagsByAddress := make(map[string]*Tag, len(tags))
	for _, tag := range tags {
		tagsByAddress[fmt.Sprintf("%p", tag)] = tag
	}
	found := make(map[*Tag][]byte, len(tags))
	for stack := range bytes.SplitSeq(dumpAll(), []byte("\n\n")) {
		_, arguments, _ := bytes.Cut(stack, markCall)
		first, _, _ := bytes.Cut(arguments, []byte(","))
		if tag := tagsByAddress[string(bytes.TrimSuffix(first, []byte("?")))]; tag != nil {
			found[tag] = removeLabels(stack)
		}
	}
	return found
}

func dumpAll() []byte {
	for size := 64<<10 + runtime.NumGoroutine()*(4<<10); ; {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return buf[:n]
		}
		bytesPerStack := size / (bytes.Count(buf, []byte("\n\n")) + 1)
		size = max(bytesPerStack*runtime.NumGoroutine(), size) * 5 / 4
	}
}

// NameOf returns the name of the function that begins at pc.
func NameOf(pc uintptr) string { return FrameOf(pc).Function }

// FrameOf returns the name, file and line of the function that begins at pc.
func FrameOf(pc uintptr) runtime.Frame {
	// CallersFrames expects return addresses, which lie just past an instruction.
	frames := runtime.CallersFrames([]uintptr{pc + 1})
	frame, _ := frames.Next()
	return frame
}

// Inside reports whether the function with the given name is among the callers.
func Inside(name string) bool {
	pcs := make([]uintptr, 64)
	for runtime.Callers(0, pcs) == len(pcs) {
		pcs = make([]uintptr, 4*len(pcs))
	}
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs)])
	for {
		if frame, more := frames.Next(); frame.Function == name || !more {
			return frame.Function == name
		}
	}
}

// Summary describes the state and position of the goroutine with the given stack, such
// as "blocked (chan receive) at main.fetch (/src/main.go:12)". It names the innermost
// function that is not the standard library's or ctxpool's own.
func Summary(stack []byte) string {
	lines := strings.Split(string(stack), "\n")
	_, state, _ := strings.Cut(lines[0], "[")
	state, _, _ = strings.Cut(strings.TrimSuffix(state, "]:"), ",")
	for i := 1; i+1 < len(lines); i += 2 {
		name := lines[i][:max(strings.LastIndex(lines[i], "("), 0)]
		position, _, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
		if name != "" && !isLibraryFrame(name, position) {
			return fmt.Sprintf("blocked (%s) at %s (%s)", state, name, position)
		}
	}
	return ""
}

// Where the standard library's and ctxpool's sources were when they were compiled.
var (
	standardRoot = strings.TrimSuffix(FrameOf(reflect.ValueOf(bytes.Clone).Pointer()).File, "bytes/bytes.go")
	ownPrefix    = strings.TrimSuffix(reflect.TypeFor[Tag]().PkgPath(), "internal/stacks")
)

func isLibraryFrame(function, position string) bool {
	if own, ok := strings.CutPrefix(function, ownPrefix); ok {
		return strings.HasPrefix(own, "internal/") || strings.HasPrefix(own, "contextexec.") || strings.HasPrefix(own, "factory.")
	}
	if standardRoot != "" {
		return strings.HasPrefix(position, standardRoot)
	}
	first, _, _ := strings.Cut(position, "/") // with -trimpath, only other modules' paths begin with a host
	return !strings.Contains(first, ".") && !strings.HasPrefix(function, "main.")
}
