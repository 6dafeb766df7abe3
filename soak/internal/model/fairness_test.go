package model

import (
	"testing"

	"github.com/ctxpool/ctxpool/soak/internal/expect"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

func TestFairnessAuditWithStartBeyondWeight(t *testing.T) {
	weight := partition.Weighted.Weight()
	m := &model{max: weight + 1, entries: make([]entry, weight+2), settings: partition.NewSettings()}
	for i := range m.entries {
		m.entries[i].Partition.Level = partition.Weighted
		m.enqueue(i)
	}
	m.entries[weight+1].Partition.Level = partition.DefaultLevel
	startTask := func(i int) error {
		before := m.clone()
		m.start(i)
		return auditFairness(before, m)
	}
	for i := range weight {
		if err := startTask(i); err != nil {
			t.Fatal(err)
		}
	}
	expect.ErrorContaining(t, startTask(weight), "had fewer running")
}
