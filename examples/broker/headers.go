package broker

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/propagation"
)

const tenantHeader = "tenant"

type tenantKey struct{}

// WithTenant returns a context that belongs to tenant.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// Tenant returns the tenant that ctx belongs to.
func Tenant(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}

// Publish sends data with ctx's tenant and trace, in headers whose names are in
// lower case.
func Publish(ctx context.Context, js jetstream.Publisher, subject string, data []byte) error {
	fields := propagation.MapCarrier{tenantHeader: Tenant(ctx)}
	propagation.TraceContext{}.Inject(ctx, fields)
	msg := nats.NewMsg(subject)
	msg.Data = data
	for name, value := range fields {
		msg.Header.Set(name, value)
	}
	_, err := js.PublishMsg(ctx, msg)
	return err
}

// withProducerContext adds to ctx the tenant and trace in a message's header.
// NATS keeps the letter case of a header's name, and producers differ in it, so
// propagation.HeaderCarrier, which looks only for "Traceparent", misses some.
func withProducerContext(ctx context.Context, header nats.Header) context.Context {
	fields := propagation.MapCarrier{}
	for name := range header {
		fields[strings.ToLower(name)] = header.Get(name)
	}
	return propagation.TraceContext{}.Extract(WithTenant(ctx, fields[tenantHeader]), fields)
}
