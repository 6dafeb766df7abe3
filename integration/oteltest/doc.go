// Package oteltest tests otelpool against OpenTelemetry's SDK. It is in this
// module so that the SDK stays out of ctxpool's go.mod.
package oteltest
