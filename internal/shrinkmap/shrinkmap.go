// Package shrinkmap is a map that releases the memory of a burst, which Go's own map keeps.
package shrinkmap

import "maps"

// minPeak is the size up to which a map is never rebuilt.
const minPeak = 1024

// A Map is empty when zero. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	items map[K]V
	peak  int // the most that items has held
}

// Get returns the value for key, or the zero V.
func (m *Map[K, V]) Get(key K) V { return m.items[key] }

// Set stores value under key.
func (m *Map[K, V]) Set(key K, value V) {
	if m.items == nil {
		m.items = make(map[K]V)
	}
	m.items[key] = value
	m.peak = max(m.peak, len(m.items))
}

// Delete removes key. It rebuilds the map when that has shrunk to an eighth of its peak.
func (m *Map[K, V]) Delete(key K) {
	delete(m.items, key)
	if m.peak > minPeak && len(m.items) < m.peak/8 {
		m.items, m.peak = maps.Collect(m.All), len(m.items)
	}
}

// All yields the keys and values.
func (m *Map[K, V]) All(yield func(K, V) bool) { maps.All(m.items)(yield) }
