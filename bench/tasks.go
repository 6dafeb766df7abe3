package main

import (
	"context"
	"encoding/json"
	"html/template"
	"regexp"
	"strings"
	"time"
)

// A taskBody is a task in both signatures, so that no contender needs a wrapper.
type taskBody struct {
	withContext    func(context.Context) error
	withoutContext func()
}

func newTaskBody(run func()) taskBody {
	return taskBody{func(context.Context) error { run(); return nil }, run}
}

var (
	emptyTask    = taskBody{func(context.Context) error { return nil }, func() {}}
	doneTask     = taskBody{selectOnDone, func() { requireNoError(selectOnDone(context.Background())) }}
	jsonTask     = newTaskBody(roundTripJSON)
	templateTask = newTaskBody(renderTemplate)
	regexpTask   = newTaskBody(matchLogLine)
)

func selectOnDone(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	default:
		return nil
	}
}

type order struct {
	ID       int          `json:"id"`
	Customer string       `json:"customer"`
	Items    [3]orderItem `json:"items"`
}

type orderItem struct {
	Name     string  `json:"name"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

var exampleOrder = order{4711, "Tools & Parts", [3]orderItem{{"bolt", 40, 0.25}, {"hinge", 4, 3.5}, {"drill", 1, 89.9}}}

func roundTripJSON() {
	var decoded order
	requireNoError(json.Unmarshal(requireValue(json.Marshal(&exampleOrder)), &decoded))
	requireEqual("the decoded order", decoded, exampleOrder)
}

var orderTemplate = template.Must(template.New("order").Parse(
	`<h1>{{.Customer}}</h1><ul>{{range .Items}}<li>{{.Quantity}} {{.Name}}</li>{{end}}</ul>`))

func renderTemplate() {
	var page strings.Builder
	requireNoError(orderTemplate.Execute(&page, &exampleOrder))
	requireEqual("the rendered page", page.String(), `<h1>Tools &amp; Parts</h1><ul><li>40 bolt</li><li>4 hinge</li><li>1 drill</li></ul>`)
}

var logLinePattern = regexp.MustCompile(`(\S+) \S+ \S+ \[([^\]]+)\] "(GET|POST|PUT) (\S+) [^"]*" (\d{3}) (\d+)`)

func matchLogLine() {
	fields := logLinePattern.FindStringSubmatch(`192.0.2.7 - - [10/Oct/2026:13:55:36 +0000] "GET /orders/4711?view=full HTTP/1.1" 200 2326`)
	requireEqual("the matched path", fields[4], "/orders/4711?view=full")
}

// newArithmeticTask returns a fixed amount of arithmetic that takes about duration on this machine.
func newArithmeticTask(duration time.Duration) taskBody {
	const calibrationIterations = 100_000
	fastest := time.Hour
	for range 20 {
		start := time.Now()
		runArithmetic(calibrationIterations)
		fastest = min(fastest, time.Since(start))
	}
	iterationCount := int(calibrationIterations * duration / max(fastest, time.Microsecond))
	return newTaskBody(func() { runArithmetic(iterationCount) })
}

// runArithmetic iterates a xorshift generator, whose state is never 0. Checking
// that keeps the compiler from removing the loop.
func runArithmetic(iterationCount int) {
	state := uint64(1)
	for range iterationCount {
		state ^= state << 7
		state ^= state >> 9
	}
	if state == 0 {
		panic("the xorshift state is 0")
	}
}
