package recycled

import (
	"runtime"
	"strings"
)

// A framePattern matches the stack frames through which a framework calls a handler.
type framePattern struct {
	module    string // a prefix of the function's full name
	function  string // a substring of that name
	outermost string // if not empty, the suffix that the outermost matching name must have
}

// IsInHandler reports whether the caller is on the goroutine of a handler of any
// framework that has an Adapter.
func IsInHandler() bool {
	var patterns []framePattern
	for _, adapter := range adapters {
		patterns = append(patterns, adapter.handlerFrames...)
	}
	return isCalledFrom(patterns)
}

// isCalledFrom reports whether the calling goroutine's stack matches one of patterns.
func isCalledFrom(patterns []framePattern) (isMatch bool) {
	var callers [32]uintptr
	for skip := 2; ; skip += len(callers) {
		count := runtime.Callers(skip, callers[:])
		for _, pc := range callers[:count] {
			name := runtime.FuncForPC(pc - 1).Name()
			for _, pattern := range patterns {
				if !strings.HasPrefix(name, pattern.module) || !strings.Contains(name, pattern.function) {
					continue
				}
				if pattern.outermost == "" {
					return true
				}
				isMatch = strings.HasSuffix(name, pattern.outermost)
			}
		}
		if count < len(callers) {
			return isMatch
		}
	}
}
