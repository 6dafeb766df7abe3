package contextexec

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/queue"
	"github.com/ctxpool/ctxpool/internal/task"
)

// Limits on a batch.
const (
	maxBatchedInputTime    = 2 * time.Microsecond   // longer inputs are taken one at a time
	contendedBatchLength   = 20 * time.Microsecond  // while other work waits for the pool
	uncontendedBatchLength = 500 * time.Microsecond // otherwise; it keeps Stats current
	maxStride              = 1024
)

// A batch decides for how long one task of a taskSource goes on to further inputs.
type batch struct {
	queue.Batch
	env        *task.Env
	parentDone <-chan struct{}

	startedAt, strideStartedAt time.Duration
	stride                     int // inputs between two readings of the clock
	untilNextReading           int
}

// beginBatch is called by t, which is running.
func (s *taskSource) beginBatch(t *task.Task) batch {
	now := s.env.Now()
	return batch{
		Batch: queue.BatchOf(t), env: s.env, parentDone: s.job.Options.Parent.Done(),
		startedAt: now, strideStartedAt: now, stride: 1, untilNextReading: 1,
	}
}

// mayContinue is called after each input that has succeeded, and reports whether the task may
// take another. If it does, it calls CountInput.
func (b *batch) mayContinue() bool {
	if b.ShouldEnd() || b.parentDone != nil && task.IsClosed(b.parentDone) {
		return false
	}
	b.untilNextReading--
	isUncontended := b.IsUncontended()
	return isUncontended && b.untilNextReading > 0 || b.checkTime(isUncontended)
}

func (b *batch) checkTime(isUncontended bool) bool {
	now := b.env.Now()
	if now == b.startedAt { // a clock that does not advance, as in testing/synctest, cannot measure an input
		return false
	}
	if b.untilNextReading == 0 {
		if now-b.strideStartedAt < time.Duration(b.stride)*maxBatchedInputTime {
			b.stride = min(2*b.stride, maxStride)
		} else {
			b.stride = 1
		}
		b.strideStartedAt, b.untilNextReading = now, b.stride
	}
	elapsed := now - b.startedAt
	return elapsed < contendedBatchLength || isUncontended && elapsed < uncontendedBatchLength
}
