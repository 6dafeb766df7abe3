package stacks

import (
	"bytes"
	"runtime/debug"
	"slices"
)

// CaptureCurrent returns the calling goroutine's stack, without its pprof labels.
func CaptureCurrent() []byte { return removeLabels(debug.Stack()) }

// removeLabels returns a copy of one goroutine's stack without the pprof labels, which
// may identify a user. The runtime prints them, with newlines escaped, at the end of the
// header: "goroutine 7 [running] {user: alice}:".
func removeLabels(stack []byte) []byte {
	header, frames, _ := bytes.Cut(stack, []byte("\n"))
	unlabelled, _, hasLabels := bytes.Cut(header, []byte("] {"))
	if !hasLabels {
		return bytes.Clone(stack)
	}
	return slices.Concat(unlabelled, []byte("]:\n"), frames)
}
