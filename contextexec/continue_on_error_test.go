package contextexec_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctxpool/ctxpool/contextexec"
	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/internal/pooltest"
)

// failOddInput fails for an odd input, and otherwise returns ten times the input. Of the
// inputs 1 to 6, the later ones end sooner.
func failOddInput(ctx context.Context, input int) (int, error) {
	if err := sleepOrCancel(ctx, time.Duration(10-input)*time.Second); err != nil {
		return 0, err
	}
	if input%2 == 1 {
		return 0, fmt.Errorf("input %d: %w", input, pooltest.ErrTask)
	}
	return 10 * input, nil
}

const oddInputErrors = "input 1: the task failed\ninput 3: the task failed\ninput 5: the task failed"

func TestContinueOnErrorInMapAndForEach(t *testing.T) {
	for _, spec := range []string{"?max=1&queue=0", "?max=2", "?max=8"} {
		runSubtestOnPool(t, spec, spec, func(t *testing.T, pool *factory.Pool) {
			exec := contextexec.New(pool, contextexec.WithContinueOnError()).With(contextexec.WithLimit(8))
			inputs := []int{1, 2, 3, 4, 5, 6}
			results, err := exec.Map(t.Context(), inputs, failOddInput)
			assertEqual(t, "results", fmt.Sprint(results), "[0 20 0 40 0 60]")
			assertEqual(t, "error of Map", fmt.Sprint(err), oddInputErrors)
			assertErrorIs(t, err, pooltest.ErrTask)

			err = exec.ForEach(t.Context(), inputs, func(ctx context.Context, input int) error {
				_, err := failOddInput(ctx, input)
				return err
			})
			assertEqual(t, "error of ForEach", fmt.Sprint(err), oddInputErrors)

			_, err = exec.Map(t.Context(), []int{2, 4}, failOddInput)
			assertNoError(t, err)
		})
	}
}

func TestContinueOnErrorInMapOfManyShortTasks(t *testing.T) {
	// Real time lets Map measure its inputs as short, and take them in batches.
	exec := contextexec.New(openTestPool(t, "?max=4"), contextexec.WithContinueOnError())
	inputs, expectedResults := make([]int, 5000), make([]int, 5000)
	var expectedErrors []string
	for index := range inputs {
		inputs[index] = index
		if index%7 == 0 {
			expectedErrors = append(expectedErrors, strconv.Itoa(index))
		} else {
			expectedResults[index] = index
		}
	}
	results, err := exec.Map(t.Context(), inputs, func(_ context.Context, input int) (int, error) {
		if input%7 == 0 {
			return 0, errors.New(strconv.Itoa(input))
		}
		return input, nil
	})
	assertEqual(t, "results are as expected", slices.Equal(results, expectedResults), true)
	assertEqual(t, "errors are in input order", fmt.Sprint(err) == strings.Join(expectedErrors, "\n"), true)
}

func TestContinueOnErrorInGroup(t *testing.T) {
	var reports errorLog
	runOnPool(t, "?max=2", func(t *testing.T, pool *factory.Pool) {
		ctx := t.Context()
		group := contextexec.NewGroup(ctx, contextexec.New(pool, contextexec.WithContinueOnError()))
		errPanic := errors.New("task panicked")
		var tasks taskGauge
		successfulTask := tasks.wrapTask(newSleepingTask(2 * time.Second))
		for _, task := range []factory.Task{
			successfulTask,
			pooltest.FailingTask,
			func(context.Context) error { panic(errPanic) },
			pooltest.GoexitTask,
			successfulTask,
			successfulTask,
		} {
			assertNoError(t, group.Go(ctx, task))
		}
		synctest.Sleep(time.Second)
		assertNoError(t, group.Context().Err())
		assertNoError(t, group.Go(ctx, successfulTask))

		err := group.Wait()
		assertErrorIs(t, err, pooltest.ErrTask, errPanic, factory.ErrGoexit)
		assertEqual(t, "a task was cancelled", errors.Is(err, context.Canceled), false)
		assertEqual(t, "successful tasks", tasks.getCounts().finished, 4)
	}, factory.WithErrorHandler(reports.handleError))
}

func TestContinueOnErrorUntilContextEnds(t *testing.T) {
	runOnPool(t, "?max=1", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithContinueOnError())
		results, err := exec.Map(newExpiringContext(t), []int{1, 2, 3, 4}, func(ctx context.Context, input int) (int, error) {
			switch input {
			case 1:
				return 0, pooltest.ErrTask
			case 3:
				<-ctx.Done()
			}
			return input, nil
		})
		assertEqual(t, "results", fmt.Sprint(results), "[0 2 3 0]")
		assertErrorIs(t, err, pooltest.ErrTask, context.DeadlineExceeded, pooltest.ErrCause)
	})
}

// The listener delays the refused Go, so that Wait returns first.
func TestContinueOnErrorWhenBlockedGoIsRefusedDuringWait(t *testing.T) {
	runOnPool(t, "?max=1&queue=0", func(t *testing.T, pool *factory.Pool) {
		exec := contextexec.New(pool, contextexec.WithContinueOnError())
		assertNoError(t, exec.Go(t.Context(), newSleepingTask(time.Minute)))
		group := contextexec.NewGroup(t.Context(), exec)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		refusal := make(chan error)
		go func() { refusal <- group.Go(ctx, newSleepingTask(0)) }()
		time.Sleep(time.Millisecond)
		assertErrorIs(t, group.Wait(), context.DeadlineExceeded)
		expected := <-refusal
		assertEqual(t, "the error of a second Wait", group.Wait().Error(), expected.Error())
	}, factory.WithListener(func(_ context.Context, event factory.Event) {
		if event.Kind == factory.Rejected {
			time.Sleep(time.Second)
		}
	}))
}
