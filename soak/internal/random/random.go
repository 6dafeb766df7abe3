// Package random abstracts random choices, so that either math/rand or a property test can
// make them.
package random

// A Source makes random choices. In every choice, 0 is the simplest.
type Source interface{ IntN(n int) int }

// OneIn returns true with probability 1/n.
func OneIn(source Source, n int) bool { return source.IntN(n) == n-1 }

// Choose returns one element of all.
func Choose[T any](source Source, all ...T) T { return all[source.IntN(len(all))] }
