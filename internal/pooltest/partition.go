package pooltest

import (
	"context"

	"github.com/ctxpool/ctxpool/contextexec"
)

// EndpointKey is the context key that WithEndpoint sets.
const EndpointKey Key = "endpoint"

// WithEndpoint returns a context with a second partition key, in addition to its identity.
func WithEndpoint(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, EndpointKey, name)
}

// GetEndpoint returns the name that WithEndpoint set, or "".
func GetEndpoint(ctx context.Context) string {
	name, _ := ctx.Value(EndpointKey).(string)
	return name
}

// LimitPerUser limits each identity to n running tasks.
func LimitPerUser(n int) contextexec.Option { return contextexec.WithLimitPerKey(GetUser, n) }

// LimitPerEndpoint limits each endpoint to n running tasks.
func LimitPerEndpoint(n int) contextexec.Option { return contextexec.WithLimitPerKey(GetEndpoint, n) }

// OrderPerUser runs each identity's tasks in order.
func OrderPerUser() contextexec.Option { return contextexec.WithOrderPerKey(GetUser) }

// ForEachLimitOption calls f with each option that lets n of one user's tasks run at once.
func (fx *Fixture) ForEachLimitOption(n int, f func(limit contextexec.Option)) {
	fx.RunVariant("WithLimit", func() { f(contextexec.WithLimit(n)) })
	fx.RunVariant("WithLimitPerKey", func() { f(LimitPerUser(n)) })
}

// ForEachSerialOption calls f with each option that lets one of a user's tasks run at a
// time.
func (fx *Fixture) ForEachSerialOption(f func(partition contextexec.Option)) {
	fx.ForEachLimitOption(1, f)
	fx.RunVariant("WithOrderPerKey", func() { f(OrderPerUser()) })
}

// executorOptions returns the options for the executor of each [Pool].
func (fx *Fixture) executorOptions() []contextexec.Option {
	if !fx.Partitioned {
		return nil
	}
	return []contextexec.Option{contextexec.WithLimit(100), contextexec.WithLimitPerKey(func(context.Context) int { return 0 }, 0)}
}
