package otelpool

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/ctxpool/ctxpool/factory"
)

// sentinels names the errors whose Go types do not identify them.
var sentinels = []struct {
	err  error
	name string
}{
	{factory.ErrGoexit, "goexit"},
	{context.DeadlineExceeded, "context.DeadlineExceeded"},
	{context.Canceled, "context.Canceled"},
	{factory.ErrQueueTimeout, "factory.ErrQueueTimeout"}, // before ErrFull, which it also matches
	{factory.ErrFull, "factory.ErrFull"},
	{factory.ErrClosed, "factory.ErrClosed"},
	{factory.ErrDeadlock, "factory.ErrDeadlock"},
}

// classifyError returns the value of error.type for err, and the panic in err if
// there is one. It never uses err's text, because each distinct value starts a
// new series of measurements.
func classifyError(err error) (name string, panicked *factory.PanicError) {
	defer func() {
		if recover() != nil { // most often a nil pointer that was returned as an error
			name = formatTypeName(err)
		}
	}()
	if p, ok := errors.AsType[*factory.PanicError](err); ok {
		return "panic", p
	}
	var typed interface{ ErrorType() string }
	if errors.As(err, &typed) && typed.ErrorType() != "" {
		return toValidUTF8(typed.ErrorType()), nil
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			return s.name, nil
		}
	}
	return formatTypeName(unwrapStandardWrappers(err)), nil
}

// unwrapStandardWrappers removes the layers that fmt.Errorf and errors.Join add. Of joined
// errors it takes the first, which in an outcome is the task's own.
func unwrapStandardWrappers(err error) error {
	for {
		t := reflect.TypeOf(err)
		if t.Kind() != reflect.Pointer || (t.Elem().PkgPath() != "fmt" && t.Elem().PkgPath() != "errors") {
			return err
		}
		inner := errors.Unwrap(err)
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			inner = cmp.Or(joined.Unwrap()...)
		}
		if inner == nil {
			return err
		}
		err = inner
	}
}

// formatTypeName formats the type of err as OpenTelemetry's own Go instrumentation does.
func formatTypeName(err error) string {
	t := reflect.TypeOf(err)
	if t.PkgPath() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}
