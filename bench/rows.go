package main

import (
	"runtime"
	"slices"
	"testing"
	"time"
)

var (
	allThreadCounts     = []int{3, 24, 200}
	extremeThreadCounts = []int{3, 200}
)

// listWorkloads returns the workloads in table order. The simulations run under t.
func listWorkloads(t *testing.T) []workload {
	return slices.Concat(
		listRealRequests("json", "JSON round trips", jsonTask),
		listRealRequests("template", "HTML templates", templateTask),
		listRealRequests("regexp", "regular expression matches", regexpTask),
		[]workload{newIsolationWorkload(t), newOverloadWorkload(t)},
		listScheduledWorkloads(),
		listRequests("empty", "requests, each of 10 empty tasks", variant{body: emptyTask, batchSize: 10}.expand(allThreadCounts, 8, 64)),
		[]workload{newLatencyWorkload("median", 50), newLatencyWorkload("p99", 99)},
		listThroughputWorkloads(),
	)
}

// listRequests returns a row in which each request is a Group, or else a Map.
func listRequests(name, title string, variants []variant) []workload {
	group := workload{
		name: name + "/Group", title: title, subtitle: "`Group`",
		variants:       variants,
		ctxpool:        timeExecutorFanOut(runRequests, newGroupMapper),
		peers:          []contender{timePeerFanOut("errgroup", runRequests, mapWithErrgroup)},
		sampleDuration: 35 * time.Millisecond,
	}
	mapped := group
	mapped.name, mapped.subtitle = name+"/Map", "`Map`"
	mapped.ctxpool = timeExecutorFanOut(runRequests, newMapMapper)
	return []workload{group, mapped}
}

func listRealRequests(name, description string, body taskBody) []workload {
	coreCount := runtime.GOMAXPROCS(0)
	variants := variant{body: body, minBatchSize: 5, batchSize: 20}.expand([]int{coreCount, 12 * coreCount}, 4*coreCount, 16*coreCount)
	workloads := listRequests(name, "requests, each of 5 to 20 "+description, variants)
	for i := range workloads {
		workloads[i].baseline = new(timePeerFanOut("CPU time over cores", runRequests, mapSequentially))
		workloads[i].sampleDuration = 60 * time.Millisecond // long enough to include garbage collections
	}
	return workloads
}

// listScheduledWorkloads returns the workloads that use nesting, calls or partitions.
func listScheduledWorkloads() []workload {
	return []workload{{
		name: "recursive", title: "recursive `Map`, 10 µs leaves",
		variants:       variant{body: newArithmeticTask(10 * time.Microsecond), batchSize: 512}.expand(allThreadCounts, 1),
		ctxpool:        timeExecutorFanOut(runTrees, newMapMapper),
		peers:          []contender{timePeerFanOut("errgroup", runTrees, mapWithErrgroup)},
		sampleDuration: 100 * time.Millisecond,
	}, {
		name: "mixed", title: "`Go` and `Call` on one pool, with a `Call` for every 2 or 20 empty tasks",
		variants: slices.Concat(
			variant{body: emptyTask, batchSize: 2}.expand(extremeThreadCounts, 8),
			variant{body: emptyTask, batchSize: 20}.expand(extremeThreadCounts, 8)),
		ctxpool:        timeClient(mixGoAndCall),
		peers:          timeLibraries(mixSubmitAndWait),
		sampleDuration: 30 * time.Millisecond,
	}, {
		name: "weighted", title: "8 weighted tenants, empty tasks",
		variants:       variant{body: emptyTask, keyCount: 8}.expand(allThreadCounts, 1, 8),
		ctxpool:        timeClient(submitToWeightedKeys),
		peers:          []contender{timeSubpools(computeWeightedLimit)},
		sampleDuration: 60 * time.Millisecond,
	}, {
		name: "ordered", title: "700 ordered keys, empty tasks",
		variants:       variant{body: emptyTask, keyCount: 700}.expand(allThreadCounts, 1, 8),
		ctxpool:        timeClient(submitToOrderedKeys),
		peers:          []contender{timeSubpools(func(variant, int) int { return 1 })},
		sampleDuration: 60 * time.Millisecond,
	}}
}

func newLatencyWorkload(statistic string, percentile int) workload {
	return workload{
		name: "latency/" + statistic, title: "one empty task at a time", subtitle: statistic,
		variants: variant{body: emptyTask}.expand(extremeThreadCounts, 1),
		ctxpool: func(adapterName string) contender {
			return timeLatency(poolClient(submitToPool).bindAdapter(adapterName), percentile)
		},
		peers:          []contender{timeLatency(libraryClient(submitWithoutContext).bindLibrary(antsLibrary), percentile)},
		sampleDuration: 80 * time.Millisecond,
	}
}

// listThroughputWorkloads returns the workloads that submit long runs of independent tasks.
func listThroughputWorkloads() []workload {
	const submitTitle, sequenceTitle = "empty tasks from 1 to 64 submitters", "a long sequence of empty tasks"
	submitVariants := variant{body: emptyTask}.expand(extremeThreadCounts, 1, 8, 64)
	return []workload{{
		name: "submit/Pool.Go", title: submitTitle, subtitle: "`Pool.Go`",
		variants:       submitVariants,
		ctxpool:        timeClient(submitToPool),
		peers:          timeLibraries(submitWithoutContext),
		sampleDuration: 20 * time.Millisecond,
	}, {
		name: "submit/executor.Go", title: submitTitle, subtitle: "the executor's `Go`",
		variants:       submitVariants,
		ctxpool:        timeClient(submitToExecutor),
		peers:          timeLibraries(submitWithManualPropagation),
		sampleDuration: 20 * time.Millisecond,
	}, {
		name: "done", title: "tasks that select on `Done`",
		variants:       variant{body: doneTask}.expand(extremeThreadCounts, 1, 16),
		ctxpool:        timeClient(submitToExecutor),
		peers:          timeLibraries(submitWithManualPropagation),
		sampleDuration: 30 * time.Millisecond,
	}, {
		name: "long/Map", title: sequenceTitle, subtitle: "`Map`",
		variants: variant{body: emptyTask, batchSize: 100_000}.expand(allThreadCounts, 1),
		ctxpool:  timeExecutorFanOut(runRequests, newMapMapper),
		peers: []contender{
			timeConcMap("conc", func(variant) int { return 0 }),
			timeConcMap("conc with a limit", func(v variant) int { return v.threadCount }),
		},
		sampleDuration: 40 * time.Millisecond,
	}, {
		name: "long/Stream", title: sequenceTitle, subtitle: "`Stream`",
		variants:       variant{body: emptyTask}.expand(allThreadCounts, 1),
		ctxpool:        timeClient(streamWithExecutor),
		peers:          mapSlice([]implementation{{"conc", openConcStream}, {"rill", openRillStream}}, timeThroughput),
		sampleDuration: 40 * time.Millisecond,
	}}
}
