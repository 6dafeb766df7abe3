package partitions

import (
	"errors"

	"github.com/ctxpool/ctxpool/internal/partitionkey"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

var (
	errNoKeys  = errors.New("the executor's innermost level has no keys")
	errOrdered = errors.New("an ordered key runs one task at a time, and cannot have another limit")
)

// SetLimit changes the limit of l, or the default for its keys. A limit of 0 is none.
func (t *Tree) SetLimit(l *Level, limit int) error {
	if l.isOrdered {
		return errOrdered
	}
	l.limit = toPermitCount(limit)
	for n := range l.Nodes {
		if l.keys == nil {
			t.setNodeLimit(n, l.limit)
			continue
		}
		for child := range n.Children {
			t.applyKeySettings(child)
		}
	}
	return nil
}

// SetKeyLimit overrides the limit of one key of l. A limit of 0 removes the override.
func (t *Tree) SetKeyLimit(l *Level, key any, limit int) error {
	if l.isOrdered {
		return errOrdered
	}
	return t.changeOverride(l, key, func(o *override) { o.limit = min(limit, scheduler.Unlimited) })
}

// SetKeyWeight overrides the weight of one key of l. A weight of 0 removes the override.
func (t *Tree) SetKeyWeight(l *Level, key any, weight int) error {
	return t.changeOverride(l, key, func(o *override) { o.weight = min(weight, maxWeight) })
}

func (t *Tree) changeOverride(l *Level, value any, change func(*override)) error {
	if l.keys == nil {
		return errNoKeys
	}
	key, err := l.keys.convert(value)
	if err != nil {
		return err
	}
	l.setOverride(key, change)
	for n := range l.Nodes {
		if child := n.byKey.Get(key); child != nil {
			t.applyKeySettings(child)
		}
	}
	return nil
}

func (l *Level) setOverride(key partitionkey.Key, change func(*override)) {
	o := l.overrides.Get(key)
	change(&o)
	if o == (override{}) {
		l.overrides.Delete(key)
	} else {
		l.overrides.Set(key, o)
	}
}

func (t *Tree) applyKeySettings(n *Node) {
	limit, weight := n.level.settingsOf(n.key)
	t.scheduler.SetWeight(n.Partition, weight)
	t.setNodeLimit(n, limit)
}

func (t *Tree) setNodeLimit(n *Node, limit int) {
	t.scheduler.SetLimit(n.Partition, limit)
	t.admission.NoteChange(n.Scope)
}
