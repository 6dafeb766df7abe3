package leak

import (
	"testing"

	"github.com/ctxpool/ctxpool/soak/internal/expect"
)

func TestCheckerWithLeaks(t *testing.T) {
	c := new(Checker)
	c.RecordBaseline()
	expect.ErrorContaining(t, c.CheckHeap(0, 2<<20), "heap grew")
	stop := make(chan struct{})
	defer close(stop)
	for range c.baseline.others + 1 { // more than can have ended meanwhile
		go func() { <-stop }()
	}
	expect.ErrorContaining(t, c.CheckGoroutines(0), "leaked")
}
