package stage

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
)

// A workload says how often a submitter does each costly operation: on average once in each
// period of that many submissions.
type workload struct {
	awaitedPeriod     uint32 // a future, group, Call, Map, Stream or timer
	partitionPeriod   uint32 // a random partition instead of the default one
	faultPeriod       uint32
	cancelPeriod      uint32
	initFailurePeriod uint32 // one or two failing thread initializations
	allowGoexit       bool   // whether Goexit is among the faults
}

func (w workload) choosePartition(rng *rand.Rand) partition.ID {
	if rng.Uint32N(w.partitionPeriod) == 0 {
		return partition.NewRandomID(rng)
	}
	return partition.ID{}
}

// submitAll fills submissions from random specs, and submits them.
func (w workload) submitAll(fx *fixture.Fixture, rng *rand.Rand, name string, submissions []*fixture.Submission) {
	parentCtx := fixture.NewLabelledContext(name)
	for i := range submissions {
		p := fixture.SubmissionSpec{Method: fixture.SubmitMethod(rng.Uint32N(2)) * fixture.ExecGo, Partition: w.choosePartition(rng)}
		if rng.Uint32N(w.awaitedPeriod) == 0 {
			p.Method, p.Executor = fixture.SubmitMethod(rng.Uint32N(uint32(fixture.SubmitMethodCount))), fixture.ExecutorKind(rng.Uint32N(uint32(fixture.ExecutorKindCount)))
			if p.Method.IsOpaque() && rng.Uint32N(w.awaitedPeriod) != 0 { // such a call waits, which would keep the queue short
				p.Method = fixture.FutureSubmit
			}
		}
		if rng.Uint32N(w.faultPeriod) == 0 {
			p.Fault = fixture.TaskFault(rng.Uint32N(uint32(fixture.TaskFaultCount)))
			if p.Fault == fixture.TaskExits && !w.allowGoexit {
				p.Fault = fixture.TaskPanics
			}
		}
		if rng.Uint32N(w.initFailurePeriod) == 0 {
			fx.PendingInitFailures.Store(1 + rng.Int64N(2))
		}
		sub := fixture.NewSubmission(parentCtx, fx, p)
		submissions[i] = sub
		if rng.Uint32N(w.cancelPeriod) != 0 {
			sub.Submit()
			continue
		}
		cancel := sub.MakeCancellable()
		switch rng.Uint32N(3) {
		case 0:
			cancel()
		case 1:
			go cancel()
		}
		sub.Submit()
		if sub.CancelHandle != nil && rng.Uint32N(2) == 0 {
			sub.Cancelled.Store(true)
			sub.CancelHandle()
		}
		cancel()
	}
}

// startSubmitters starts n submitters, each on its share of submissions.
func (w workload) startSubmitters(wg *sync.WaitGroup, fx *fixture.Fixture, rng *rand.Rand, n int, submissions []*fixture.Submission) {
	for i := range n {
		submitterRNG, share := rand.New(rand.NewPCG(rng.Uint64(), 0)), submissions[i*len(submissions)/n:(i+1)*len(submissions)/n]
		wg.Go(func() { w.submitAll(fx, submitterRNG, fmt.Sprint("submitter ", i), share) })
	}
}
