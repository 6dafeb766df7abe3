package queue

import (
	"time"

	"github.com/ctxpool/ctxpool/internal/partitions"
)

// A TaskRecord is a copy of the state of one task, or of consecutive inputs of a source job.
type TaskRecord struct {
	ExecutorName        string
	Function            uintptr
	Keys                partitions.Keys
	Count               int
	Age                 time.Duration
	IsHung, IsSuspended bool
}

// newTaskRecord describes one task. job may be nil, and so may work if job is a source job.
func newTaskRecord(work Work, job *Job, age time.Duration) TaskRecord {
	record := TaskRecord{Count: 1, Age: max(age, 0)}
	if job != nil && job.sourceJob != nil {
		record.ExecutorName, record.Function = job.Options.ExecutorName, job.sourceJob.source.Function()
	} else {
		record.ExecutorName, record.Function = work.Context().ExecutorName(), work.Function()
	}
	return record
}

// DescribeTask describes the task of a, which must have one. It does not set IsHung.
func (a *Assignment) DescribeTask(now time.Duration) TaskRecord {
	age := max(now-a.StartedAt(), 0)
	record := TaskRecord{ExecutorName: a.runner.ExecutorName(), Function: a.runner.Function(), Count: 1, Age: age}
	if !a.isPlain { // so its work does not change without the lock, and is known before the runner begins it
		record = newTaskRecord(a.Work, a.Job, age)
	}
	record.Keys, record.IsSuspended = a.Node.Keys(), a.IsSuspended()
	return record
}

// DescribeBlocked describes the tasks of the oldest blocked submitters, at most maxCount.
func (q *Queue) DescribeBlocked(maxCount int) (records []TaskRecord) {
	for request := range q.Admission.Blocked {
		if len(records) == maxCount {
			break
		}
		s := request.Owner.(*Wait).submission
		record := newTaskRecord(s.work, s.job, 0)
		record.Keys = s.node.Keys()
		records = append(records, record)
	}
	return records
}

// AppendEntries appends the front of the queue of n to records, without Keys. It appends at most
// maxCount records, or all the items of the fast path if those are more.
func (q *Queue) AppendEntries(records []TaskRecord, n *partitions.Node, maxCount int, now time.Duration) []TaskRecord {
	maxLength := len(records) + maxCount
	for e := range n.Partition.Entries {
		if len(records) >= maxLength {
			break
		}
		s := submissionOf(e)
		if s == &q.fastPath.submission { // it is the first entry
			for item := range q.fastPath.items.Items {
				records = append(records, newTaskRecord(item.work, nil, now-item.acceptedAt))
			}
			continue
		}
		record := newTaskRecord(s.work, s.job, now-s.acceptedAt)
		record.Count = e.Count()
		records = append(records, record)
	}
	return records
}
