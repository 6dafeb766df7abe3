package contextexec_test

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

func TestWeightOfPayingTenantAmongFreeTenants(t *testing.T) {
	testCases := []struct {
		spec         string
		weight       int
		freeDuration time.Duration
	}{
		{"?max=8", 20, 100 * time.Millisecond},
		{"?max=8", 5, 500 * time.Millisecond},
		{"?max=24", 10, 300 * time.Millisecond},
	}
	for _, testCase := range testCases {
		runSubtestOnPool(t, fmt.Sprint(testCase), testCase.spec, func(t *testing.T, pool *factory.Pool) {
			tenants := contextexec.New(pool, pooltest.LimitPerUser(0))
			assertNoError(t, tenants.SetKeyWeight("paying", testCase.weight))
			loads := []tenantLoad{{tenants, "paying", 100 * time.Millisecond}}
			for index := range 20 {
				loads = append(loads, tenantLoad{tenants, strconv.Itoa(index), testCase.freeDuration})
			}
			shares := measureRunTimeShares(t, pool, 20*time.Second, loads...)
			assertShare(t, "the paying tenant", shares[0], float64(testCase.weight)/float64(testCase.weight+20))
			utilization := 0.0
			for _, share := range shares {
				utilization += share
			}
			assertInRange(t, "utilization", utilization, 0.999, 1.001)
		})
	}
}

func TestWeightOfLevel(t *testing.T) {
	weight, perKey := contextexec.WithWeight(3), pooltest.LimitPerUser(0)
	testCases := map[string]struct {
		parentOptions, options []contextexec.Option
		expectedShare          float64
	}{
		"default":             {nil, []contextexec.Option{perKey}, 0.5},
		"no level":            {nil, []contextexec.Option{weight}, 0.75},
		"limit":               {nil, []contextexec.Option{contextexec.WithLimit(8), weight}, 0.75},
		"whole keyed level":   {nil, []contextexec.Option{perKey, weight}, 0.75},
		"only the last level": {nil, []contextexec.Option{contextexec.WithLimit(8), perKey, weight}, 0.5},
		"not a parent level":  {[]contextexec.Option{contextexec.WithLimit(8)}, []contextexec.Option{weight}, 0.5},
	}
	for name, testCase := range testCases {
		runSubtestOnPool(t, name, "?max=8", func(t *testing.T, pool *factory.Pool) {
			weighted := contextexec.New(pool, testCase.parentOptions...).With(testCase.options...)
			shares := measureRunTimeShares(t, pool, 10*time.Second,
				tenantLoad{weighted, "a", 200 * time.Millisecond},
				tenantLoad{weighted, "b", 200 * time.Millisecond},
				tenantLoad{contextexec.New(pool, contextexec.WithLimit(8)), "", 70 * time.Millisecond})
			assertShare(t, "the weighted executor", shares[0]+shares[1], testCase.expectedShare)
		})
	}
}

func TestWeightOfIdleSibling(t *testing.T) {
	runOnPool(t, "?max=8", func(t *testing.T, pool *factory.Pool) {
		paying := contextexec.New(pool, contextexec.WithWeight(100))
		assertNoError(t, paying.Run(t.Context(), pooltest.SucceedingTask))
		free := contextexec.New(pool, contextexec.WithWeight(1))
		submitCopies(t.Context(), t, free, 20, blockUntilCancelled)
		synctest.Wait()
		assertEqual(t, "the executor's Stats", free.Stats(), contextexec.Stats{Running: 8, Queued: 12})
	})
}

func TestIsolationOptionsWithInvalidValues(t *testing.T) {
	options := map[string]contextexec.Option{
		"WithWeight(0)":        contextexec.WithWeight(0),
		"WithWeight(-1)":       contextexec.WithWeight(-1),
		"WithQueueLimit(-1)":   contextexec.WithQueueLimit(-1),
		"WithQueueTimeout(-1)": contextexec.WithQueueTimeout(-1),
	}
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		for name, option := range options {
			if err := contextexec.New(pool, option).Go(t.Context(), pooltest.SucceedingTask); err == nil {
				t.Errorf("Go under %s returned nil, expected an error", name)
			}
		}
	})
}
