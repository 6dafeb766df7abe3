package queue

import (
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/admission"
	"github.com/ctxpool/ctxpool/internal/partitions"
	"github.com/ctxpool/ctxpool/internal/task"
)

// ErrQueueTimeout is factory.ErrQueueTimeout.
var ErrQueueTimeout error = queueTimeoutError{}

// A queueTimeoutError matches ErrFull but omits its text, since the queue need not be full.
type queueTimeoutError struct{}

func (queueTimeoutError) Error() string {
	return "ctxpool: the task did not start within the queue timeout"
}

func (queueTimeoutError) Unwrap() error { return adapter.ErrFull }

// overflowAllowance is how many tasks one task may add to its own full pool without blocking.
const overflowAllowance = 1024

// A Mode says what a submission does when there is no capacity for it.
type Mode uint8

// The Modes.
const (
	Blocking      Mode = iota
	NonBlocking        // it returns ErrFull
	Unconditional      // it is accepted, and takes no queue slot
)

// A Request is what to submit, and how.
type Request struct {
	Work         Work // nil for the inputs of a source job
	Job          *Job // nil for a detached task
	Route        partitions.Route
	Mode         Mode
	QueueTimeout time.Duration

	IsAwaited  bool // its submitter is about to wait for it
	IsFollowUp bool // it is accepted while the pool drains
}

// TryAccept accepts r if it would accept it from any submitter. r must have no queue timeout.
func (q *Queue) TryAccept(r *Request) bool {
	if q.checkAccepting(r.Job, false) != nil {
		return false
	}
	s := q.newSubmission(r)
	if q.Admission.FreeSlots(s.claim()) == 0 {
		q.freeSubmission(s)
		return false
	}
	q.accept(s)
	return true
}

// Admit accepts r, refuses it with an error, or blocks it. submitter is the identity of its
// caller, or of the task on whose behalf that waits. If r blocks, Admit calls newWait, and the
// result ends with the error of r.
func (q *Queue) Admit(r *Request, submitter task.Identity, newWait func() *Wait) error {
	if err := q.checkAccepting(r.Job, r.IsFollowUp); err != nil {
		return err
	}
	s, a := q.newSubmission(r), q.findTask(submitter)
	hasCapacity := q.chooseClaim(s, a, r.IsAwaited, r.Mode)
	if !hasCapacity && r.Mode == NonBlocking {
		q.freeSubmission(s)
		return adapter.ErrFull
	}
	if r.QueueTimeout > 0 && a == nil { // a request that has begun is finished
		q.startQueueTimeout(s, r.QueueTimeout)
	}
	if hasCapacity {
		q.accept(s)
		return nil
	}
	w := newWait()
	w.isFollowUp, w.isAwaited = r.IsFollowUp, r.IsAwaited
	q.block(w, s)
	return nil
}

// checkAccepting returns why a task of job, which may be nil, is refused however much
// capacity there is.
func (q *Queue) checkAccepting(job *Job, isFollowUp bool) error {
	if job != nil && job.refusal() != nil {
		return job.refusal()
	}
	if q.state == Stopped || q.state == Restricted && !isFollowUp {
		return adapter.ErrClosed
	}
	return nil
}

// chooseClaim exempts s from the capacity that its submitter, which may be nil, cannot
// be made to wait for. It reports whether s can then be accepted.
func (q *Queue) chooseClaim(s *submission, submitter *Assignment, isAwaited bool, mode Mode) bool {
	if submitter != nil && isAwaited { // it can run on the submitter's permits
		s.exemptDepth = submitter.exemptDepthFor(s)
	}
	if q.Admission.FreeSlots(s.claim()) > 0 {
		return true
	}
	if submitter == nil || isAwaited || mode == NonBlocking || submitter.overflowCount == overflowAllowance {
		return false
	}
	s.exemptDepth = submitter.exemptDepthFor(s)
	if q.Admission.FreeSlots(s.claim()) == 0 {
		return false
	}
	submitter.countOverflow()
	return true
}

// exemptDepthFor returns the depth of the outermost partition of s that the task of a is not in.
func (a *Assignment) exemptDepthFor(s *submission) int {
	common := s.node.Partition
	for common.Parent() != nil && (a.Node == nil || !common.Contains(a.Node.Partition)) {
		common = common.Parent()
	}
	return common.Depth() + 1
}

func (a *Assignment) countOverflow() {
	a.overflowCount = min(a.overflowCount+1, overflowAllowance)
	a.needsLock.Store(true)
}

func (q *Queue) newSubmission(r *Request) *submission {
	s := q.freeSubmissions.Get()
	s.entry.Owner, s.work, s.job, s.node = s, r.Work, r.Job, q.Tree.Acquire(&r.Route)
	if r.Mode == Unconditional {
		s.exemptDepth = admission.ExemptEverywhere
	}
	return s
}

func (q *Queue) startQueueTimeout(s *submission, timeout time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(timeout, func() {
		q.hooks.Lock.Lock()
		aborts := &Aborts{Err: ErrQueueTimeout}
		switch {
		case s.queueTimer != timer: // it has started, and s may have been reused
		case s.blocked != nil:
			q.refuse(s.blocked, ErrQueueTimeout)
		case s.sourceJob() != nil:
			q.failJob(aborts, s.job)
		default:
			q.abortOne(aborts, s)
		}
		q.hooks.Lock.Unlock()
		q.hooks.Deliver(aborts)
	})
	s.queueTimer = timer
}
