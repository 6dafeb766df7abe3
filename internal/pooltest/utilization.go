package pooltest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ctxpool/ctxpool/factory"
)

// WorkUnit is how long a piece of work takes in the cases that measure time.
const WorkUnit = 10 * time.Millisecond

// A UtilizationMeter measures the work that is done on some permits.
type UtilizationMeter struct {
	fx        *Fixture
	permits   int
	start     time.Time
	running   Gauge
	workUnits atomic.Int64
}

// NewUtilizationMeter returns a meter that starts now.
func (fx *Fixture) NewUtilizationMeter(permits int) *UtilizationMeter {
	return &UtilizationMeter{fx: fx, permits: permits, start: time.Now()}
}

// RunWorkUnit is a task that takes one WorkUnit.
func (m *UtilizationMeter) RunWorkUnit(ctx context.Context) error {
	m.fx.Progress.Add(1)
	m.workUnits.Add(1)
	return m.running.Task(func() { time.Sleep(WorkUnit) })(ctx)
}

// AssertUtilization checks that workUnits ran, with no more at once than there are
// permits, and that utilization was at least 80%.
func (m *UtilizationMeter) AssertUtilization(workUnits int) {
	m.fx.AssertEqual(int(m.workUnits.Load()), workUnits, "work units run")
	m.fx.AssertAtMost(m.running.Add(0), m.permits, "tasks running at once")
	if share := float64(workUnits) * float64(WorkUnit) / float64(m.permits) / float64(time.Since(m.start)); share < 0.8 {
		m.fx.Errorf("%d permits were in use for %.1f%% of the time, expected at least 80%%", m.permits, 100*share)
	}
}

// A TaskTree describes a recursion. Each leaf runs one work unit.
type TaskTree struct {
	Children, Levels int
	InnerWork        bool // the other nodes do one too, before they fan out
	Unbalanced       bool // each child is one level shallower than the one before
}

func (t TaskTree) subtrees() []TaskTree {
	if t.Levels <= 0 {
		return nil
	}
	below := make([]TaskTree, t.Children)
	for i := range below {
		below[i] = t
		below[i].Levels--
		if t.Unbalanced {
			below[i].Levels -= i
		}
	}
	return below
}

func (t TaskTree) hasWork() bool { return t.InnerWork || t.Levels <= 0 }

func (t TaskTree) countWorkUnits() (n int) {
	for _, below := range t.subtrees() {
		n += below.countWorkUnits()
	}
	if t.hasWork() {
		n++
	}
	return n
}

func (t TaskTree) run(ctx context.Context, e *Executor, work factory.Task) error {
	if t.hasWork() {
		if err := work(ctx); err != nil {
			return err
		}
	}
	return ErrorOf(e.Map(ctx, t.subtrees(), func(ctx context.Context, below TaskTree) (int, error) { return 0, below.run(ctx, e, work) }))
}

// AssertTreeUtilization measures a recursive Map. With a limit, two users each run one.
func (fx *Fixture) AssertTreeUtilization(cfg factory.Config, limit int, t TaskTree) {
	fx.SetVariant(fmt.Sprintf("Max %d, Queue %d, limit %d, %+v", cfg.Max, cfg.Queue, limit, t))
	p := fx.NewPoolWithConfig(cfg)
	e, users, permits := p.Executor, 1, cfg.Max
	if limit > 0 {
		e, users, permits = e.With(LimitPerUser(limit)), 2, limit
	}
	fx.StartConcurrently(users, "the recursion", func(i int) {
		m := fx.NewUtilizationMeter(permits)
		fx.AssertErrorIs(ViaCall.Submit(fx.ContextFor(fmt.Sprint("user", i)), e, func(ctx context.Context) error { return t.run(ctx, e, m.RunWorkUnit) }), nil, "the outcome")
		m.AssertUtilization(t.countWorkUnits())
	})()
	p.ShutdownAndWait()
}
