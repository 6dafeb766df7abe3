package recycled

import (
	"context"
	"reflect"

	"github.com/ctxpool/ctxpool/internal/snapshot/reflectcopy"
)

// An Adapter reads and copies one type of recycled object, which it is given as the
// reflect.Value of a pointer. Its functions may be called only if CanRead is true. They
// return the zero Value for an object that is sealed or has an unexpected layout.
type Adapter struct {
	// Clone, if not nil, returns a copy that the framework will not recycle.
	Clone func(object reflect.Value) reflect.Value
	// Entries, if not nil, returns the values that handlers have stored in the object.
	Entries func(object reflect.Value) (_ []Entry, ok bool)
	// SetEntry stores a value in a result of Clone.
	SetEntry func(clone reflect.Value, key, value any)
	// RequestContext, if not nil, returns the context of the request that the object serves.
	RequestContext func(object reflect.Value) reflect.Value
	// SetRequestContext, if not nil, replaces that context in a result of Clone.
	SetRequestContext func(clone reflect.Value, ctx context.Context)
	// SelfKey, if not nil, is a key that the object answers with itself. Such an object has
	// a lock, and only a clone's entries may be read.
	SelfKey any

	handlerFrames []framePattern
	isUnpooled    func(object reflect.Value) bool // reads only fields that never change
	isReleased    func(object reflect.Value) bool // reads only what the object's Value method does
}

// An Entry is a key and its value. Either may be sealed.
type Entry struct{ Key, Value reflect.Value }

// adapters is indexed by formatTypeName. A recycled type that has no adapter is always
// withheld. Echo has none because its store cannot be listed under its lock.
var adapters = map[string]*Adapter{
	"github.com/gin-gonic/gin.Context":       &ginAdapter,
	"github.com/valyala/fasthttp.RequestCtx": &fasthttpAdapter,
	"github.com/gofiber/fiber.DefaultCtx":    &fiberAdapter, // version 3
	"github.com/gofiber/fiber.Ctx":           &fiberAdapter, // version 2
	"github.com/go-chi/chi.Context": {
		// With http.TimeoutHandler as middleware, the outermost method is not ServeHTTP.
		handlerFrames:  []framePattern{{module: "github.com/go-chi/chi", function: ".(*Mux).", outermost: ".ServeHTTP"}},
		Clone:          cloneExportedFields,
		RequestContext: func(route reflect.Value) reflect.Value { return readField(route, "parentCtx") },
	},
	"github.com/cloudwego/hertz/pkg/app.RequestContext": {
		handlerFrames: []framePattern{{module: "github.com/cloudwego/hertz", function: "/route.(*Engine).ServeHTTP"}},
		Clone:         cloneHertzContext,
		Entries:       readKeysField,
		SetEntry:      callSetMethod,
	},
	"github.com/kataras/iris/context.Context": {
		handlerFrames: []framePattern{{module: "github.com/kataras/iris", function: "/router.(*Router).ServeHTTP"}},
		Clone:         func(c reflect.Value) reflect.Value { return callMethod(c.MethodByName("Clone")) },
		Entries:       func(c reflect.Value) ([]Entry, bool) { return ReadEntrySlice(readField(c, "values")) },
		SetEntry: func(c reflect.Value, key, value any) {
			if store := callMethod(c.MethodByName("Values")); store.IsValid() {
				callSetMethod(store, key, value)
			}
		},
		RequestContext: func(c reflect.Value) reflect.Value { return readRequestContext(readIrisRequest(c)) },
		SetRequestContext: func(c reflect.Value, ctx context.Context) {
			callMethod(c.MethodByName("ResetRequest"), copyRequest(readIrisRequest(c), ctx))
		},
	},
}

// FindAdapter returns the adapter for objects of type t, or nil.
func FindAdapter(t reflect.Type) *Adapter { return lookUpType(t).adapter }

// CanRead reports whether the framework can neither recycle nor write object during the
// current call: the caller is on a handler's goroutine, or object is in no pool.
func (a *Adapter) CanRead(object reflect.Value) bool {
	return a.isUnpooledObject(object) || isCalledFrom(a.handlerFrames)
}

// IsReleased reports whether object is known to be back in its framework's pool.
func (a *Adapter) IsReleased(object reflect.Value) bool {
	return a.isReleased != nil && a.isReleased(object)
}

func (a *Adapter) isUnpooledObject(object reflect.Value) bool {
	return a != nil && a.isUnpooled != nil && a.isUnpooled(object)
}

// cloneExportedFields copies the plain data in an object's exported fields, which works
// on a sealed object too.
func cloneExportedFields(object reflect.Value) reflect.Value {
	clone := reflect.New(object.Type().Elem())
	for i := range clone.Elem().NumField() {
		from, to := object.Elem().Field(i), clone.Elem().Field(i)
		if to.CanSet() && from.Kind() != reflect.Interface && !from.IsZero() {
			cloned, _ := reflectcopy.Clone(from)
			to.Set(cloned)
		}
	}
	return clone
}

// cloneHertzContext also clones the path parameters' strings, which Copy shares.
func cloneHertzContext(c reflect.Value) reflect.Value {
	clone := callMethod(c.MethodByName("Copy"))
	if params := readField(clone, "Params"); params.CanSet() {
		cloned, _ := reflectcopy.Clone(params)
		params.Set(cloned)
	}
	return clone
}

func readIrisRequest(c reflect.Value) reflect.Value {
	if request := callMethod(c.MethodByName("Request")); request.IsValid() {
		return request
	}
	return readField(c, "request")
}
