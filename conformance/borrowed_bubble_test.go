package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	pondlib "github.com/alitto/pond"
	pondv2lib "github.com/alitto/pond/v2"
	workerpoollib "github.com/gammazero/workerpool"
	antslib "github.com/panjf2000/ants/v2"

	"github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/adapters/pond"
	"github.com/ctxpool/ctxpool/adapters/pondv2"
	"github.com/ctxpool/ctxpool/adapters/workerpool"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// RunShared uses the real clock, because a borrowed library need not work in a
// bubble. These do, so the cases that need exact time run on them here.
func TestBorrowedPoolsOnFakeClock(t *testing.T) {
	borrowAnts := func(nonblocking bool) func(int) (pooltest.Library, error) {
		return func(size int) (pooltest.Library, error) {
			p, err := antslib.NewPool(size, antslib.WithNonblocking(nonblocking))
			return pooltest.Library{Borrow: ants.Borrow(p), Stop: func() { _ = p.ReleaseTimeout(time.Minute) }}, err
		}
	}
	for name, newLibrary := range map[string]func(size int) (pooltest.Library, error){
		"ants":              borrowAnts(false),
		"non-blocking ants": borrowAnts(true),
		"pond": func(size int) (pooltest.Library, error) {
			p := pondlib.New(size, 16)
			return pooltest.Library{Borrow: pond.Borrow(p), Stop: func() {
				p.StopAndWait()
				time.Sleep(time.Second) // for the adapter's watcher to look again
			}}, nil
		},
		"pondv2": func(size int) (pooltest.Library, error) {
			ctx, stop := context.WithCancel(context.Background()) // its Stop is fatal in a bubble
			return pooltest.Library{Borrow: pondv2.Borrow(pondv2lib.NewPool(size, pondv2lib.WithContext(ctx))), Stop: stop}, nil
		},
		"workerpool": func(size int) (pooltest.Library, error) {
			p := workerpoollib.New(size)
			return pooltest.Library{Borrow: workerpool.Borrow(p), Stop: p.StopWait}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			runner := &pooltest.Runner{LibraryConstructor: newLibrary, Timeout: progressTimeout, InBubble: true}
			runCases(t, runner, slices.Concat(utilizationCases, hungTaskCases))
		})
	}
}
