package pooltest

import (
	"context"
	"errors"

	"github.com/ctxpool/ctxpool/factory"
)

// ReceiveHungReport takes the next report, which must be of a hung task.
func (fx *Fixture) ReceiveHungReport() (context.Context, *factory.HungError) {
	r := fx.Receive(fx.Reports, "the error handler to receive a *HungError")
	hung, ok := errors.AsType[*factory.HungError](r.Err)
	if !ok {
		fx.RequireNoError(r.Err, "the error handler, except for a *HungError")
	}
	return r.Context, hung
}

// A Report is one call of the error handler. Any that a case does not consume
// fails it.
type Report struct {
	Context context.Context
	Err     error
}

func (fx *Fixture) handleError(ctx context.Context, err error) {
	select {
	case fx.Reports <- Report{ctx, err}:
	default:
	}
}

// ReceiveReport waits for the next report, and checks that its error matches expected.
func (fx *Fixture) ReceiveReport(expected error) Report {
	r := fx.Receive(fx.Reports, "the error handler to receive: "+expected.Error())
	fx.AssertErrorIs(r.Err, expected, "the error handler")
	return r
}

// DrainReports consumes the pending reports, and checks that each matches expected.
func (fx *Fixture) DrainReports(expected error) {
	for len(fx.Reports) > 0 {
		fx.ReceiveReport(expected)
	}
}

// DiscardReports consumes the pending reports without checking them.
func (fx *Fixture) DiscardReports() {
	for len(fx.Reports) > 0 {
		<-fx.Reports
	}
}
