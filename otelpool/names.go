package otelpool

import (
	"cmp"
	"runtime/debug"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
)

const (
	module = "github.com/ctxpool/ctxpool"
	scope  = module + "/otelpool"
)

const (
	poolKey            = attribute.Key("ctxpool.pool.name")
	executorKey        = attribute.Key("ctxpool.executor.name")
	outcomeKey         = attribute.Key("ctxpool.task.outcome")
	queueTimeKey       = attribute.Key("ctxpool.task.queue.duration")
	rejectionReasonKey = attribute.Key("ctxpool.rejection.reason")
	abortReasonKey     = attribute.Key("ctxpool.abort.reason")
)

// These names are stable in OpenTelemetry's semantic conventions. Importing
// them from a semconv package would force a recent release on every program.
const (
	errorTypeKey        = attribute.Key("error.type")
	exceptionEvent      = "exception"
	exceptionTypeKey    = attribute.Key("exception.type")
	exceptionMessageKey = attribute.Key("exception.message")
	exceptionStackKey   = attribute.Key("exception.stacktrace")
)

var (
	successOutcome = outcomeKey.String("success")
	failureOutcome = outcomeKey.String("failure")
	abortOutcome   = outcomeKey.String("abort")
)

// toValidUTF8 makes a user's string exportable. OTLP and Prometheus reject a whole
// batch if one of its strings is not UTF-8.
func toValidUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// scopeVersion returns the version of ctxpool that the program was built with.
var scopeVersion = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return findModuleVersion(cmp.Or(info, new(debug.BuildInfo)))
})

func findModuleVersion(info *debug.BuildInfo) string {
	const unreleased = "(devel)" // as the go command writes it
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == module {
			return cmp.Or(cmp.Or(m.Replace, m).Version, unreleased)
		}
	}
	return unreleased
}
