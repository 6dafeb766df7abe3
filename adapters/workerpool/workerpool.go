// Package workerpool runs ctxpool's threads on github.com/gammazero/workerpool.
// Importing it registers the library as "workerpool".
package workerpool

import (
	"errors"

	"github.com/gammazero/workerpool"

	"github.com/ctxpool/ctxpool/adapter"
)

func init() { adapter.Register("workerpool", New) }

// New opens a workerpool of size workers. It is an [adapter.Opener].
func New(size int) (adapter.Pool, error) {
	if err := adapter.CheckSize(size); err != nil {
		return nil, err
	}
	p := workerpool.New(size)
	return adapter.Own(newSubmitFunc(p), p.StopWait), nil
}

// Borrow shares p with its other users, and never closes it.
func Borrow(p *workerpool.WorkerPool) adapter.Opener {
	if p == nil {
		return adapter.Refuse(errors.New("ctxpool: nil workerpool"))
	}
	return adapter.Borrow(newSubmitFunc(p), p.Size, p.Stopped)
}

func newSubmitFunc(p *workerpool.WorkerPool) adapter.SubmitFunc {
	return func(fn func()) error {
		if p.Do(fn) != nil { // Submit would panic on a stopped pool
			return adapter.ErrClosed
		}
		return nil
	}
}
