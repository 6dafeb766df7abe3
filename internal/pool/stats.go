package pool

import "github.com/ctxpool/ctxpool/internal/partitions"

// Stats has the fields of factory.Stats.
type Stats struct {
	Max, Queue                                     int
	Threads, Running, Queued, Blocked, Hung        int
	Accepted, Rejected, Succeeded, Failed, Aborted uint64
}

// Stats returns the pool's counters.
func (p *Pool) Stats() Stats {
	p.workers.PollBackend()
	p.Lock()
	defer p.Unlock()
	return p.statsLocked()
}

func (p *Pool) statsLocked() Stats {
	q := &p.Queue
	c := q.Counters()
	s := Stats{
		Max: p.workers.Max(), Queue: q.Admission.QueueSize(), Threads: p.workers.Count(),
		Blocked: c.Blocked, Hung: p.watchdog.HungCount(),
		Accepted: c.Accepted, Rejected: p.rejectedCount.Load(), Succeeded: c.Succeeded, Failed: c.Failed, Aborted: c.Aborted,
	}
	s.Running, s.Queued = q.CountTasks(&q.Tree.Root)
	return s
}

// CountRejection adds one to Stats.Rejected. It needs no lock.
func (p *Pool) CountRejection() { p.rejectedCount.Add(1) }

// CountTasks is contextexec.ContextExecutor.Stats.
func (p *Pool) CountTasks(level *partitions.Level) (runningCount, queuedCount int) {
	p.Lock()
	defer p.Unlock()
	for n := range level.Nodes {
		running, queued := p.Queue.CountTasks(n)
		runningCount += running
		queuedCount += queued
	}
	return runningCount, queuedCount
}
