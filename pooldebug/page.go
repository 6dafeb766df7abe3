package pooldebug

import (
	"bytes"
	_ "embed"
	"html/template"
	"path"
	"sync"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"formatCount":    formatCount,
		"formatDuration": formatDuration,
		"formatText":     formatText,
		"baseName":       path.Base,
	}).Parse(pageSource))
})

// A poolView is an Inspection in the form that the template draws.
type poolView struct {
	factory.Inspection
	IsSaturated          bool // every permit is in use, and tasks wait
	RunningBar, QueueBar bar
	Partitions           []partitionRow
	TaskTables           []taskTable
}

// A bar is a length from 0 to 100 percent.
type bar struct {
	Percent   float64
	IsAtLimit bool
}

// A partitionRow is a partition or, if IsOmission is set, the omitted children of one.
type partitionRow struct {
	factory.PartitionInfo
	Depth                         int
	IsOmission                    bool
	RunningBar, QueueBar, WaitBar bar
}

type taskTable struct {
	factory.TaskSummary
	Title, Class, AgeHeading string // AgeHeading is empty if the tasks have no age
	Rows                     []taskRow
}

type taskRow struct {
	factory.TaskGroup
	CountBar bar
}

func encodeHTML(body *bytes.Buffer, result report) error {
	views := make([]poolView, len(result.Pools))
	for i, inspection := range result.Pools {
		views[i] = newPoolView(inspection)
	}
	return pageTemplate().Execute(body, views)
}

func newPoolView(inspection factory.Inspection) poolView {
	stats := inspection.Stats
	view := poolView{
		Inspection:  inspection,
		IsSaturated: stats.Running >= stats.Max && stats.Queued+stats.Blocked > 0,
		RunningBar:  newBar(stats.Running, stats.Max),
		QueueBar:    newBar(stats.Queued, stats.Queue),
		TaskTables: []taskTable{
			newTaskTable("Running tasks", "running", "Longest run", inspection.Running),
			newTaskTable("Queued tasks", "queued", "Oldest wait", inspection.Queued),
		},
	}
	if stats.Blocked > 0 {
		view.TaskTables = append(view.TaskTables, newTaskTable("Blocked submitters", "queued", "", inspection.Blocked))
	}
	view.addPartitionRows(inspection.Root, 0)
	return view
}

func newBar[T int | time.Duration](value, fullScale T) bar {
	if value == 0 {
		return bar{}
	}
	return bar{Percent: 100 * float64(value) / float64(max(fullScale, value))}
}

// addPartitionRows adds p and its descendants. The bars of a column have the same scale.
func (v *poolView) addPartitionRows(p factory.PartitionInfo, depth int) {
	row := partitionRow{
		PartitionInfo: p, Depth: depth,
		RunningBar: newBar(p.Running, v.Stats.Max),
		QueueBar:   newBar(p.Queued, v.Root.Queued),
		WaitBar:    newBar(p.OldestWait, v.Root.OldestWait),
	}
	if !p.Keyed { // the limits of a keyed level are those of each key
		row.RunningBar.IsAtLimit = p.Limit > 0 && p.Running >= p.Limit
		row.QueueBar.IsAtLimit = p.QueueLimit >= 0 && p.Queued >= max(p.QueueLimit, 1)
	}
	v.Partitions = append(v.Partitions, row)
	for _, child := range p.Children {
		v.addPartitionRows(child, depth+1)
	}
	if p.OmittedCount > 0 {
		v.Partitions = append(v.Partitions, partitionRow{PartitionInfo: p, Depth: depth + 1, IsOmission: true})
	}
}

func newTaskTable(title, class, ageHeading string, summary factory.TaskSummary) taskTable {
	table := taskTable{TaskSummary: summary, Title: title, Class: class, AgeHeading: ageHeading}
	largestCount := 0
	for _, group := range summary.Groups {
		largestCount = max(largestCount, group.Count)
	}
	for _, group := range summary.Groups {
		table.Rows = append(table.Rows, taskRow{group, newBar(group.Count, largestCount)})
	}
	return table
}
