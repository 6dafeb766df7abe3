package tasktree

import (
	"slices"
	"testing"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/bubble"
	"github.com/ctxpool/ctxpool/soak/internal/expect"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// Each case breaks an assumption of the audit, so that the pool seems to be at fault.
func TestAuditOfInvalidPrograms(t *testing.T) {
	for expected, c := range map[string]struct {
		level  partition.Level
		change func(root, inner *batch)
	}{
		"deadlock": {partition.Ordered, func(_, inner *batch) { inner.partition.Level = partition.Ordered }},
		"2 active tasks in": {partition.DefaultLevel, func(root, _ *batch) {
			for _, n := range root.members {
				n.execution.Partition.Level = partition.LimitedPerTenant
			}
		}},
	} {
		p := &Program{config: fixture.Config{PoolConfig: factory.Config{Max: 2}, FakeClock: true}}
		root := &batch{program: p, join: joinMap, partition: partition.ID{Level: c.level}}
		root.members = []*node{{batch: root, duration: 1}, {batch: root, duration: 1}}
		inner := &batch{program: p, parent: root.members[0], join: joinCall}
		inner.members = []*node{{batch: inner}}
		root.members[0].children = []*batch{inner}
		p.roots, p.nodes = []*batch{root}, slices.Concat(root.members, inner.members)
		c.change(root, inner)
		tracker := new(fixture.Tracker)
		expect.ErrorContaining(t, bubble.Run(t, tracker, func() error { _, err := p.Run(tracker); return err }), expected)
	}
}
