package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func Example() {
	main()
	// Output: runs as customer-42: [3 4]
}

func TestThroughputUnderOverload(t *testing.T) {
	const capacityPerSecond = 160 // 8 permits, and two queries of 25 ms for each request
	for _, loadFactor := range []int{2, 10} {
		t.Run(fmt.Sprint(loadFactor, "x"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool, exec, err := openPool(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				var clients sync.WaitGroup
				var successCount atomic.Int64
				sendForTwoSeconds := func() {
					rate := capacityPerSecond * loadFactor
					for index := range 2 * rate {
						clients.Go(func() {
							request := context.WithValue(t.Context(), tenantKey{}, fmt.Sprint("tenant-", index%4))
							request, cancel := context.WithTimeout(request, time.Second)
							defer cancel()
							if _, err := handleRequest(request, exec, []string{"tea", "cake"}); err == nil {
								successCount.Add(1)
							}
						})
						time.Sleep(time.Second / time.Duration(rate))
					}
				}

				sendForTwoSeconds() // the backlog reaches its steady state
				successCount.Store(0)
				sendForTwoSeconds()
				successRate := successCount.Load() / 2
				t.Logf("%d successes per second", successRate)
				if expected := int64(capacityPerSecond * 95 / 100); successRate < expected {
					t.Errorf("%d successes per second, expected at least %d", successRate, expected)
				}
				clients.Wait()
				if err := pool.Shutdown(t.Context()); err != nil {
					t.Error(err)
				}
			})
		})
	}
}
