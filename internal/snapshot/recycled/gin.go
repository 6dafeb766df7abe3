package recycled

import (
	"context"
	"reflect"
)

var ginAdapter = Adapter{
	handlerFrames:  []framePattern{{module: "github.com/gin-gonic/gin", function: ".(*Engine).handleHTTPRequest"}},
	isUnpooled:     isGinContextUnpooled,
	SelfKey:        "_gin-gonic/gin/contextkey",
	Clone:          func(c reflect.Value) reflect.Value { return callMethod(c.MethodByName("Copy")) },
	Entries:        readKeysField,
	SetEntry:       callSetMethod,
	RequestContext: func(c reflect.Value) reflect.Value { return readRequestContext(readField(c, "Request")) },
	SetRequestContext: func(c reflect.Value, ctx context.Context) {
		request := readField(c, "Request")
		request.Set(copyRequest(request, ctx))
	},
}

// isGinContextUnpooled recognises the results of Copy and of CreateTestContext. An engine
// sets the params field once, when it allocates a context, and Copy does not set it. A test
// context's engine has no handler, so none of its pooled contexts can reach a user.
func isGinContextUnpooled(c reflect.Value) bool {
	if params := readField(c, "params"); params.Kind() == reflect.Pointer && params.IsNil() {
		return true
	}
	isEmpty := func(name string) bool {
		field := readField(c, "engine", name)
		return field.Kind() == reflect.Slice && field.Len() == 0
	}
	return isEmpty("trees") && isEmpty("allNoRoute")
}

// FindGinContext returns the *gin.Context that answers ctx's lookups, or nil.
func FindGinContext(ctx context.Context) context.Context {
	c, ok := ctx.Value(ginAdapter.SelfKey).(context.Context)
	if !ok || FindAdapter(reflect.TypeOf(c)) != &ginAdapter {
		return nil
	}
	return c
}
