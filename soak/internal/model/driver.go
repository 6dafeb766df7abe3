package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// KeepAlive is the value that the pool given to RunScript must have.
const KeepAlive = 300 * time.Millisecond

// QueueTimeout is the value that the fixture given to RunScript must have.
const QueueTimeout = 100 * time.Millisecond

// A Step is one operation in a script. Each action reads the fields that it needs.
type Step struct {
	Action string
	Spec   fixture.SubmissionSpec
	Change partition.Change
	N      int
	Flag   bool
}

func (s Step) String() string {
	if strings.HasPrefix(s.Action, "submit") {
		return fmt.Sprintf("%s %+v (%d)", s.Action, s.Spec, s.N)
	}
	if s.Action == "change settings" {
		return s.Change.String()
	}
	return fmt.Sprintf("%s (%d, %t)", s.Action, s.N, s.Flag)
}

// A driver applies each step to a fixture and to its models, inside a synctest bubble.
type driver struct {
	fixture    *fixture.Fixture
	models     []*model // those that agree with all that the pool has done
	tasks      []*task  // one for each of a model's entries
	pauseCalls []*pauseCall
	shutdowns  []chan struct{} // the graceful ones, closed as they return
}

// A task is a submission that runs until its latch is closed.
type task struct {
	submission *fixture.Submission
	cancel     func()
	latch      chan struct{}
	deadline   time.Time // of its queue timeout; zero if it has none, or once that has passed

	mu        sync.Mutex
	ctx       context.Context // once it runs
	submitted bool
	awaited   bool
}

// A pauseCall is a call of Pause.
type pauseCall struct {
	cancel   func()
	returned chan struct{}
	resume   func()
	err      error
}

// model returns one of the models. They all agree on what is observable.
func (d *driver) model() *model { return d.models[0] }

// updateModels applies transition to every model.
func (d *driver) updateModels(transition func(*model)) {
	for _, m := range d.models {
		transition(m)
	}
}

func (d *driver) runStep(s Step) {
	switch s.Action {
	case "submit":
		d.submit(fixture.NewLabelledContext(s.Spec.Method.String()), entry{SubmissionSpec: s.Spec})
	case "submit cancelled":
		d.submit(fixture.NewLabelledContext("cancelled"), entry{SubmissionSpec: s.Spec, isCancelled: true})
	case "submit with failing init":
		d.sleepPastKeepAlive()
		s.Spec.Executor = min(s.Spec.Executor, fixture.FilteringExecutor) // no queue timeout during the back-off
		d.fixture.PendingInitFailures.Store(int64(1 + s.N%3))
		d.submit(fixture.NewLabelledContext("init failure"), entry{SubmissionSpec: s.Spec, initFails: true})
		d.sleepPastKeepAlive()
		d.fixture.PendingInitFailures.Store(0)
	case "submit nested":
		if i, ok := d.selectTask(s.N, running); ok {
			s.Spec.Method = []fixture.SubmitMethod{fixture.PoolTryGo, fixture.ExecTryGo}[s.Spec.Method%2]
			d.submit(d.tasks[i].ctx, entry{SubmissionSpec: s.Spec, isNested: true})
		}
	case "release":
		if i, ok := d.selectTask(s.N, running); ok {
			close(d.tasks[i].latch)
			d.updateModels(func(m *model) { m.setState(i, done, nil) })
		}
	case "cancel":
		if i, ok := d.selectTask(s.N, blocked, queued, running); ok {
			d.cancel(i, s.Flag)
		}
	case "resize":
		d.resize(1 + s.N%6)
	case "change settings":
		d.fixture.ChangeSettings(s.Change)
		d.updateModels(func(m *model) { m.settings.Apply(s.Change) })
	case "sleep":
		d.sleep(QueueTimeout * 2 / 3)
	case "pause":
		d.pause()
	case "resume":
		d.resume(s.N)
	case "idle":
		d.sleepPastKeepAlive()
		if got, expected := d.fixture.Pool.Stats().Threads, d.model().countEntries(running, nil); got < expected || got > expected+d.model().min {
			d.fixture.Failf("%d threads after idling, with %d tasks running", got, expected)
		}
	case "shut down":
		d.shutdown(s.Flag)
	case "force shutdown":
		d.forceShutdown(s.Flag)
	}
	d.compareWithModels()
}

