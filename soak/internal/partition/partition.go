// Package partition describes the tree of partitions that the tests submit to.
package partition

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/soak/internal/random"
)

// A Level is one of a fixture's executors, each derived from another by the options of
// one level.
type Level uint8

// The levels, which Levels describes.
const (
	DefaultLevel Level = iota
	Limited
	PerTenant
	Ordered
	UnlimitedPerTenant
	LimitedPerTenant
	PerTenantOrdered
	PerTenantLimited
	LimitedPerTenantOrdered
	Weighted
	QueueLimited
	QueueLimitedOrdered
	WeightedQueueLimitedPerTenant
	LevelCount
)

// A KeyKind is the key that divides a level into partitions.
type KeyKind uint8

// The kinds of key.
const (
	Unkeyed    KeyKind = iota // WithLimit, or only WithWeight
	ByTenant                  // WithLimitPerKey
	ByEndpoint                // WithOrderPerKey
)

// Levels gives each level's options, and the level that it is added to.
var Levels = [LevelCount]struct {
	Name    string
	parent  Level
	KeyKind KeyKind
	limit   int // at first; 0 for none
}{
	DefaultLevel:            {Name: "default"},
	Limited:                 {"limit 2", DefaultLevel, Unkeyed, 2},
	PerTenant:               {"2 per tenant", DefaultLevel, ByTenant, 2},
	Ordered:                 {"in order", DefaultLevel, ByEndpoint, 1},
	UnlimitedPerTenant:      {"unlimited per tenant", DefaultLevel, ByTenant, 0},
	LimitedPerTenant:        {"limit 2/1 per tenant", Limited, ByTenant, 1},
	PerTenantOrdered:        {"2 per tenant/in order", PerTenant, ByEndpoint, 1},
	PerTenantLimited:        {"2 per tenant/limit 1", PerTenant, Unkeyed, 1},
	LimitedPerTenantOrdered: {"limit 2/1 per tenant/in order", LimitedPerTenant, ByEndpoint, 1},

	Weighted:                      {"weight 3", DefaultLevel, Unkeyed, 0},
	QueueLimited:                  {"limit 2, queue limit 1", DefaultLevel, Unkeyed, 2},
	QueueLimitedOrdered:           {"in order, queue limit 1", DefaultLevel, ByEndpoint, 1},
	WeightedQueueLimitedPerTenant: {"weight 3/1 per tenant, weight 2, queue limit 0", Weighted, ByTenant, 1},
}

// Weight returns the argument of the level's WithWeight, or the default.
func (l Level) Weight() int {
	switch l {
	case Weighted:
		return 3
	case WeightedQueueLimitedPerTenant:
		return 2
	}
	return 1
}

// HasQueueLimit reports whether the level has the option WithQueueLimit.
func (l Level) HasQueueLimit() bool {
	return l == QueueLimited || l == QueueLimitedOrdered || l == WeightedQueueLimitedPerTenant
}

// QueueLimit returns the argument of that option.
func (l Level) QueueLimit() int {
	if l == WeightedQueueLimitedPerTenant {
		return 0
	}
	return 1
}

// The numbers of distinct keys.
const (
	TenantCount   = 3
	EndpointCount = 2
)

// An ID identifies a partition by its level and the keys that it reads. The zero ID is the
// default partition.
type ID struct {
	Level            Level
	Tenant, Endpoint uint8
}

// newID omits the keys that no option of l reads, so that IDs compare with ==.
func newID(l Level, tenant, endpoint uint8) ID {
	id := ID{Level: l}
	for ; l != DefaultLevel; l = Levels[l].parent {
		switch Levels[l].KeyKind {
		case ByTenant:
			id.Tenant = tenant
		case ByEndpoint:
			id.Endpoint = endpoint
		}
	}
	return id
}

// NewRandomID returns a partition of any level.
func NewRandomID(source random.Source) ID {
	return newID(Level(source.IntN(int(LevelCount))), uint8(source.IntN(TenantCount)), uint8(source.IntN(EndpointCount)))
}

func (l ID) String() string {
	return fmt.Sprintf("[%s, keys %d %d]", Levels[l.Level].Name, l.Tenant, l.Endpoint)
}

// IsDefault reports whether this is the default partition.
func (l ID) IsDefault() bool { return l.Level == DefaultLevel }

// keyIndex returns the tenant or the endpoint, whichever the innermost level reads.
func (l ID) keyIndex() uint8 {
	return [...]uint8{Unkeyed: 0, ByTenant: l.Tenant, ByEndpoint: l.Endpoint}[Levels[l.Level].KeyKind]
}

// IsOrdered reports whether the partition is an ordered key.
func (l ID) IsOrdered() bool { return Levels[l.Level].KeyKind == ByEndpoint }

// Parent returns the enclosing partition.
func (l ID) Parent() ID { return newID(Levels[l.Level].parent, l.Tenant, l.Endpoint) }

// NextTenant returns the same partition of another tenant, or l if its level reads no tenant.
func (l ID) NextTenant() ID { return newID(l.Level, (l.Tenant+1)%TenantCount, l.Endpoint) }

// Path returns the partitions that contain a task of this one, outermost first, without the
// default partition.
func (l ID) Path() (path []ID) {
	for ; !l.IsDefault(); l = l.Parent() {
		path = append(path, l)
	}
	slices.Reverse(path)
	return path
}

// ContextKey is the context key of a submission's *ID.
type ContextKey struct{}

// A poolKey is the key that the pool gets for a tenant or an endpoint. The generation changes
// at each audit, so a pool that retained old keys would grow the heap.
type poolKey struct {
	generation int64
	index      uint8
}

// NewExecutors derives an executor for each level from base.
func NewExecutors(base *contextexec.ContextExecutor, generation *atomic.Int64) (all [LevelCount]*contextexec.ContextExecutor) {
	tenant := func(ctx context.Context) poolKey {
		return poolKey{generation.Load(), ctx.Value(ContextKey{}).(*ID).Tenant}
	}
	endpoint := func(ctx context.Context) poolKey {
		return poolKey{generation.Load(), ctx.Value(ContextKey{}).(*ID).Endpoint}
	}
	all[DefaultLevel] = base
	for l := DefaultLevel + 1; l < LevelCount; l++ {
		var opts []contextexec.Option
		switch level := Levels[l]; {
		case level.KeyKind == ByTenant:
			opts = append(opts, contextexec.WithLimitPerKey(tenant, level.limit))
		case level.KeyKind == ByEndpoint:
			opts = append(opts, contextexec.WithOrderPerKey(endpoint))
		case level.limit > 0:
			opts = append(opts, contextexec.WithLimit(level.limit))
		}
		if l.Weight() > 1 {
			opts = append(opts, contextexec.WithWeight(l.Weight()))
		}
		if l.HasQueueLimit() {
			opts = append(opts, contextexec.WithQueueLimit(l.QueueLimit()))
		}
		all[l] = all[Levels[l].parent].With(opts...)
	}
	return all
}
