package contextexec_test

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// assertMisuseReport checks that call returns an error, or panics with a message that
// matches constructorPattern. If call has no error result, it may also just return.
func assertMisuseReport(t *testing.T, constructorPattern string, hasErrorResult bool, call func() error) {
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			value := recover()
			if value != nil && !regexp.MustCompile(constructorPattern).MatchString(fmt.Sprint(value)) {
				t.Errorf("panic value = %v, expected it to match %q", value, constructorPattern)
			}
		}()
		if err := call(); err == nil && hasErrorResult {
			t.Error("the method returned nil, expected an error or a panic")
		}
	})
}

// callWithValidArguments calls method, and returns its error result if it has one.
func callWithValidArguments(method reflect.Value) error {
	validValues := []any{context.Background(), factory.Task(pooltest.SucceedingTask), time.Second, 1}
	var arguments []reflect.Value
	for parameter := range method.Type().Ins() {
		for _, value := range validValues {
			if reflect.TypeOf(value).AssignableTo(parameter) {
				arguments = append(arguments, reflect.ValueOf(value))
				break
			}
		}
	}
	for _, result := range method.Call(arguments) {
		if err, ok := reflect.TypeAssert[error](result); ok {
			return err
		}
	}
	return nil
}

func TestZeroValueMethods(t *testing.T) {
	receivers := []struct {
		value              any
		constructorPattern string
	}{
		{new(factory.Pool), "Open|NewPool"},
		{new(contextexec.ContextExecutor), "New"},
		{new(contextexec.Group), "NewGroup"},
		{(*contextexec.Future[int])(nil), "Submit"},
		{(*contextexec.Timer)(nil), "After|AtFixed"},
	}
	for _, receiver := range receivers {
		for method, value := range reflect.ValueOf(receiver.value).Methods() {
			t.Run(fmt.Sprintf("%T.%s", receiver.value, method.Name), func(t *testing.T) {
				hasErrorResult := slices.Contains(slices.Collect(method.Type.Outs()), reflect.TypeFor[error]())
				assertMisuseReport(t, receiver.constructorPattern, hasErrorResult, func() error { return callWithValidArguments(value) })
			})
		}
	}
}

// Reflection does not list generic methods.
func TestZeroExecutorInGenericAndDerivedCalls(t *testing.T) {
	calls := maps.Clone(awaitMethods)
	maps.Copy(calls, callMethods)
	calls["TrySubmit"] = func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		_, err := exec.TrySubmit(ctx, pooltest.WithZeroResult(task))
		return err
	}
	calls["With"] = func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		return exec.With(contextexec.WithLimit(1)).Go(ctx, task)
	}
	calls["Bind"] = func(ctx context.Context, exec *contextexec.ContextExecutor, task factory.Task) error {
		return exec.Bind(ctx, task)(ctx)
	}
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			assertMisuseReport(t, "New", true, func() error {
				return call(context.Background(), new(contextexec.ContextExecutor), pooltest.SucceedingTask)
			})
		})
	}
}

func TestExecutorOnZeroPool(t *testing.T) {
	assertMisuseReport(t, "Open|NewPool", true, func() error {
		return contextexec.New(new(factory.Pool)).Go(context.Background(), pooltest.SucceedingTask)
	})
}
