package factory_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/client"
	"github.com/ctxpool/ctxpool/internal/pool"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// An inspectedPool is a pool with task functions that block until the test ends.
type inspectedPool struct {
	*factory.Pool
	tb       testing.TB
	released chan struct{}
}

func newInspectedPool(tb testing.TB, spec string, opts ...factory.Option) *inspectedPool {
	threads := factory.New(context.Background(), append(opts, factory.WithErrorHandler(func(context.Context, error) {}))...)
	p := &inspectedPool{tb: tb, released: make(chan struct{})}
	var err error
	p.Pool, err = threads.Open(tb.Context(), spec)
	p.requireNoError(err)
	tb.Cleanup(func() {
		close(p.released)
		p.requireNoError(threads.Shutdown(context.Background()))
	})
	return p
}

func (p *inspectedPool) requireNoError(err error) {
	if err != nil {
		p.tb.Helper()
		p.tb.Fatal(err)
	}
}

func (p *inspectedPool) assertEqual(got, expected any) {
	p.tb.Helper()
	if !reflect.DeepEqual(got, expected) {
		p.tb.Errorf("got      %+v\nexpected %+v", got, expected)
	}
}

func (p *inspectedPool) export(context.Context) error { <-p.released; return nil }

func (p *inspectedPool) notify(context.Context) error { <-p.released; return nil }

func (p *inspectedPool) convert(ctx context.Context, _ int) (int, error) { return 0, p.export(ctx) }

func (p *inspectedPool) submitTasks(e *contextexec.ContextExecutor, user string, taskCount int, task factory.Task) {
	ctx := context.WithValue(context.Background(), pooltest.UserKey, user)
	for range taskCount {
		p.requireNoError(e.TryGo(ctx, task))
	}
}

func (p *inspectedPool) pausePool() {
	_, err := p.Pause(p.tb.Context())
	p.requireNoError(err)
}

const inspectedMethodPrefix = "github.com/ctxpool/ctxpool/factory_test.(*inspectedPool)."

// formatGroups returns executor, function, count, age and key of each group.
func formatGroups(summary factory.TaskSummary) (lines []string) {
	for _, g := range summary.Groups {
		function := strings.TrimPrefix(g.Func, inspectedMethodPrefix)
		lines = append(lines, fmt.Sprintf("%s %s %d %v %s", g.Executor, function, g.Count, g.OldestAge, g.OldestKey))
	}
	return lines
}

func TestInspectKeysAndFunctions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newInspectedPool(t, "?max=3&queue=10&name=shared")
		api := contextexec.New(p.Pool, contextexec.WithName("api"), pooltest.LimitPerUser(2),
			contextexec.WithWeight(4), contextexec.WithQueueLimit(3))
		p.requireNoError(api.SetKeyLimit("bob", 1))
		p.requireNoError(api.SetKeyWeight("bob", 7))
		p.submitTasks(api, "bob", 2, p.export)
		synctest.Sleep(time.Second)
		p.submitTasks(api, "ann", 5, p.notify)
		go func() { _ = api.Go(pooltest.WithUser(t.Context(), "ann"), p.export) }()
		synctest.Sleep(2 * time.Second)

		got := p.Inspect()
		p.assertEqual(got.Name, "shared")
		p.assertEqual(got.Stats, p.Stats())
		p.assertEqual(got.Root, factory.PartitionInfo{
			Limit: 3, Weight: 1, QueueLimit: 10, Running: 3, Queued: 4, OldestWait: 3 * time.Second,
			Children: []factory.PartitionInfo{{
				Executor: "api", Keyed: true, Limit: 2, Weight: 4, QueueLimit: 3, Running: 3, Queued: 4, OldestWait: 3 * time.Second,
				Children: []factory.PartitionInfo{
					{Executor: "api", IsKey: true, Key: "ann", Limit: 2, Weight: 1, QueueLimit: 3, Running: 2, Queued: 3, OldestWait: 2 * time.Second},
					{Executor: "api", IsKey: true, Key: "bob", Limit: 1, Weight: 7, QueueLimit: 3, Running: 1, Queued: 1, OldestWait: 3 * time.Second},
				},
			}},
		})
		p.assertEqual(formatGroups(got.Running), []string{"api notify 2 2s ann", "api export 1 3s bob"})
		p.assertEqual(formatGroups(got.Queued), []string{"api notify 3 2s ann", "api export 1 3s bob"})
		p.assertEqual(formatGroups(got.Blocked), []string{"api export 1 0s ann"})
		p.assertEqual(got.Running.Groups[0].File, "") // a method value has no position
		p.assertEqual(got.Running.Sampled || got.Queued.Sampled || got.Blocked.Sampled, false)
	})
}

func TestInspectDefaultPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newInspectedPool(t, "?max=1")
		for range 10 { // these use the fast path
			p.requireNoError(p.Go(t.Context(), p.export))
		}
		synctest.Sleep(time.Second)
		mail := contextexec.New(p.Pool, contextexec.WithName("mail"))
		p.submitTasks(mail, "", 4, p.notify)
		go func() { _, _ = mail.Map(t.Context(), make([]int, 5000), p.convert) }()
		synctest.Sleep(time.Second)

		got := p.Inspect()
		p.assertEqual(formatGroups(got.Running), []string{" export 1 2s "})
		p.assertEqual(formatGroups(got.Queued), []string{"mail convert 5000 1s ", " export 9 2s ", "mail notify 4 1s "})
		p.assertEqual(got.Queued.Sampled, false)
	})
}

func TestInspectHungAndSuspendedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newInspectedPool(t, "?max=4", factory.WithHungThreshold(time.Minute))
		e := contextexec.New(p.Pool)
		p.submitTasks(e, "", 1, p.export)
		synctest.Sleep(2 * time.Minute)
		p.submitTasks(e, "", 2, p.export)
		p.submitTasks(e, "", 1, func(ctx context.Context) error {
			return pooltest.ErrorOf(e.Map(ctx, []int{0}, p.convert))
		})
		synctest.Wait()

		groups := p.Inspect().Running.Groups
		p.assertEqual(len(groups), 4)
		p.assertEqual(groups[:2], []factory.TaskGroup{
			{Func: inspectedMethodPrefix + "export", Hung: true, Count: 1, OldestAge: 2 * time.Minute},
			{Func: inspectedMethodPrefix + "export", Count: 2},
		})
		for _, g := range groups[2:] {
			isParent := g.Func != inspectedMethodPrefix+"convert"
			p.assertEqual(g.Suspended, isParent)
			p.assertEqual(strings.HasSuffix(g.File, "inspect_test.go") && g.Line > 0, isParent)
		}
	})
}

func TestInspectHungTaskBeyondSample(t *testing.T) {
	const threadCount = 4200
	synctest.Test(t, func(t *testing.T) {
		p := newInspectedPool(t, "?max=5000&keepalive=1h", factory.WithHungThreshold(time.Minute))
		e := contextexec.New(p.Pool)
		p.submitTasks(e, "", threadCount, func(context.Context) error { time.Sleep(time.Second); return nil })
		synctest.Wait()
		p.submitTasks(e, "", 1, p.export) // on the newest thread
		synctest.Sleep(2 * time.Minute)
		p.submitTasks(e, "", threadCount, p.notify)
		synctest.Wait()

		running := p.Inspect().Running
		p.assertEqual(formatGroups(running), []string{" export 1 2m0s ", " notify 4096 0s "})
		p.assertEqual(running.Sampled, true)
	})
}

func TestInspectIdleLevels(t *testing.T) {
	p := newInspectedPool(t, "")
	tenants := contextexec.New(p.Pool, pooltest.LimitPerUser(0))
	exports := tenants.With(contextexec.WithName("exports"), contextexec.WithLimit(2), contextexec.WithWeight(3))
	perRequest := exports.With(contextexec.WithLimit(1))
	audit := contextexec.New(p.Pool, contextexec.WithName("audit"), pooltest.OrderPerUser())
	contextexec.New(p.Pool, contextexec.WithName("unreachable"), contextexec.WithLimit(1))
	p.requireNoError(exports.SetLimit(5))
	runtime.GC()

	p.assertEqual(p.Inspect().Root.Children, []factory.PartitionInfo{
		{Keyed: true, Weight: 1, QueueLimit: -1, Children: []factory.PartitionInfo{{Executor: "exports", Limit: 5, Weight: 3, QueueLimit: -1}}},
		{Executor: "audit", Keyed: true, Ordered: true, Limit: 1, Weight: 1, QueueLimit: -1},
	})

	p.pausePool()
	p.submitTasks(exports, "ann", 1, p.export)
	keys := p.Inspect().Root.Children[0].Children
	p.assertEqual(len(keys), 1) // the level is not listed a second time as idle
	p.assertEqual(keys[0].Children[0].Executor, "exports")
	runtime.KeepAlive([]any{perRequest, audit})
}

