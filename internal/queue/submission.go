package queue

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/scheduler"
)

// A submission is a task that is blocked or queued, consecutive inputs of a source job, or the
// contents of the closed fast path.
type submission struct {
	entry       scheduler.Entry
	work        Work             // of a single task
	job         *Job             // nil if detached
	node        *partitions.Node // retained
	exemptDepth int              // see admission.Claim
	acceptedAt  time.Duration
	queueTimer  *time.Timer // until its first task starts
	blocked     *Wait       // until it is accepted
}

func submissionOf(e *scheduler.Entry) *submission { return e.Owner.(*submission) }

func (s *submission) sourceJob() *SourceJob {
	if s.job == nil {
		return nil
	}
	return s.job.sourceJob
}

func (s *submission) claim() admission.Claim {
	var group *admission.Account
	if s.job != nil {
		group = s.job.account
	}
	claim := s.node.Scope.NewClaim(group)
	claim.ExemptDepth = s.exemptDepth
	return claim
}

// isPlain reports whether s could be on the fast path.
func (s *submission) isPlain() bool {
	return s.job == nil && s.node.Level() == nil && s.exemptDepth == 0 && s.queueTimer == nil
}

func (s *submission) stopQueueTimer() {
	if s.queueTimer != nil {
		s.queueTimer.Stop()
		s.queueTimer = nil
	}
}

func (q *Queue) freeSubmission(s *submission) {
	s.stopQueueTimer()
	q.Tree.Release(s.node)
	s.work, s.job, s.node, s.exemptDepth = nil, nil, nil, 0
	q.freeSubmissions.Put(s)
}

// accept queues s, for which there is capacity.
func (q *Queue) accept(s *submission) {
	s.acceptedAt = q.Clock.Read()
	j := s.job
	if j != nil && j.sourceJob != nil {
		j.sourceJob.accept(s)
		return
	}
	q.counters.Accepted++
	q.Admission.Add(s.claim(), 1)
	if j != nil {
		j.enqueue(s, 1)
		return
	}
	q.Scheduler.Enqueue(&s.entry, s.node.Partition, nil, 1)
	if s.isPlain() {
		q.fastPath.plainCount++
		q.fastPath.isRequested = true
	}
}

// A Claimed is a task that has been dequeued, to be run or aborted.
type Claimed struct {
	Work       Work
	Job        *Job
	Node       *partitions.Node // retained
	AcceptedAt time.Duration
}

// claim fills t with the task that the scheduler has just removed from s. The work is
// nil if it was an input that a batch has taken meanwhile.
func (q *Queue) claim(s *submission, t *Claimed) {
	t.Work, t.Job, t.Node, t.AcceptedAt = s.work, s.job, s.node, s.acceptedAt
	t.Node.Retain()
	if s.isPlain() {
		q.fastPath.plainCount--
	}
	if sourceJob := s.sourceJob(); sourceJob != nil {
		t.Work = sourceJob.claimInput(s)
	} else {
		q.Admission.Add(s.claim(), -1)
		if s == &q.fastPath.submission {
			item := q.fastPath.items.Take()
			t.Work, t.AcceptedAt = item.work, item.acceptedAt
		} else {
			q.freeSubmission(s)
		}
	}
	if t.Job != nil {
		t.Job.updateWatch()
	}
	if q.Scheduler.WaitCount() > 0 {
		q.endUnsatisfiableWaits(t.Node)
	}
}
