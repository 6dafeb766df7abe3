package bubble

import (
	"testing"
	"time"

	"github.com/ctxpool/ctxpool/soak/internal/expect"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
)

func TestRunWithHang(t *testing.T) {
	expect.ErrorContaining(t, Run(t, new(fixture.Tracker), func() error { time.Sleep(time.Hour); return nil }), "the function hung")
}