func TestInspectPausedAndClosedPool(t *testing.T) {
	p := newInspectedPool(t, "")
	p.pausePool()
	p.requireNoError(p.Go(t.Context(), pooltest.SucceedingTask))
	got := p.Inspect()
	p.assertEqual([]any{got.Paused, got.Closed, got.Root.Running, got.Root.Queued}, []any{true, false, 0, 1})

	p.requireNoError(p.Shutdown(t.Context()))
	got = p.Inspect()
	p.assertEqual([]any{got.Paused, got.Closed, got.Stats.Succeeded, len(got.Queued.Groups)}, []any{false, true, uint64(1), 0})
}

func TestInspectOutputBounds(t *testing.T) {
	p := newInspectedPool(t, "?queue=10000")
	p.pausePool()
	for i := range 150 {
		name := strconv.Itoa(i) + strings.Repeat("é", 1000)
		e := contextexec.New(p.Pool, contextexec.WithName(name), pooltest.LimitPerUser(1))
		for j := range 50 {
			p.submitTasks(e, strconv.Itoa(j), 1, p.export)
		}
	}
	got := p.Inspect()
	partitionCount := 1
	for _, level := range got.Root.Children {
		partitionCount += 1 + len(level.Children)
		p.assertEqual(len(level.Children)+level.OmittedCount, 50)
		p.assertEqual(len(level.Executor) < 140 && strings.ToValidUTF8(level.Executor, "") == level.Executor, true)
	}
	p.assertEqual([]int{partitionCount, len(got.Root.Children), got.Root.OmittedCount}, []int{500, 40, 110})
	p.assertEqual([]int{len(got.Queued.Groups), got.Queued.OmittedCount}, []int{100, 50})
}

// inspectedTaskCount is a million, or fewer under the race detector, which would need over a minute.
var inspectedTaskCount = func() int {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 20_000
	}
	return 1_000_000
}()

// assertBoundedBatches checks how many records are copied in each hold of the lock.
func (p *inspectedPool) assertBoundedBatches() {
	client.Of(p.Pool).Pool.Inspect(func(batch []pool.PartitionRecord) {
		recordCount := len(batch)
		for _, record := range batch {
			recordCount += len(record.Entries)
		}
		if recordCount > 8192 {
			p.tb.Errorf("%d records were copied in one hold of the lock, expected at most 8192", recordCount)
		}
	})
}

func TestInspectQueuedTasksAtScale(t *testing.T) {
	p := newInspectedPool(t, "?max=1&queue=1000000")
	p.pausePool()
	export, notify := p.export, p.notify
	for range inspectedTaskCount / 4 {
		for _, task := range []factory.Task{export, export, export, notify} {
			p.requireNoError(p.Go(context.Background(), task))
		}
	}
	queued := p.Inspect().Queued
	p.assertEqual([]any{queued.Sampled, len(queued.Groups), queued.Groups[0].Estimated}, []any{true, 2, true})
	p.assertEqual(queued.Groups[0].Count+queued.Groups[1].Count, inspectedTaskCount)
	p.assertEqual(math.Round(100*float64(queued.Groups[0].Count)/float64(inspectedTaskCount)), 75.0)
	p.assertBoundedBatches()
}

