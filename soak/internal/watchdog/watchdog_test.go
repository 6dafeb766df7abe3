package watchdog

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/soak/internal/expect"
)

func TestWatchWithHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := make(chan struct{})
		defer close(stop)
		w := &Watchdog{Output: io.Discard, Timeout: time.Minute}
		expect.ErrorContaining(t, w.Watch("blocked", 1, func() string { return "" }, func() (string, error) { <-stop; return "", nil }), t.Name())
	})
}
