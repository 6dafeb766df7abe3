package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
)

func (s *series) computeMedian() sample {
	return sample{
		cost:        computePercentile(mapSlice(s.samples, func(s sample) float64 { return s.cost }), 50),
		allocations: computePercentile(mapSlice(s.samples, func(s sample) float64 { return s.allocations }), 50),
	}
}

func (c comparison) findBestPeer() *series {
	return slices.MinFunc(c.peers, func(a, b *series) int { return cmp.Compare(a.computeMedian().cost, b.computeMedian().cost) })
}

func computeGeometricMean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}

func formatNanoseconds(nanoseconds float64) string {
	switch {
	case nanoseconds >= 1e6:
		return fmt.Sprintf("%.1f ms", nanoseconds/1e6)
	case nanoseconds >= 1e3:
		return fmt.Sprintf("%.1f µs", nanoseconds/1e3)
	}
	return fmt.Sprintf("%.0f ns", nanoseconds)
}

func formatEnvironment(opts options) string {
	return fmt.Sprintf("%s %s/%s, GOMAXPROCS %d, ctxpool on %s, medians of %d samples\n", runtime.Version(),
		runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), strings.Join(opts.adapterNames, ", "), opts.sampleCount)
}

// A summary holds one workload's text for each table column.
type summary struct{ subtitle, peerNames, ratio, ctxpoolCost, peerCost, overhead string }

func summarizeResult(r result) summary {
	var peerNames []string
	var ratios, ctxpoolCosts, peerCosts, baselineRatios []float64
	for _, c := range r.comparisons {
		peer := c.findBestPeer()
		peerCost := peer.computeMedian().cost
		peerNames = append(peerNames, peer.name)
		peerCosts = append(peerCosts, peerCost)
		for _, s := range c.ctxpool {
			cost := s.computeMedian().cost
			ctxpoolCosts = append(ctxpoolCosts, cost)
			ratios = append(ratios, peerCost/cost)
			if c.baseline != nil {
				baselineRatios = append(baselineRatios, cost/c.baseline.computeMedian().cost)
			}
		}
	}
	slices.Sort(peerNames)
	formatCost := r.formatCost
	if formatCost == nil {
		formatCost = formatNanoseconds
	}
	s := summary{
		subtitle:    r.subtitle,
		peerNames:   strings.Join(slices.Compact(peerNames), " or "),
		ratio:       fmt.Sprintf("%.2fx (%.2f to %.2f)", computeGeometricMean(ratios), slices.Min(ratios), slices.Max(ratios)),
		ctxpoolCost: formatCost(computeGeometricMean(ctxpoolCosts)),
		peerCost:    formatCost(computeGeometricMean(peerCosts)),
	}
	if len(baselineRatios) > 0 {
		s.overhead = fmt.Sprintf("%+.0f%%", 100*(computeGeometricMean(baselineRatios)-1))
	}
	return s
}

func formatTable(results []result) string {
	var table strings.Builder
	table.WriteString("| workload | best peer | ratio (range) | ctxpool | peer | above CPU time over cores |\n|---|---|--:|--:|--:|--:|\n")
	for len(results) > 0 {
		count := 1
		for count < len(results) && results[count].title == results[0].title {
			count++
		}
		table.WriteString(formatRow(results[0].title, mapSlice(results[:count], summarizeResult)))
		results = results[count:]
	}
	return table.String()
}

// formatRow separates the values of a row's workloads with semicolons, unless they are all equal.
func formatRow(title string, summaries []summary) string {
	joinColumn := func(column func(summary) string) string {
		return strings.Join(slices.Compact(mapSlice(summaries, column)), "; ")
	}
	if subtitles := joinColumn(func(s summary) string { return s.subtitle }); subtitles != "" {
		title += ": " + subtitles
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", title,
		joinColumn(func(s summary) string { return s.peerNames }),
		joinColumn(func(s summary) string { return s.ratio }),
		joinColumn(func(s summary) string { return s.ctxpoolCost }),
		joinColumn(func(s summary) string { return s.peerCost }),
		joinColumn(func(s summary) string { return s.overhead }))
}

// formatDetails lists every series' medians, and the best peer's cost divided by its own.
func formatDetails(results []result) string {
	var details strings.Builder
	for _, r := range results {
		for _, c := range r.comparisons {
			peer := c.findBestPeer()
			fmt.Fprintf(&details, "%s %v\n", r.name, peer.variant)
			for _, s := range c.listSeries() {
				median := s.computeMedian()
				cost := fmt.Sprintf("%.1f ns", median.cost)
				if r.formatCost != nil {
					cost = r.formatCost(median.cost)
				}
				fmt.Fprintf(&details, "  %-26s %16s %7.2fx", s.name, cost, peer.computeMedian().cost/median.cost)
				if r.sampleDuration > 0 {
					fmt.Fprintf(&details, " %7.2f allocations", median.allocations)
				}
				details.WriteString("\n")
			}
		}
	}
	return details.String()
}
