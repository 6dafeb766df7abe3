package contextexec

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Map calls fn on each input, on the pool and under the values and labels of ctx, and returns
// the results in input order. On the first failure, or when ctx ends, it skips the inputs that
// have not begun, cancels and waits for those that have, and returns nil and that error. See
// [WithContinueOnError] for the alternative.
//
// Each input is a task, with its own propagators, timeout and listener events. Inputs begin in
// order, except that a thread may take very short ones in batches. An input's context may last
// until Map returns.
//
// At most Max inputs count as queued at a time, so a long Map neither fills the queue nor needs
// memory beyond its result. On a full pool it blocks as [ContextExecutor.Call] does.
func (e *ContextExecutor) Map[In, Out any](ctx context.Context, in []In, fn func(context.Context, In) (Out, error)) ([]Out, error) {
	var d callData
	if err := e.readContext(ctx, fn != nil, withRoute|withCaller, &d); err != nil {
		return nil, err
	}
	out := make([]Out, len(in))
	err := e.forEachIndex(&d, len(in), task.AddressOf(fn), func(ctx context.Context, i int) (err error) {
		out[i], err = fn(ctx, in[i])
		return err
	})
	if err != nil && !e.continuesOnError {
		return nil, err
	}
	return out, err
}

// ForEach is like Map, for a function that has no result.
func (e *ContextExecutor) ForEach[In any](ctx context.Context, in []In, fn func(context.Context, In) error) error {
	var d callData
	if err := e.readContext(ctx, fn != nil, withRoute|withCaller, &d); err != nil {
		return err
	}
	return e.forEachIndex(&d, len(in), task.AddressOf(fn), func(ctx context.Context, i int) error { return fn(ctx, in[i]) })
}

// forEachIndex runs runInput for each index below count. function is the user's, for reports.
func (e *ContextExecutor) forEachIndex(d *callData, count int, function uintptr, runInput func(context.Context, int) error) error {
	if count == 0 {
		return nil
	}
	m := &indexSource{runInput: runInput}
	m.indexes.end = count
	m.init(e, d, m, function)
	m.job.ContinuesOnError = e.continuesOnError
	d.request.Job = &m.job.Job
	err := e.client.SubmitAndWait(&d.request, &m.capture.Values)
	m.runInput = nil // an input may have kept its context
	if m.failures == nil {
		return err
	}
	slices.SortFunc(m.failures, func(a, b inputFailure) int { return cmp.Compare(a.index, b.index) })
	errs := make([]error, 0, len(m.failures)+1)
	for _, failure := range m.failures {
		errs = append(errs, failure.err)
	}
	return errors.Join(append(errs, err)...)
}

// A taskSource is what Map and Stream share: a job whose tasks are made as they start.
type taskSource struct {
	job      queue.SourceJob
	env      *task.Env
	capture  task.Capture
	function uintptr
	canBatch bool // one task may run several inputs, since nothing happens between them
}

func (s *taskSource) init(e *ContextExecutor, d *callData, source queue.TaskSource, function uintptr) {
	s.env, s.capture, s.function = e.env, d.capture, function
	s.canBatch = !e.env.NeedsHooks(&s.capture)
	s.job.Init(&e.client.Pool.Queue, &d.caller, e.name(), source)
}

func (s *taskSource) Function() uintptr { return s.function }

func (s *taskSource) initTask(t *task.Task) { s.env.Init(t, &s.capture, &s.job.Options) }

type indexSource struct {
	taskSource
	runInput func(context.Context, int) error
	indexes  indexAllocator
	failures []inputFailure // under WithContinueOnError; the pool's lock guards them
}

type inputFailure struct {
	index int
	err   error
}

func (m *indexSource) UnstartedCount() int { return m.indexes.remaining() }

func (m *indexSource) Claim() queue.Work {
	index, ok := m.indexes.take(nil, 1)
	if !ok {
		return nil
	}
	t := &indexTask{taskSource: m, index: index}
	m.initTask(&t.Task)
	return t
}

// An indexTask runs one input, and then as many more as its batch allows.
type indexTask struct {
	queue.Base
	taskSource *indexSource
	index      int // of its latest input
	reserved   indexRange
}

func (t *indexTask) Function() uintptr { return t.taskSource.function }

func (t *indexTask) Finish(o *task.Outcome) {
	m := t.taskSource
	if t.reserved.remaining() > 0 {
		m.indexes.abandon(&t.reserved)
	}
	if o.Err != nil && !o.IsSkipped && m.job.ContinuesOnError {
		m.failures = append(m.failures, inputFailure{t.index, o.Err})
	}
}

func (t *indexTask) Run(ctx context.Context) error {
	m := t.taskSource
	runInput := m.runInput
	if !m.canBatch || t.index == m.indexes.end-1 {
		return runInput(ctx, t.index)
	}
	index := t.index
	defer func() { t.index = index }()
	b := m.beginBatch(&t.Task) // as a loop variable it would be copied for each input
	for ; ; b.CountInput() {
		if err := runInput(ctx, index); err != nil || !b.mayContinue() {
			return err
		}
		next, ok := t.reserved.take()
		if !ok {
			next, ok = m.indexes.take(&t.reserved, b.stride)
		}
		if !ok {
			return nil
		}
		index = next
	}
}
