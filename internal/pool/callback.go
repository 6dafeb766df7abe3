package pool

import (
	"context"
	"runtime/pprof"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/snapshot"
	"github.com/ctxpool/ctxpool/internal/task"
)

// deliver gives each of the aborted tasks its outcome. It must be called without the lock.
func (p *Pool) deliver(aborts *queue.Aborts) {
	for _, t := range aborts.Running {
		t.Interrupt(aborts.Err)
	}
	aborts.Running = nil
	if len(aborts.Tasks) == 0 {
		return
	}
	if p.env.IsInAcceptedListener() { // an abort waits for its task's Accepted event, which may be the caller
		go p.deliver(aborts)
		return
	}
	defer p.deliver(aborts) // what is left if an error handler calls Goexit
	r := new(runner).init(p, true)
	for len(aborts.Tasks) > 0 {
		r.deliverFirst(aborts)
	}
}

func (r *runner) deliverFirst(aborts *queue.Aborts) {
	p, a := r.pool, &r.assignment
	a.Claimed, aborts.Tasks[0] = aborts.Tasks[0], queue.Claimed{}
	aborts.Tasks = aborts.Tasks[1:]
	defer func() {
		p.Lock()
		defer p.Unlock()
		r.finishLocked(0)
		if len(aborts.Tasks) == 0 {
			p.Queue.AbortMore(aborts)
		}
	}()
	if a.Work != nil {
		r.Abort(a.Work.Context(), aborts.Err, aborts.IsSkipped)
	}
}

// startCallbackLocked calls report on a new goroutine, which the pool is not idle without.
func (p *Pool) startCallbackLocked(report func(*task.Runner)) {
	p.lifecycle.callbackCount++
	go func() {
		pprof.SetGoroutineLabels(context.Background())
		p.runCallback(report)
	}()
}

func (p *Pool) runCallback(report func(*task.Runner)) {
	defer func() {
		p.Lock()
		defer p.Unlock()
		p.lifecycle.callbackCount--
	}()
	report(&new(runner).init(p, true).Runner)
}

// Report gives the error handler err, with the given values. The caller must have a Hold.
func (p *Pool) Report(values *snapshot.Snapshot, err error, description task.Description) {
	p.Lock()
	p.lifecycle.callbackCount++
	p.Unlock()
	p.runCallback(func(r *task.Runner) { p.env.Report(values, r, err, description) })
}
