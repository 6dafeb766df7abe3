package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

func startApp(t *testing.T, spec string) *app {
	t.Helper()
	a, err := newApp(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := a.threads.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return a
}

func getBody(t *testing.T, a *app, target string, status int) string {
	t.Helper()
	w := httptest.NewRecorder()
	a.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	if w.Code != status {
		t.Fatalf("GET %s: status %d, expected %d: %s", target, w.Code, status, w.Body)
	}
	return w.Body.String()
}

func getJSON[T any](t *testing.T, a *app, target string, status int) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(getBody(t, a, target, status)), &v); err != nil {
		t.Fatalf("GET %s: %v", target, err)
	}
	return v
}

func TestEveryLibrary(t *testing.T) {
	for _, library := range []string{"goroutine", "ants", "pond", "pondv2", "workerpool"} {
		t.Run(library, func(t *testing.T) {
			a := startApp(t, " "+strings.ToUpper(library)+"?max=2&queue=8")

			got := getJSON[identityResult](t, a, "/factory?user=customer-7&tasks=20", http.StatusOK)
			expected := identityResult{library, owner, "customer-7", map[string]int{owner: 20}, map[string]int{"customer-7": 20}}
			if !reflect.DeepEqual(got, expected) {
				t.Errorf("factory: got %+v, expected %+v", got, expected)
			}

			global := getJSON[benchmarkResult](t, a, "/bench/global?tasks=200", http.StatusOK)
			if global.Library != library || global.Tasks != 200 || global.Switches != 200 {
				t.Errorf("global: got %+v, expected a switch for each of 200 tasks", global)
			}
			component := getJSON[benchmarkResult](t, a, "/bench/component?tasks=200", http.StatusOK)
			if component.Library != library || component.Tasks != 200 || component.Switches < 1 || component.Switches > 2 {
				t.Errorf("component: got %+v, expected 200 tasks and a switch for each of 1 or 2 threads", component)
			}
		})
	}
}

func TestInvalidTaskCount(t *testing.T) {
	a := startApp(t, "")
	for _, path := range []string{"/factory", "/bench/global", "/bench/component"} {
		for _, tasks := range []string{"", "0", "-1", "1000001", "1.5", "many", "99999999999999999999"} {
			got := getJSON[errorResponse](t, a, path+"?tasks="+tasks, http.StatusBadRequest)
			if got.Library != "goroutine" || !strings.Contains(got.Error, `from 1 to 1000000, not "`+tasks+`"`) {
				t.Errorf("%s with tasks=%s: got %+v", path, tasks, got)
			}
		}
		getBody(t, a, path+"?tasks=%zz", http.StatusBadRequest)
	}
}

func TestBurstWithAndWithoutTenantLimit(t *testing.T) {
	for _, library := range []string{"goroutine", "ants", "pond", "pondv2", "workerpool"} {
		t.Run(library, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := getJSON[burstResult](t, startApp(t, library+"?max=1&queue=0"), "/burst?tasks=200", http.StatusOK)
				expected := burstResult{library, 200, 5, 4, 3, waitMeasurement{250, 200}, waitMeasurement{0, 3}}
				// A task that starts at the same instant as the second tenant's may be counted or not.
				if got.Without.StartedBefore <= 200-4 || got.With.StartedBefore > 3 {
					t.Errorf("got %+v, expected about %+v", got, expected)
				}
				got.Without.StartedBefore, got.With.StartedBefore = 200, 3
				if got != expected {
					t.Errorf("got %+v, expected %+v", got, expected)
				}
			})
		})
	}
	getBody(t, startApp(t, ""), "/burst?tasks=1001", http.StatusBadRequest)
}

func TestMarkupInUserName(t *testing.T) {
	const user = `<b>"R&D"</b>`
	a, target := startApp(t, ""), "/factory?user="+url.QueryEscape(user)
	if got := getJSON[identityResult](t, a, target, http.StatusOK); got.Global[user] != 1 {
		t.Errorf("got %+v, expected one task run as %s", got, user)
	}
	if body := getBody(t, a, target, http.StatusOK); strings.Contains(body, "<") {
		t.Errorf("markup in %s", body)
	}
}

func TestPage(t *testing.T) {
	a := startApp(t, "")
	if body := getBody(t, a, "/", http.StatusOK); !strings.Contains(body, "<title>ctxpool sample</title>") {
		t.Errorf("got %s", body)
	}
	getBody(t, a, "/missing", http.StatusNotFound)
}

func TestDebugPageDuringOverload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startApp(t, "?max=8")
		if page := getBody(t, a, "/debug/pools", http.StatusOK); !strings.Contains(page, "<bdi>search</bdi>") {
			t.Errorf("the idle page does not list the executor search:\n%s", page)
		}
		result := getJSON[overloadResult](t, a, "/overload?user=acme", http.StatusOK)
		if result.Rejected == 0 || result.Accepted+result.Rejected != 120+exportCount {
			t.Errorf("got %+v, expected %d tasks of which some are rejected", result, 120+exportCount)
		}

		synctest.Sleep(exportTime - time.Second)
		got := getJSON[struct{ Pools []factory.Inspection }](t, a, "/debug/pools?format=json", http.StatusOK).Pools[0]
		if first := got.Running.Groups[0]; !first.Hung || first.Executor != "exports" || got.Stats.Aborted == 0 {
			t.Errorf("got %+v, expected a hung export and aborted searches", got)
		}
		if metrics := getBody(t, a, "/metrics", http.StatusOK); !strings.Contains(metrics, `ctxpool_abort_reason="queue_timeout"`) {
			t.Errorf("no queue timeout in:\n%s", metrics)
		}
	})
}

func TestMetrics(t *testing.T) {
	a := startApp(t, "?max=3")
	getBody(t, a, "/factory?tasks=3", http.StatusOK)
	if err := a.pool.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	body := getBody(t, a, "/metrics", http.StatusOK)
	if !regexp.MustCompile(`(?m)^ctxpool_task_outcomes_total\{ctxpool_executor_name="identity".*\} 3$`).MatchString(body) {
		t.Errorf("no 3 outcomes of the executor identity in:\n%s", body)
	}
	for name, value := range map[string]string{
		"ctxpool_task_outcomes_total":               "3",
		"ctxpool_task_queue_duration_seconds_count": "3",
		"ctxpool_task_run_duration_seconds_count":   "3",
		"ctxpool_task_queue_limit":                  "1024",
		"ctxpool_task_run_limit":                    "3",
		"ctxpool_task_hung":                         "0",
		"ctxpool_submitter_blocked":                 "0",
		"ctxpool_task_queued":                       "0",
		"ctxpool_task_running":                      "0",
		"ctxpool_thread_count":                      `\d+`,
	} {
		if !regexp.MustCompile(`(?m)^` + name + `\{ctxpool_pool_name="sample".*\} ` + value + `$`).MatchString(body) {
			t.Errorf("no %s of %s in:\n%s", name, value, body)
		}
	}
}

func TestRunWithInvalidSpec(t *testing.T) {
	if err := run("127.0.0.1:0", "ants?max=0"); err == nil || !strings.Contains(err.Error(), "max=0") {
		t.Errorf("got %v, expected an error that names the setting", err)
	}
}