func TestInspectKeysAtScale(t *testing.T) {
	p := newInspectedPool(t, "?max=30&queue=2000000")
	e := contextexec.New(p.Pool, pooltest.LimitPerUser(1))
	var started sync.WaitGroup
	for i := range 30 {
		started.Add(1)
		p.submitTasks(e, "running-"+strconv.Itoa(i), 1, func(ctx context.Context) error {
			started.Done()
			return p.export(ctx)
		})
	}
	started.Wait()
	export := p.export
	for i := range inspectedTaskCount {
		p.submitTasks(e, strconv.Itoa(i), 1, export)
		if i == inspectedTaskCount/2 {
			p.submitTasks(e, "backlog", 5000, p.notify)
		}
	}
	got := p.Inspect()
	level := got.Root.Children[0]
	p.assertEqual(len(level.Children)+level.OmittedCount, inspectedTaskCount+31)
	p.assertEqual([]any{level.Children[0].Key, level.Children[0].Queued}, []any{"backlog", 5000})
	p.assertEqual(len(slices.DeleteFunc(level.Children, func(key factory.PartitionInfo) bool { return key.Running == 0 })), 30)
	p.assertEqual([]int{got.Queued.Groups[0].Count, got.Queued.Groups[1].Count}, []int{inspectedTaskCount, 5000})
	p.assertBoundedBatches()
}

func TestInspectWhileKeysChange(t *testing.T) {
	p := newInspectedPool(t, "?queue=100000")
	e := contextexec.New(p.Pool, pooltest.LimitPerUser(1), contextexec.WithLimit(1))
	resume, err := p.Pause(t.Context())
	p.requireNoError(err)
	for i := range 5000 {
		p.submitTasks(e, strconv.Itoa(i), 1, pooltest.SucceedingTask)
	}
	batchCount := 0
	client.Of(p.Pool).Pool.Inspect(func([]pool.PartitionRecord) { // the walk's position is in a key that finishes
		batchCount++
		resume()
		p.submitTasks(e, "new-"+strconv.Itoa(batchCount), 1, pooltest.SucceedingTask)
		p.requireNoError(p.Wait(t.Context()))
	})
	p.assertEqual(batchCount, 2)
	p.assertEqual(len(p.Inspect().Root.Children), 0) // it has released every partition
}

// The race detector checks what Inspect reads of tasks that are starting and finishing.
func TestInspectDuringEverySubmitMethod(t *testing.T) {
	pooltest.RunOnRealClock(t, func(fx *pooltest.Fixture) {
		p := fx.NewPool(2)
		var submitters sync.WaitGroup
		for _, e := range []*pooltest.Executor{p.Executor, p.Executor.With(pooltest.LimitPerUser(1))} {
			for _, method := range pooltest.BlockingMethods {
				submitters.Go(func() {
					for range 200 {
						fx.AssertErrorIs(method.Submit(fx.Context, e, pooltest.SucceedingTask), nil, method.Name)
					}
				})
			}
		}
		done := make(chan struct{})
		go func() { submitters.Wait(); close(done) }()
		for !pooltest.IsClosed(done) {
			got := p.Inspect()
			fx.AssertEqual(got.Root.Running, got.Stats.Running, "the root's running count")
		}
	})
}

// BenchmarkInspect also reports the median and the longest time between two releases of the lock.
func BenchmarkInspect(b *testing.B) {
	for _, keyCount := range []int{1, 1000, inspectedTaskCount} {
		b.Run("keys="+strconv.Itoa(keyCount), func(b *testing.B) {
			p := newInspectedPool(b, "?max=1&queue=1000000")
			p.pausePool()
			e := contextexec.New(p.Pool, pooltest.LimitPerUser(1))
			for i := range inspectedTaskCount {
				p.submitTasks(e, strconv.Itoa(i%keyCount), 1, pooltest.SucceedingTask)
			}
			runtime.GC()
			for b.Loop() {
				p.Inspect()
			}
			var holdTimes []time.Duration
			for range 10 {
				lockedAt := time.Now()
				client.Of(p.Pool).Pool.Inspect(func([]pool.PartitionRecord) {
					holdTimes = append(holdTimes, time.Since(lockedAt))
					lockedAt = time.Now()
				})
			}
			slices.Sort(holdTimes)
			b.ReportMetric(float64(holdTimes[len(holdTimes)/2].Microseconds()), "µs/median-hold")
			b.ReportMetric(float64(slices.Max(holdTimes).Microseconds()), "µs/max-hold")
		})
	}
}
