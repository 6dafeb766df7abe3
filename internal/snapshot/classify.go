package snapshot

import (
	"reflect"

	"github.com/ctxpool/ctxpool/internal/snapshot/layout"
	"github.com/ctxpool/ctxpool/internal/snapshot/recycled"
	"github.com/ctxpool/ctxpool/internal/snapshot/reflectcopy"
)

// A chainClass describes the layers of a chain.
type chainClass uint8

const (
	plainChain     chainClass = iota // it has only package context's layers
	wrappedChain                     // it also has wrappers, which may change
	inheritedChain                   // only layers that cancel lie above a Holder
	nestedChain                      // only package context's layers lie above a Holder
	unknownChain                     // a layer is recycled, or may lead to something that is
)

// maxWrappers bounds the wrappers that a traversal follows, as they may form a cycle.
const maxWrappers = 32

// clonesText says that any string or byte slice may alias a framework's buffer.
var clonesText = recycled.AliasesBuffers()

// classifyChain inspects a chain, down to its root or the nearest Holder. Most calls of Take
// pay for it, so it allocates nothing and delegates all hard cases to copyRecycledValues.
func classifyChain(layer reflect.Value) (_ chainClass, hasUnsafeValue bool) {
	atRoot, atHolder := plainChain, inheritedChain
	for wrapperCount := 0; layer.IsValid() && wrapperCount < maxWrappers; {
		kind, parent, value := layout.Read(layer)
		switch kind {
		case layout.Root:
			return atRoot, hasUnsafeValue
		case layout.Pair:
			hasUnsafeValue = hasUnsafeValue || isUnsafeValue(value)
			if atHolder == inheritedChain {
				atHolder = nestedChain
			}
		case layout.Foreign:
			info := lookUpTypeInfo(layer.Type())
			switch {
			case info.isHolder:
				return atHolder, hasUnsafeValue
			case info.isRecycled || info.isOpaque || info.hasReferences || len(info.parentFields) > 1:
				return unknownChain, hasUnsafeValue
			case layer.Type() != boundaryType:
				atRoot, atHolder = wrappedChain, wrappedChain
				wrapperCount++
			case atHolder == inheritedChain:
				atHolder = nestedChain
			}
			parent = info.parentFields[0].readParent(layer)
		}
		layer = parent
	}
	return unknownChain, hasUnsafeValue
}

// isUnsafeValue reports whether a task must not be given value itself.
func isUnsafeValue(value reflect.Value) bool {
	if clonesText && value.IsValid() && (value.Type() == labelsType || reflectcopy.HasText(value.Type())) {
		return true
	}
	return recycled.Find(value) != nil
}
