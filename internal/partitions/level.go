// Package partitions maps an executor's levels and a task's keys to the partitions of a
// pool. A partition exists only while it is in use, so a key with no unfinished task takes
// no memory.
//
// A [Level] is what one option such as WithLimit adds to an executor. A [Route] is a level
// and a task's keys. A [Tree] resolves a route to a [Node], which joins the scheduler's and
// the admission's state of one partition. The caller serializes all calls but those of
// [Level.FindRoute].
package partitions

import (
	"context"
	"fmt"
	"reflect"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/partitionkey"
	"github.com/ctxpool/ctxpool/internal/scheduler"
	"github.com/ctxpool/ctxpool/internal/shrinkmap"
)

// A Level has one partition inside each partition of its outer level. If it is keyed, that
// one has no limit, and has a child for each key in use. So the keys compete with the
// level's siblings as one partition.
//
// Name, SetWeight and SetQueueLimit may be used only before its first task.
type Level struct {
	Name string // of its executor

	outer      *Level
	limit      int // of each key, if it is keyed
	weight     int // of the whole level
	queueLimit int // of each key, if it is keyed
	isOrdered  bool
	keys       *keyFunctions // nil if it is not keyed
	keyCount   int           // of the keyed levels from the outermost to this one

	only      *Node                       // its node, if no outer level is keyed
	byParent  shrinkmap.Map[*Node, *Node] // its nodes otherwise
	overrides partitionkey.Map[override]
}

type keyFunctions struct {
	find    func(context.Context) (partitionkey.Key, error)
	convert func(any) (partitionkey.Key, error)
}

// An override is the settings of one key. A zero field has no effect.
type override struct{ limit, weight int }

// NewLevel returns a level without keys inside outer, which may be nil. A limit of 0 is none.
func NewLevel(outer *Level, limit int) *Level {
	l := &Level{weight: 1, queueLimit: admission.NoQueueLimit, outer: outer, limit: toPermitCount(limit)}
	if outer != nil {
		l.keyCount = outer.keyCount
	}
	return l
}

// NewKeyedLevel is like NewLevel, but each result of keyOf has a partition with that limit.
func NewKeyedLevel[K comparable](outer *Level, keyOf func(context.Context) K, limit int) *Level {
	l, convert := NewLevel(outer, limit), partitionkey.NewConverter[K]()
	l.keyCount++
	l.keys = &keyFunctions{
		find: func(ctx context.Context) (partitionkey.Key, error) { return convert(keyOf(ctx)) },
		convert: func(value any) (partitionkey.Key, error) {
			keyType := reflect.TypeFor[K]()
			key, isK := value.(K)
			if !isK && (value != nil || keyType.Kind() != reflect.Interface) {
				return partitionkey.Key{}, fmt.Errorf("the key has type %T, but the executor's keys have type %v", value, keyType)
			}
			return convert(key)
		},
	}
	return l
}

// NewOrderedLevel returns a keyed level whose partitions run one task at a time, in order.
func NewOrderedLevel[K comparable](outer *Level, keyOf func(context.Context) K) *Level {
	l := NewKeyedLevel(outer, keyOf, 1)
	l.isOrdered = true
	return l
}

func toPermitCount(limit int) int {
	if limit == 0 {
		return scheduler.Unlimited
	}
	return min(limit, scheduler.Unlimited)
}

// maxWeight keeps sums of weights from overflowing. A larger weight acts like this one.
const maxWeight = 1 << 20

// SetWeight sets the weight of the whole level.
func (l *Level) SetWeight(weight int) { l.weight = min(weight, maxWeight) }

// SetQueueLimit sets the queue limit of the level, or of each of its keys.
func (l *Level) SetQueueLimit(limit int) { l.queueLimit = min(limit, scheduler.Unlimited) }

// Outer returns the level that l is inside, or nil.
func (l *Level) Outer() *Level { return l.outer }

// IsKeyed reports whether l has a partition for each key.
func (l *Level) IsKeyed() bool { return l.keys != nil }

// IsOrdered reports whether each key of l runs its tasks in order.
func (l *Level) IsOrdered() bool { return l.isOrdered }

// Limit returns the limit of l, or the default for its keys.
func (l *Level) Limit() int { return l.limit }

// Nodes yields the partitions of l, one for each partition of the outer level. Those of its
// keys are their children.
func (l *Level) Nodes(yield func(*Node) bool) {
	if l.only != nil {
		yield(l.only)
		return
	}
	for _, n := range l.byParent.All {
		if !yield(n) {
			return
		}
	}
}

// A Route names a partition, which need not exist. The zero Route names the root.
type Route struct {
	level     *Level
	firstKey  partitionkey.Key // most routes have at most one, and so allocate nothing
	otherKeys []partitionkey.Key
}

// IsRoot reports whether r names the default partition.
func (r *Route) IsRoot() bool { return r.level == nil }

// FindRoute calls the key functions of l and its outer levels, once each, and fills r,
// which is zero. It is safe for concurrent use.
func (l *Level) FindRoute(ctx context.Context, r *Route) error {
	if l.outer != nil && l.outer.keyCount > 0 {
		if err := l.outer.FindRoute(ctx, r); err != nil {
			return err
		}
	}
	r.level = l
	if l.keys == nil {
		return nil
	}
	key, err := l.keys.find(ctx)
	if l.keyCount == 1 {
		r.firstKey = key
	} else {
		r.otherKeys = append(r.otherKeys, key)
	}
	return err
}

func (r *Route) keyAt(l *Level) partitionkey.Key {
	if l.keyCount == 1 {
		return r.firstKey
	}
	return r.otherKeys[l.keyCount-2]
}
