package partitionkey

import "github.com/ctxpool/ctxpool/internal/shrinkmap"

// A Map is a shrinkmap.Map for the Keys of one converter. It stores an integer or a string
// under its own type, for which Go's maps are several times as fast.
type Map[V any] struct {
	byNumber shrinkmap.Map[uint64, V]
	byText   shrinkmap.Map[string, V]
	byKey    shrinkmap.Map[Key, V]
}

// Get returns the value for key, or the zero V.
func (m *Map[V]) Get(key Key) V {
	switch {
	case key.format != textFormat:
		return m.byNumber.Get(key.number)
	case key.identity == nil:
		return m.byText.Get(key.text)
	}
	return m.byKey.Get(key)
}

// Set stores value under key.
func (m *Map[V]) Set(key Key, value V) {
	switch {
	case key.format != textFormat:
		m.byNumber.Set(key.number, value)
	case key.identity == nil:
		m.byText.Set(key.text, value)
	default:
		m.byKey.Set(key, value)
	}
}

// Delete removes key.
func (m *Map[V]) Delete(key Key) {
	switch {
	case key.format != textFormat:
		m.byNumber.Delete(key.number)
	case key.identity == nil:
		m.byText.Delete(key.text)
	default:
		m.byKey.Delete(key)
	}
}
