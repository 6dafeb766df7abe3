package recycled

import "reflect"

// fasthttpFrames has the functions that call a handler and keep its RequestCtx out of the
// pool until it returns. Body stream writers and hijack handlers run outside them.
var fasthttpFrames = []framePattern{
	{module: "github.com/valyala/fasthttp", function: ".(*Server).serveConn"},
	{module: "github.com/valyala/fasthttp", function: ".TimeoutWithCodeHandler."},
	{module: "github.com/valyala/fasthttp", function: "/fasthttpadaptor.NewFastHTTPHandler."},
	{module: "github.com/gofiber/fiber", function: ".(*App).next"},
	{module: "github.com/gofiber/fiber", function: "/middleware/timeout."},
}

var fasthttpAdapter = Adapter{
	handlerFrames: fasthttpFrames,
	Clone:         cloneRequestCtx,
	Entries:       readUserValues,
	SetEntry:      setUserValue,
}

var fiberAdapter = Adapter{
	handlerFrames: fasthttpFrames,
	Entries:       func(c reflect.Value) ([]Entry, bool) { return readUserValues(readFiberRequestCtx(c)) },
	isReleased: func(c reflect.Value) bool {
		request := readFiberRequestCtx(c)
		return request.Kind() == reflect.Pointer && request.IsNil()
	},
}

type userValueVisitor interface {
	VisitUserValuesAll(visit func(key, value any))
}

func readUserValues(c reflect.Value) (entries []Entry, ok bool) {
	visitor, ok := assertType[userValueVisitor](c)
	if !ok {
		return ReadEntrySlice(readField(c, "Request", "userValues"))
	}
	visitor.VisitUserValuesAll(func(key, value any) {
		entries = append(entries, Entry{reflect.ValueOf(key), reflect.ValueOf(value)})
	})
	return entries, true
}

// cloneRequestCtx returns a RequestCtx that belongs to no connection, and has a copy of
// c's request and user values.
func cloneRequestCtx(c reflect.Value) reflect.Value {
	visitor, ok := assertType[userValueVisitor](c)
	request, clone := readField(c, "Request"), reflect.New(c.Type().Elem())
	initMethod := clone.MethodByName("Init")
	if !ok || !request.CanAddr() || !initMethod.IsValid() || initMethod.Type().NumIn() != 3 {
		return reflect.Value{}
	}
	nilLogger := reflect.Zero(initMethod.Type().In(2))
	callMethod(initMethod, request.Addr(), callMethod(c.MethodByName("RemoteAddr")), nilLogger)
	visitor.VisitUserValuesAll(func(key, value any) { setUserValue(clone, key, value) })
	return clone
}

func setUserValue(c reflect.Value, key, value any) {
	callMethod(c.MethodByName("SetUserValue"), reflect.ValueOf(key), reflect.ValueOf(&value).Elem())
}

func readFiberRequestCtx(c reflect.Value) reflect.Value {
	if request := callMethod(c.MethodByName("RequestCtx")); request.IsValid() {
		return request
	}
	return readField(c, "fasthttp") // in version 2, or if c is sealed
}

// IsFiberContextKey reports whether key is that of the user value in which fiber keeps a
// request's context. Its Context method is not used, because that may write the user values.
func IsFiberContextKey(key reflect.Value) bool {
	if key.Kind() == reflect.String {
		return key.String() == "__local_user_context__" // version 2
	}
	return key.Type().Name() == "contextKey" && key.IsZero() && formatTypeName(key.Type()) == "github.com/gofiber/fiber.contextKey"
}
