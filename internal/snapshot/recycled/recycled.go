// Package recycled recognises the objects that frameworks reuse from one request to the
// next, and copies those that can be copied safely.
//
// The rule is to deny by default: every object whose type a recycling framework declares
// counts as recycled, except for a few long-lived types. So a new or renamed type is safe.
// An [Adapter] can copy one such type. The package imports no framework, and the tests
// against the real ones are in integration/frameworks.
package recycled

import (
	"context"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// frameworkPaths lists the import paths, without major versions, under which recycling
// frameworks and their middleware declare types.
var frameworkPaths = []string{
	"github.com/astaxie/beego/context", "github.com/beego/beego/context", "github.com/beego/beego/server/web",
	"github.com/cloudwego/hertz", "github.com/hertz-contrib",
	"github.com/cloudwego/kitex/pkg/rpcinfo",
	"github.com/gin-gonic", "github.com/gin-contrib",
	"github.com/go-chi",
	"github.com/gofiber/fiber", "github.com/gofiber/contrib", "github.com/gofiber/websocket",
	"github.com/kataras/iris", "github.com/iris-contrib",
	"github.com/labstack/echo", "github.com/labstack/echo-contrib",
	"github.com/valyala/fasthttp", "github.com/fasthttp",
}

// longLivedTypes lists the frameworks' types that outlive every request.
var longLivedTypes = []string{
	"github.com/beego/beego/server/web.HttpServer",
	"github.com/cloudwego/hertz/pkg/app/client.Client",
	"github.com/cloudwego/hertz/pkg/app/server.Hertz",
	"github.com/cloudwego/hertz/pkg/route.Engine",
	"github.com/gin-gonic/gin.Engine",
	"github.com/gin-gonic/gin.RouterGroup",
	"github.com/go-chi/chi.Mux",
	"github.com/gofiber/fiber.App",
	"github.com/gofiber/fiber.Group",
	"github.com/gofiber/fiber/client.Client",
	"github.com/gofiber/fiber/middleware/session.Store",
	"github.com/kataras/iris.Application",
	"github.com/labstack/echo.Echo",
	"github.com/labstack/echo.Group",
	"github.com/valyala/fasthttp.Client",
	"github.com/valyala/fasthttp.HostClient",
	"github.com/valyala/fasthttp.Server",
}

// AliasesBuffers reports whether the program links a framework whose strings point into
// buffers that it reuses. That is assumed of a program that was built without module data.
func AliasesBuffers() bool {
	build, ok := debug.ReadBuildInfo()
	if !ok || build.Main.Path == "" && len(build.Deps) == 0 {
		return true
	}
	return slices.ContainsFunc(build.Deps, func(module *debug.Module) bool {
		path := removeMajorVersion(module.Path)
		return path == "github.com/valyala/fasthttp" || path == "github.com/cloudwego/hertz"
	})
}

func removeMajorVersion(path string) string {
	isMajorVersion := func(element string) bool {
		digits, ok := strings.CutPrefix(element, "v")
		return ok && digits != "" && strings.Trim(digits, "0123456789") == ""
	}
	return strings.Join(slices.DeleteFunc(strings.Split(path, "/"), isMajorVersion), "/")
}

func formatTypeName(t reflect.Type) string { return removeMajorVersion(t.PkgPath()) + "." + t.Name() }

func isFrameworkPath(path string) bool {
	path = removeMajorVersion(path) + "/"
	return slices.ContainsFunc(frameworkPaths, func(prefix string) bool { return strings.HasPrefix(path, prefix+"/") })
}

// IsLongLived reports whether t is a pointer to a framework's app, router or client.
func IsLongLived(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && slices.Contains(longLivedTypes, formatTypeName(t.Elem()))
}

// IsInterface reports whether t is an interface type that a framework declares.
func IsInterface(t reflect.Type) bool {
	return t.Kind() == reflect.Interface && isFrameworkPath(t.PkgPath())
}

// IsPointer reports whether t is a pointer to a recycled type.
func IsPointer(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && isFrameworkPath(t.Elem().PkgPath()) && !IsLongLived(t)
}

// A typeInfo says how a type relates to recycled objects.
type typeInfo struct {
	isRecycled  bool     // a value that is not zero refers to recycled memory
	isContainer bool     // a value's fields or elements may
	adapter     *Adapter // nil if the type cannot be copied
}

var typeInfos sync.Map // from reflect.Type to *typeInfo

func lookUpType(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	info := new(typeInfo)
	switch t.Kind() {
	case reflect.Pointer:
		info.isRecycled = IsPointer(t) || embedsRecycledContext(t)
		info.adapter = adapters[formatTypeName(t.Elem())]
	case reflect.Slice: // the array behind gin.Params, for example, is recycled
		info.isRecycled = isFrameworkPath(t.PkgPath()) || IsPointer(t.Elem()) || IsInterface(t.Elem())
	case reflect.Array:
		info.isContainer = mayHoldObject(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			info.isRecycled = info.isRecycled || field.Type.Kind() == reflect.Slice && isFrameworkPath(t.PkgPath())
			info.isContainer = info.isContainer || mayHoldObject(field.Type)
		}
	}
	typeInfos.Store(t, info)
	return info
}

func mayHoldObject(t reflect.Type) bool {
	info := lookUpType(t)
	return info.isRecycled || info.isContainer || t.Kind() == reflect.Interface
}

// embedsRecycledContext reports whether the pointer type t is a custom context type, which
// embeds the framework's struct and is recycled with it.
func embedsRecycledContext(t reflect.Type) bool {
	if t.Elem().Kind() != reflect.Struct || !t.Implements(reflect.TypeFor[context.Context]()) {
		return false
	}
	return slices.ContainsFunc(slices.Collect(t.Elem().Fields()), func(field reflect.StructField) bool {
		return field.Anonymous && IsPointer(reflect.PointerTo(field.Type))
	})
}

// Find returns the type of the recycled object that v is, or that the struct or array v
// holds, or nil. It reads nothing that a framework may be writing.
func Find(v reflect.Value) reflect.Type {
	switch v.Kind() {
	case reflect.Interface:
		return Find(v.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Struct:
	default:
		return nil
	}
	info := lookUpType(v.Type())
	switch {
	case info.isRecycled && !v.IsZero() && !info.adapter.isUnpooledObject(v):
		return v.Type()
	case info.isContainer && v.Kind() == reflect.Array:
		return findInParts(v.Len(), v.Index)
	case info.isContainer:
		return findInParts(v.NumField(), v.Field)
	}
	return nil
}

func findInParts(count int, part func(index int) reflect.Value) reflect.Type {
	for i := range count {
		if found := Find(part(i)); found != nil {
			return found
		}
	}
	return nil
}
