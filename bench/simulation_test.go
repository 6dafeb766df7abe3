package main

import (
	"testing"
	"time"
)

func TestQuickTenantLatencyOnIdlePool(t *testing.T) {
	for _, s := range newResult(newIsolationWorkload(t), []string{"ants"}).comparisons[0].listSeries() {
		latency := time.Duration(s.measure(variant{threadCount: 16, keyCount: 1}, 0).cost)
		if latency != quickTaskDuration {
			t.Errorf("%s: virtual p99 is %v, expected %v", s.name, latency, quickTaskDuration)
		}
	}
}

func TestGoodputBelowCapacity(t *testing.T) {
	for _, s := range newResult(newOverloadWorkload(t), []string{"ants"}).comparisons[0].listSeries() {
		goodputPercent := 100 / s.measure(variant{threadCount: 16, batchSize: 2, loadPercent: 50}, 0).cost
		if goodputPercent < 45 || goodputPercent > 55 {
			t.Errorf("%s: goodput is %.0f%% of capacity, expected the offered 50%%", s.name, goodputPercent)
		}
	}
}

func TestQuickTenantLatencyOnFullPool(t *testing.T) {
	for _, s := range newResult(newIsolationWorkload(t), []string{"ants"}).comparisons[0].listSeries() {
		latency := time.Duration(s.measure(s.variant, 0).cost)
		if latency <= quickTaskDuration {
			t.Errorf("%s: virtual p99 is %v, expected a queueing delay above %v", s.name, latency, quickTaskDuration)
		}
	}
}
