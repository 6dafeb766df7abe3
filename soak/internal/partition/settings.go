package partition

import (
	"cmp"
	"fmt"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/soak/internal/random"
)

// A Setter is the name of an executor's method that changes a level at run time.
type Setter string

// The setters.
const (
	SetLimit     Setter = "SetLimit"
	SetKeyLimit  Setter = "SetKeyLimit"
	SetKeyWeight Setter = "SetKeyWeight"
)

// A Change is a call of a Setter, with the value N, for a partition's level or key.
type Change struct {
	Setter    Setter
	Partition ID
	N         int
}

// NewRandomChange returns a Change of id, which may be invalid.
func NewRandomChange(source random.Source, id ID) Change {
	return Change{random.Choose(source, SetLimit, SetKeyLimit, SetKeyWeight), id, random.Choose(source, 1, 3, 0, 1, 2, -1)}
}

func (c Change) String() string { return fmt.Sprintf("%s(%d) on %v", c.Setter, c.N, c.Partition) }

// IsValid reports whether the setter must succeed. Otherwise it must return an error.
func (c Change) IsValid() bool {
	isKeyed := Levels[c.Partition.Level].KeyKind != Unkeyed
	return c.N >= 0 && !c.Partition.IsDefault() && (isKeyed || c.Setter == SetLimit) &&
		(!c.Partition.IsOrdered() || c.Setter == SetKeyWeight)
}

// Call calls the setter of e, which is the executor of the partition's level.
func (c Change) Call(e *contextexec.ContextExecutor, generation int64) error {
	key := poolKey{generation, c.Partition.keyIndex()}
	switch c.Setter {
	case SetKeyLimit:
		return e.SetKeyLimit(key, c.N)
	case SetKeyWeight:
		return e.SetKeyWeight(key, c.N)
	}
	return e.SetLimit(c.N)
}

// Settings are the limits and weights that a series of changes has produced.
type Settings struct {
	limits                [LevelCount]int
	keyLimits, keyWeights [LevelCount][max(TenantCount, EndpointCount)]int // 0 for no override
}

// NewSettings returns the Settings of new executors.
func NewSettings() (s Settings) {
	for l := range LevelCount {
		s.limits[l] = Levels[l].limit
	}
	return s
}

// Apply records c, unless it is invalid.
func (s *Settings) Apply(c Change) {
	switch id := c.Partition; {
	case !c.IsValid():
	case c.Setter == SetKeyLimit:
		s.keyLimits[id.Level][id.keyIndex()] = c.N
	case c.Setter == SetKeyWeight:
		s.keyWeights[id.Level][id.keyIndex()] = c.N
	default:
		s.limits[id.Level] = c.N
	}
}

// Limit returns the limit on the running tasks of id, or 0 for none.
func (s *Settings) Limit(id ID) int {
	return cmp.Or(s.keyLimits[id.Level][id.keyIndex()], s.limits[id.Level])
}

// KeyWeight returns the weight of id among the keys of its level.
func (s *Settings) KeyWeight(id ID) int { return cmp.Or(s.keyWeights[id.Level][id.keyIndex()], 1) }

// ListOverrideRemovals returns the changes that remove every key's overrides.
func (s *Settings) ListOverrideRemovals() (changes []Change) {
	for l := range LevelCount {
		for i := range s.keyLimits[l] {
			id := newID(l, uint8(i), uint8(i))
			if s.keyLimits[l][i] != 0 {
				changes = append(changes, Change{SetKeyLimit, id, 0})
			}
			if s.keyWeights[l][i] != 0 {
				changes = append(changes, Change{SetKeyWeight, id, 0})
			}
		}
	}
	return changes
}
