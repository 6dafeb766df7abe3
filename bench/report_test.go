package main

import (
	"strings"
	"testing"
)

// newSeriesWithMedian returns a series whose other samples are outliers.
func newSeriesWithMedian(name string, median float64) *series {
	return &series{name: name, samples: []sample{{cost: 1e9}, {cost: 1}, {cost: median}}}
}

func newComparison(ctxpoolCost, firstPeerCost, secondPeerCost float64) comparison {
	return comparison{
		ctxpool: []*series{newSeriesWithMedian("ctxpool", ctxpoolCost)},
		peers:   []*series{newSeriesWithMedian("first", firstPeerCost), newSeriesWithMedian("second", secondPeerCost)},
	}
}

func TestTableRows(t *testing.T) {
	withBaseline := newComparison(2200, 1100, 5000)
	withBaseline.baseline = newSeriesWithMedian("baseline", 2000)
	table := formatTable([]result{
		{workload{title: "best peer per variant"}, []comparison{newComparison(10, 20, 90), newComparison(10, 160, 80)}},
		{workload{title: "baseline"}, []comparison{withBaseline}},
		{workload{title: "shared", subtitle: "a"}, []comparison{newComparison(10, 30, 90)}},
		{workload{title: "shared", subtitle: "b"}, []comparison{newComparison(20, 40, 90)}},
	})
	expected := `|---|---|--:|--:|--:|--:|
| best peer per variant | first or second | 4.00x (2.00 to 8.00) | 10 ns | 40 ns |  |
| baseline | first | 0.50x (0.50 to 0.50) | 2.2 µs | 1.1 µs | +10% |
| shared: a; b | first | 3.00x (3.00 to 3.00); 2.00x (2.00 to 2.00) | 10 ns; 20 ns | 30 ns; 40 ns |  |
`
	if !strings.HasSuffix(table, expected) {
		t.Errorf("the table is\n%s\nexpected it to end with\n%s", table, expected)
	}
}
