package oteltest

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/otelpool"
)

// readings maps an instrument's name and attribute values to its value. A
// histogram gives its count and its sum.
type readings map[string]float64

func newMetrics(t *testing.T) (_ *otelpool.Metrics, assertReadings func(readings)) {
	reader := sdkmetric.NewManualReader()
	metrics, err := otelpool.NewMetrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	requireNoError(t, err)
	return metrics, func(expected readings) {
		t.Helper()
		var all metricdata.ResourceMetrics
		requireNoError(t, reader.Collect(t.Context(), &all))
		got := readings{}
		for _, scope := range all.ScopeMetrics {
			for _, m := range scope.Metrics {
				got.addMetric(m)
			}
		}
		if !maps.Equal(got, expected) {
			t.Errorf("got      %v\nexpected %v", got, expected)
		}
	}
}

func (r readings) addMetric(m metricdata.Metrics) {
	formatSeries := func(attrs attribute.Set) string {
		name, unknownCount := m.Name, attrs.Len()
		for _, key := range []attribute.Key{
			"ctxpool.pool.name", "ctxpool.executor.name", "ctxpool.task.outcome", "ctxpool.rejection.reason", "ctxpool.abort.reason", "error.type",
		} {
			if v, ok := attrs.Value(key); ok {
				name += " " + v.AsString()
				unknownCount--
			}
		}
		if unknownCount != 0 {
			name += " with unknown attributes"
		}
		return name
	}
	switch data := m.Data.(type) {
	case metricdata.Sum[int64]:
		for _, p := range data.DataPoints {
			r[formatSeries(p.Attributes)] = float64(p.Value)
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			r[formatSeries(p.Attributes)+" count"], r[formatSeries(p.Attributes)+" "+m.Unit] = float64(p.Count), p.Sum
		}
	}
}

func TestOutcomesAndDurations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics, assertReadings := newMetrics(t)
		pool := openPool(t, "?max=1", factory.WithName("mail"), factory.WithListener(metrics.Listen))
		release := occupyThread(t, pool)
		requireNoError(t, pool.Go(t.Context(), func(context.Context) error {
			time.Sleep(4 * time.Second)
			return errors.New("task failed")
		}))
		future, err := contextexec.New(pool).Submit(t.Context(), func(context.Context) (int, error) { return 0, nil })
		requireNoError(t, err)
		time.Sleep(time.Second)
		future.Cancel()
		time.Sleep(time.Second)
		release()
		requireNoError(t, pool.Wait(t.Context()))

		assertReadings(readings{
			"ctxpool.task.outcomes mail success":                               1,
			"ctxpool.task.outcomes mail failure":                               1,
			"ctxpool.task.outcomes mail abort context":                         1,
			"ctxpool.task.queue.duration mail count":                           3,
			"ctxpool.task.queue.duration mail s":                               0 + 2 + 1,
			"ctxpool.task.run.duration mail success count":                     1,
			"ctxpool.task.run.duration mail success s":                         2,
			"ctxpool.task.run.duration mail failure *errors.errorString count": 1,
			"ctxpool.task.run.duration mail failure *errors.errorString s":     4,
		})
	})
}

func TestQueueTimeoutsOfNamedExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics, assertReadings := newMetrics(t)
		pool := openPool(t, "?max=1&name=shared", factory.WithListener(metrics.Listen))
		api := contextexec.New(pool, contextexec.WithName("api"), contextexec.WithQueueTimeout(2*time.Second),
			contextexec.WithLimitPerKey(func(context.Context) string { return "tenant-7" }, 1), contextexec.WithQueueLimit(0))
		requireNoError(t, api.Go(t.Context(), func(context.Context) error {
			time.Sleep(5 * time.Second)
			return factory.ErrQueueTimeout
		}))
		synctest.Wait()
		if err := api.TryGo(t.Context(), succeedingTask); !errors.Is(err, factory.ErrFull) {
			t.Errorf("TryGo returned %v, expected ErrFull", err)
		}
		if err := api.Go(t.Context(), succeedingTask); !errors.Is(err, factory.ErrQueueTimeout) {
			t.Errorf("Go returned %v, expected ErrQueueTimeout", err)
		}
		mail := contextexec.New(pool, contextexec.WithName("mail"), contextexec.WithQueueTimeout(time.Second))
		requireNoError(t, mail.Go(t.Context(), succeedingTask))
		requireNoError(t, pool.Wait(t.Context()))

		assertReadings(readings{
			"ctxpool.task.rejections shared api full":                                    1,
			"ctxpool.task.rejections shared api queue_timeout":                           1,
			"ctxpool.task.outcomes shared api failure":                                   1,
			"ctxpool.task.outcomes shared mail abort queue_timeout":                      1,
			"ctxpool.task.queue.duration shared api count":                               1,
			"ctxpool.task.queue.duration shared api s":                                   0,
			"ctxpool.task.queue.duration shared mail count":                              1,
			"ctxpool.task.queue.duration shared mail s":                                  1,
			"ctxpool.task.run.duration shared api failure factory.ErrQueueTimeout count": 1,
			"ctxpool.task.run.duration shared api failure factory.ErrQueueTimeout s":     5,
		})
	})
}

func TestAbortsByReason(t *testing.T) {
	metrics, assertReadings := newMetrics(t)
	for _, err := range []error{factory.ErrClosed, errors.ErrUnsupported, (*fs.PathError)(nil)} {
		metrics.Listen(t.Context(), factory.Event{Kind: factory.Finished, Pool: "default", Aborted: true, Err: err})
	}
	assertReadings(readings{
		"ctxpool.task.outcomes default abort closed": 1,
		"ctxpool.task.outcomes default abort other":  2,
		"ctxpool.task.queue.duration default count":  3,
		"ctxpool.task.queue.duration default s":      0,
	})
}

func TestRejectionsByReason(t *testing.T) {
	metrics, assertReadings := newMetrics(t)
	pool := openPool(t, "?max=1&queue=0", factory.WithListener(func(ctx context.Context, e factory.Event) {
		if e.Kind == factory.Rejected {
			metrics.Listen(ctx, e)
		}
	}))
	cancelled, cancel := context.WithCancelCause(t.Context())
	cancel(factory.ErrClosed)
	connection := factory.NewLocal(func(context.Context) (int, error) { return 0, nil }, nil)
	withoutDonation := contextexec.New(pool, contextexec.WithPropagators(connection))
	requireNoError(t, withoutDonation.Go(t.Context(), func(ctx context.Context) error {
		err := errors.Join(pool.TryGo(ctx, succeedingTask), pool.TryGo(ctx, succeedingTask), pool.Go(cancelled, succeedingTask))
		for range 2000 { // a task may add 1,024 tasks to its own full pool before it has to wait
			if deadlockErr := pool.Go(ctx, succeedingTask); deadlockErr != nil {
				return errors.Join(err, deadlockErr)
			}
		}
		return err
	}))
	requireNoError(t, errors.Join(pool.Wait(t.Context()), pool.Shutdown(t.Context())))
	if err := pool.Go(t.Context(), succeedingTask); !errors.Is(err, factory.ErrClosed) {
		t.Errorf("got %v, expected ErrClosed", err)
	}

	metrics.Listen(t.Context(), factory.Event{Kind: factory.Rejected, Pool: "default", Err: errors.ErrUnsupported})

	assertReadings(readings{
		"ctxpool.task.rejections default other":    1,
		"ctxpool.task.rejections default full":     2,
		"ctxpool.task.rejections default deadlock": 1,
		"ctxpool.task.rejections default context":  1,
		"ctxpool.task.rejections default closed":   1,
	})
}

// newStatsReadings returns the readings that Observe gives for one name.
func newStatsReadings(name string, s factory.Stats) readings {
	return readings{
		"ctxpool.thread.count " + name:      float64(s.Threads),
		"ctxpool.task.running " + name:      float64(s.Running),
		"ctxpool.task.queued " + name:       float64(s.Queued),
		"ctxpool.task.hung " + name:         float64(s.Hung),
		"ctxpool.task.run.limit " + name:    float64(s.Max),
		"ctxpool.task.queue.limit " + name:  float64(s.Queue),
		"ctxpool.submitter.blocked " + name: float64(s.Blocked),
	}
}