// sleepPastKeepAlive sleeps for longer than the keep-alive and any back-off.
func (d *driver) sleepPastKeepAlive() { d.sleep(2 * KeepAlive) }

// sleep advances the clock, and compares the pool with the models at each queue timeout.
func (d *driver) sleep(duration time.Duration) {
	end := time.Now().Add(duration)
	for i, t := range d.tasks {
		if t.deadline.IsZero() || t.deadline.After(end) {
			continue
		}
		time.Sleep(time.Until(t.deadline))
		t.deadline = time.Time{}
		d.updateModels(func(m *model) { m.expire(i) })
		d.compareWithModels()
	}
	time.Sleep(time.Until(end))
}

// selectTask returns the index of a task that is in one of the states.
func (d *driver) selectTask(n int, states ...state) (int, bool) {
	var candidates []int
	for i, e := range d.model().entries {
		if slices.Contains(states, e.state) {
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return 0, false
	}
	return candidates[n%len(candidates)], true
}

func (d *driver) submit(parentCtx context.Context, e entry) {
	d.sleep(time.Microsecond) // so that no two deadlines are equal
	t := &task{submission: fixture.NewSubmission(parentCtx, d.fixture, e.SubmissionSpec), latch: make(chan struct{})}
	d.tasks = append(d.tasks, t)
	e.SubmissionSpec = t.submission.SubmissionSpec
	if e.HasQueueTimeout() && !e.isNested {
		t.deadline = time.Now().Add(QueueTimeout)
	}
	t.cancel = t.submission.MakeCancellable()
	if e.isCancelled {
		t.cancel()
	}
	t.submission.OnRun = func(ctx context.Context) {
		t.withLock(func() { t.ctx = ctx })
		<-t.latch
	}
	go func() {
		t.submission.Submit()
		t.withLock(func() { t.submitted = true })
		if t.submission.Await != nil {
			_ = t.submission.Await()
			t.withLock(func() { t.awaited = true })
		}
	}()
	d.updateModels(func(m *model) { m.submit(e) })
}

func (t *task) withLock(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

func (d *driver) cancel(i int, useHandle bool) {
	t := d.tasks[i]
	if useHandle && t.submission.CancelHandle != nil {
		t.submission.Cancelled.Store(true)
		t.submission.CancelHandle()
		d.updateModels(func(m *model) { m.cancel(i, context.Canceled, true) })
		return
	}
	t.cancel()
	d.updateModels(func(m *model) {
		m.cancel(i, fixture.ErrCancelled, t.submission.Method.IsAttached())
	})
}

func (d *driver) resize(n int) {
	allowed := n >= d.model().min && !d.model().closing
	if err := d.fixture.Resize(n); (err == nil) != allowed {
		d.fixture.Failf("Resize(%d) returned %v", n, err)
	}
	if allowed {
		d.updateModels(func(m *model) { m.max = n })
	}
}

func (d *driver) pause() {
	ctx, cancelPause := context.WithCancel(context.Background())
	c := &pauseCall{cancel: cancelPause, returned: make(chan struct{})}
	go func() {
		defer close(c.returned)
		c.resume, c.err = d.fixture.Pool.Pause(ctx)
	}()
	if !d.model().closing {
		d.pauseCalls = append(d.pauseCalls, c)
		d.updateModels(func(m *model) { m.pauseCount++ })
		return
	}
	<-c.returned
	if !errors.Is(c.err, factory.ErrClosed) {
		d.fixture.Failf("Pause on a closing pool returned %v", c.err)
	}
}

// resume ends a pause, or the wait for one.
func (d *driver) resume(n int) {
	if len(d.pauseCalls) == 0 {
		return
	}
	n %= len(d.pauseCalls)
	c := d.pauseCalls[n]
	d.pauseCalls = slices.Delete(d.pauseCalls, n, n+1)
	waiting := !isClosed(c.returned)
	c.cancel()
	<-c.returned
	if waiting && !errors.Is(c.err, context.Canceled) || !waiting && c.err != nil && !d.fixture.IsExpectedClose(c.err) {
		d.fixture.Failf("Pause returned %v", c.err)
	}
	if c.err == nil {
		c.resume()
	}
	d.updateModels(func(m *model) { m.pauseCount = max(m.pauseCount-1, 0) })
}

func (d *driver) shutdown(wholeFactory bool) {
	returned := make(chan struct{})
	d.shutdowns = append(d.shutdowns, returned)
	go func() {
		defer close(returned)
		d.fixture.CheckShutdown(d.fixture.Shutdown(wholeFactory, false), false)
	}()
	d.updateModels(func(m *model) { m.shutdown(false) })
}

func (d *driver) forceShutdown(wholeFactory bool) {
	got, _ := errors.AsType[*factory.ShutdownError](d.fixture.Shutdown(wholeFactory, true))
	expected := factory.ShutdownError{Aborted: len(d.model().queue), Running: d.model().countEntries(running, nil), Err: context.Canceled}
	if got != nil {
		expected.Functions = got.Functions
	}
	if got == nil && expected.Running+expected.Aborted > 0 || got != nil && (*got != expected || (got.Functions == "") != (got.Running == 0)) {
		d.fixture.Failf("a forced Shutdown returned %v, expected %v", got, &expected)
	}
	d.updateModels(func(m *model) { m.shutdown(true) })
}

// compareWithModels waits until the pool is stable, and keeps the models' stable states that
// match it.
func (d *driver) compareWithModels() {
	synctest.Wait()
	before := intersectQueues(d.models)
	observed := make([]observation, len(d.tasks))
	for i, t := range d.tasks {
		t.withLock(func() {
			observed[i] = observation{t.submission.Dispatched.Load(), !t.submitted && !t.submission.Method.IsOpaque()}
		})
	}
	var problems []string
	matching := slices.DeleteFunc(findStableStates(d.models, observed), func(m *model) bool {
		problem := d.describeMismatch(m)
		problems = append(problems, problem)
		return problem != ""
	})
	if len(matching) == 0 {
		if len(problems) == 0 {
			problems = []string{"a task or a submitter is waiting that need not, or has overtaken another"}
		}
		d.fixture.Failf("the pool counts %+v, and\n%s", d.fixture.Pool.Stats(), strings.Join(slices.Compact(problems), "\nor else "))
		return
	}
	d.models = matching
	m := d.model()
	if err := auditFairness(before, intersectQueues(d.models)); err != nil {
		d.fixture.Failf("%v", err)
	}
	for _, returned := range d.shutdowns {
		if isClosed(returned) != (m.countUnfinished() == 0) {
			d.fixture.Failf("Shutdown has returned: %t, with %d tasks unfinished", isClosed(returned), m.countUnfinished())
		}
	}
	for _, c := range d.pauseCalls {
		if n := m.countEntries(running, nil); isClosed(c.returned) != (n == 0 || m.closing) {
			d.fixture.Failf("Pause has returned: %t, with %d tasks running", isClosed(c.returned), n)
		}
	}
}

// describeMismatch says how the pool differs from m, if it does.
func (d *driver) describeMismatch(m *model) string {
	for i, t := range d.tasks {
		if e := m.entries[i]; t.describeMismatch(e) != "" {
			return fmt.Sprintf("submission %d, %v, should be %v (%v), but %s", i, t.submission, e.state, e.err, t.describeMismatch(e))
		}
	}
	got := d.fixture.Pool.Stats()
	expected, upperBound := m.stats()
	expected.Threads, expected.Blocked, expected.Rejected = got.Threads, min(max(got.Blocked, expected.Blocked), upperBound.Blocked), min(max(got.Rejected, expected.Rejected), upperBound.Rejected)
	if got != expected {
		return fmt.Sprintf("the counts should be %+v", expected)
	}
	for l := partition.DefaultLevel + 1; l < partition.LevelCount; l++ {
		isInLevel := func(e entry) bool {
			return slices.ContainsFunc(e.Partition.Path(), func(id partition.ID) bool { return id.Level == l })
		}
		expected := contextexec.Stats{Running: m.countEntries(running, isInLevel), Queued: m.countEntries(queued, isInLevel)}
		if got := d.fixture.Executors[fixture.PlainExecutor][l].Stats(); got != expected {
			return fmt.Sprintf("the executor %q counts %+v, expected %+v", partition.Levels[l].Name, got, expected)
		}
	}
	return ""
}

func (t *task) describeMismatch(e entry) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	submission := t.submission
	isFinished := e.state == rejected || e.state == aborted || e.state == done
	switch {
	case submission.Dispatched.Load() != e.dispatched || (t.ctx != nil) != (e.state == running || e.state == done):
		return "it has started, or has not"
	case !e.Method.IsOpaque() && t.submitted == (e.state == blocked):
		return "its submitter is waiting, or is not"
	case !e.Method.IsOpaque() && e.state == rejected && !errors.Is(submission.Rejection, e.err), e.state != rejected && submission.Rejection != nil:
		return "its submission returned something else"
	case (e.Method.IsOpaque() || e.Method.IsAttached()) && submission.Rejection == nil && t.awaited != isFinished:
		return "its outcome has arrived, or has not"
	case e.Method.IsAttached() && (e.state == aborted || e.state == rejected && e.Method.IsOpaque()) && !errors.Is(submission.Await(), e.err):
		return "it has another outcome"
	case e.state == running && !errors.Is(context.Cause(t.ctx), e.err):
		return "its context has another cause"
	case e.state == done && !e.Method.UsesOwnerContext() && t.ctx.Err() == nil:
		return "its context has not ended"
	}
	return ""
}

// finish runs the remaining tasks, and returns the first defect.
func (d *driver) finish() error {
	for len(d.pauseCalls) > 0 && d.fixture.Err() == nil {
		d.runStep(Step{Action: "resume"})
	}
	for d.model().countUnfinished() > 0 && d.fixture.Err() == nil {
		d.runStep(Step{Action: "release"})
	}
	if d.fixture.Err() == nil {
		d.runStep(Step{Action: "shut down", Flag: true})
	}
	if err := d.fixture.Err(); err != nil {
		return err
	}
	var submissions []*fixture.Submission
	for _, t := range d.tasks {
		submissions = append(submissions, t.submission)
	}
	d.fixture.Close()
	d.fixture.Audit(submissions)
	return d.fixture.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// RunScript opens a fixture, compares it with the model after each step, and returns the first
// defect. Call it inside a synctest bubble.
func RunScript(cfg fixture.Config, script []Step, c *fixture.Tracker) error {
	fx, err := fixture.New(cfg, cfg, c)
	if err != nil {
		return err
	}
	d := &driver{fixture: fx, models: []*model{{min: cfg.PoolConfig.Min, max: cfg.PoolConfig.Max, queueSize: max(cfg.PoolConfig.Queue, 0), settings: partition.NewSettings()}}}
	var history strings.Builder
	for _, s := range script {
		if s.Action != "nothing" && fx.Err() == nil {
			d.runStep(s)
			fmt.Fprintf(&history, "\n%v: %v", s, d.model())
		}
	}
	if err := d.finish(); err != nil {
		return fmt.Errorf("%w\nafter these steps:%s", err, &history)
	}
	return nil
}
