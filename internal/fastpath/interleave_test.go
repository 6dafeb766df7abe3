//go:build interleave

package fastpath

import (
	"testing"

	"github.com/ctxpool/ctxpool/internal/interleave"
)

func TestInterleavedUseWithClosing(t *testing.T) {
	interleave.Explore(t, 1000, func(t *testing.T) { raceWithOwner(t, 6, 5, interleave.Point) })
}