func TestObserveWithSharedPoolName(t *testing.T) {
	metrics, assertReadings := newMetrics(t)
	for _, name := range []string{"mail", "mail", "images"} {
		pool := openPool(t, "?min=1&max=1&queue=5&name="+name, factory.WithName("the factory"))
		metrics.Observe(pool)
		metrics.Observe(pool)
		occupyThread(t, pool)
		requireNoError(t, errors.Join(pool.Go(t.Context(), succeedingTask), pool.Go(t.Context(), succeedingTask)))
	}
	metrics.Observe(nil)

	expected := newStatsReadings("mail", factory.Stats{Threads: 2, Running: 2, Queued: 4, Max: 2, Queue: 10})
	maps.Copy(expected, newStatsReadings("images", factory.Stats{Threads: 1, Running: 1, Queued: 2, Max: 1, Queue: 5}))
	assertReadings(expected)
}

func TestObserveBlockedHungAndResized(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics, assertReadings := newMetrics(t)
		pool := openPool(t, "?max=2&queue=0&keepalive=1h", factory.WithHungThreshold(time.Minute))
		metrics.Observe(pool)
		release := occupyThread(t, pool)
		time.Sleep(2 * time.Minute)
		occupyThread(t, pool)
		for range 100 {
			go func() {
				if err := pool.Go(t.Context(), succeedingTask); err != nil {
					t.Error(err)
				}
			}()
		}
		synctest.Wait()
		assertReadings(newStatsReadings("default", factory.Stats{Threads: 2, Running: 2, Max: 2, Hung: 1, Blocked: 100}))

		release()
		synctest.Wait()
		requireNoError(t, pool.Resize(5))
		assertReadings(newStatsReadings("default", factory.Stats{Threads: 2, Running: 1, Max: 5}))
	})
}

func TestObserveDuringAndAfterShutdown(t *testing.T) {
	metrics, assertReadings := newMetrics(t)
	pool := openPool(t, "?max=1&queue=5")
	metrics.Observe(pool)
	release := occupyThread(t, pool)
	pool.Close()
	assertReadings(newStatsReadings("default", factory.Stats{Threads: 1, Running: 1, Max: 1, Queue: 5}))
	release()
	requireNoError(t, pool.Shutdown(t.Context()))
	assertReadings(newStatsReadings("default", factory.Stats{}))

	if !waitUntilCollected(weak.Make(pool)) {
		t.Fatal("the pool is still reachable")
	}
	assertReadings(readings{})
}

func TestObservePoolReachableOnlyFromExecutor(t *testing.T) {
	metrics, assertReadings := newMetrics(t)
	pool := openPool(t, "?max=1&queue=5")
	metrics.Observe(pool)
	exec := contextexec.New(pool)
	runtime.GC()
	assertReadings(newStatsReadings("default", factory.Stats{Max: 1, Queue: 5}))
	runtime.KeepAlive(exec)
}

func TestAttributesOfKeyedExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fixture := newTracingFixture(t)
		metrics, assertReadings := newMetrics(t)
		fixture.pool = openPool(t, "", factory.WithListener(metrics.Listen))
		exec := contextexec.New(fixture.pool, contextexec.WithPropagators(fixture.tracing),
			contextexec.WithOrderPerKey(func(context.Context) string { return "tenant-7" }))
		requireNoError(t, exec.Go(fixture.request, succeedingTask))
		if attrs := fixture.waitForSpans(1)[0].Attributes(); len(attrs) != 2 {
			t.Errorf("the span has %v, expected only its outcome and queue time", attrs)
		}
		assertReadings(readings{
			"ctxpool.task.outcomes default success":           1,
			"ctxpool.task.queue.duration default count":       1,
			"ctxpool.task.queue.duration default s":           0,
			"ctxpool.task.run.duration default success count": 1,
			"ctxpool.task.run.duration default success s":     0,
		})
	})
}
