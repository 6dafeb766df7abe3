package migrationguide

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A row is a test of one row of the guide's tables. A row of the guide may have several.
type row struct {
	call                 string // the first cell, without the backquotes
	library, replacement func(*scenario)
	expected             string // the event log of both sides
	expectedDifference   string // the replacement's event log, where the guide says that it differs
	needsOwnProcess      bool   // the library has global state that only one synctest bubble can use
}

// childRoleVariable is the environment variable that selects what a child process runs.
const childRoleVariable = "CTXPOOL_MIGRATING_CHILD"

// runInChildProcess runs t again in a process of its own, and returns its exit code and output.
func runInChildProcess(t *testing.T, role string) (int, string) {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=1m", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), childRoleVariable+"="+role, "GORACE=atexit_sleep_ms=0") // the default is a second
	out, _ := cmd.CombinedOutput()                                                         // the caller checks the exit code
	return cmd.ProcessState.ExitCode(), string(out)
}

// sections holds the rows under each of the guide's headings.
var sections = map[string][]row{
	"From ants":        antsRows,
	"From pond v1":     pondRows,
	"From pond v2":     pondV2Rows,
	"From workerpool":  workerpoolRows,
	"From errgroup":    errgroupRows,
	"From conc":        concRows,
	"From any library": anyRows,
}

func TestSideBySide(t *testing.T) {
	for heading, rows := range sections {
		for _, r := range rows {
			t.Run(heading+"/"+r.call, func(t *testing.T) {
				if r.needsOwnProcess && os.Getenv(childRoleVariable) == "" {
					if code, out := runInChildProcess(t, "row"); code != 0 || !strings.Contains(out, "--- PASS: "+t.Name()) {
						t.Error(out)
					}
					return
				}
				if got := runScenario(t, r.library); got != r.expected {
					t.Errorf("the library:\n     got %s\nexpected %s", got, r.expected)
				}
				if got, expected := runScenario(t, r.replacement), cmp.Or(r.expectedDifference, r.expected); got != expected {
					t.Errorf("the replacement:\n     got %s\nexpected %s", got, expected)
				}
			})
		}
	}
}

// A row's third cell says how the two sides differ, and is empty if they do not.
func TestGuideRowCoverage(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	type rowKey struct{ heading, call string }
	hasDifference := make(map[rowKey]bool)
	for heading, rows := range sections {
		for _, r := range rows {
			key := rowKey{heading, r.call}
			hasDifference[key] = hasDifference[key] || r.expectedDifference != ""
		}
	}
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		lines := strings.Split(section, "\n")
		table := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.HasPrefix(line, "|") })
		for _, line := range table[min(2, len(table)):] {
			cells := strings.Split(strings.ReplaceAll(line, "`", ""), "|")
			key := rowKey{lines[0], strings.TrimSpace(cells[1])}
			if tested, ok := hasDifference[key]; !ok {
				t.Errorf("%v has no test", key)
			} else if documented := strings.TrimSpace(cells[3]) != ""; documented != tested {
				t.Errorf("%v: the guide names a difference: %t; the tests show one: %t", key, documented, tested)
			}
			delete(hasDifference, key)
		}
	}
	for key := range hasDifference {
		t.Errorf("%v is not in the guide", key)
	}
}
