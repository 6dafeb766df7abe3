package model

import (
	"fmt"
	"slices"

	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// A competitor is what competes with its siblings for permits.
type competitor struct {
	kind      competitorKind
	partition partition.ID
}

type competitorKind string

const (
	wholeLevel  competitorKind = "the level of" // with all its keys
	oneKey      competitorKind = "the key"
	directTasks competitorKind = "the tasks directly in"
)

// getCompetitorPath returns the competitors that a task in id belongs to, outermost first. Two
// paths first differ at a pair of siblings.
func getCompetitorPath(id partition.ID) (path []competitor) {
	for _, inner := range id.Path() {
		level := inner.Parent()
		level.Level = inner.Level
		path = append(path, competitor{wholeLevel, level}, competitor{oneKey, inner})
	}
	return append(path, competitor{directTasks, id})
}

// getRank returns the running tasks of c, less excludedCount, divided by its weight.
func (m *model) getRank(c competitor, excludedCount int) int {
	weight := 1
	switch c.kind {
	case wholeLevel:
		weight = c.partition.Level.Weight()
	case oneKey:
		weight = m.settings.KeyWeight(c.partition)
	}
	runningCount := m.countEntries(running, func(e entry) bool { return slices.Contains(getCompetitorPath(e.Partition), c) })
	return (runningCount - excludedCount) / weight
}

// intersectQueues returns a copy of the first model, whose queue holds only what is queued in
// all.
func intersectQueues(models []*model) *model {
	c := models[0].clone()
	for _, m := range models[1:] {
		c.queue = slices.DeleteFunc(c.queue, func(i int) bool { return m.entries[i].state != queued })
	}
	return c
}

// auditFairness takes the models before and after a step. It returns an error if a task has
// started although a sibling with fewer running tasks for its weight had a startable one.
func auditFairness(before, after *model) error {
	var started []partition.ID
	for i, e := range after.entries {
		if e.dispatched && !before.entries[i].dispatched {
			if e.state != running { // it held a permit during the step, so the ranks are unknown
				return nil
			}
			started = append(started, e.Partition)
		}
	}
	for _, i := range after.queue {
		if !slices.Contains(before.queue, i) {
			continue
		}
		for _, id := range started {
			if err := after.compareRanks(id, after.entries[i].Partition); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *model) compareRanks(started, waiting partition.ID) error {
	if started == waiting {
		return nil
	}
	startedPath, waitingPath := getCompetitorPath(started), getCompetitorPath(waiting)
	depth := 0
	for startedPath[depth] == waitingPath[depth] {
		depth++
	}
	winner, loser := startedPath[depth], waitingPath[depth]
	if m.limitsAllow(waiting.Path()[depth/2:]) && m.getRank(winner, 1) > m.getRank(loser, 0) {
		return fmt.Errorf("%v started a task, although %v had fewer running for its weight", winner, loser)
	}
	return nil
}
