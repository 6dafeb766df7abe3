package usercode

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
)

func newPanicError(value any, _ []byte) error { return fmt.Errorf("panic: %v", value) }

func TestRestoresAfterEachBodyOutcome(t *testing.T) {
	for expected, body := range map[string]func() error{
		"<nil>":              func() error { return nil },
		"no":                 func() error { return errors.New("no") },
		"panic: intentional": func() error { panic("intentional") },
		ErrGoexit.Error():    func() error { runtime.Goexit(); return nil },
	} {
		var steps string
		apply := func(name string) Apply {
			return func(ctx context.Context) (context.Context, Restore, error) {
				steps += "+" + name
				return ctx, func(outcome error) error { steps += fmt.Sprint("-", name, " ", outcome); return nil }, nil
			}
		}
		o := Outcome{Guard: newPanicError}
		RunOnNewGoroutine(false, func() {
			o.RunWithApplies(t.Context(), []Apply{apply("a"), apply("b")}, func(context.Context) { o.CallAndRecover(body) })
		})
		if fmt.Sprint(o.Err) != expected || steps != "+a+b-b "+expected+"-a "+expected || o.IsThreadStateInvalid != (expected != "<nil>" && expected != "no") {
			t.Errorf("%s: got %+v after %q", expected, o, steps)
		}
	}
}
