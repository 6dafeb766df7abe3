package pooltest

import (
	"context"
	"iter"
	"slices"

	"github.com/ctxpool/ctxpool/factory"
)

// ForEveryInput makes a function for Map or Stream that runs task and returns its input.
func ForEveryInput(task factory.Task) func(context.Context, int) (int, error) {
	return func(ctx context.Context, n int) (int, error) { return n, task(ctx) }
}

// ForOneInput is ForEveryInput for one input. The others succeed at once.
func ForOneInput(chosen int, task factory.Task) func(context.Context, int) (int, error) {
	return func(ctx context.Context, n int) (int, error) {
		if n != chosen {
			return n, nil
		}
		return n, task(ctx)
	}
}

// A BatchMethod runs a function on each of the inputs from 0 to n-1.
type BatchMethod struct {
	name string
	Run  func(ctx context.Context, e *Executor, n int, fn func(context.Context, int) (int, error)) ([]int, error)
}

// ForEachBatchMethod calls f for Map and for Stream.
func (fx *Fixture) ForEachBatchMethod(f func(s BatchMethod)) {
	for _, s := range []BatchMethod{
		{"Map", func(ctx context.Context, e *Executor, n int, fn func(context.Context, int) (int, error)) ([]int, error) {
			return e.Map(ctx, SequenceSlice(n), fn)
		}},
		{"Stream", func(ctx context.Context, e *Executor, n int, fn func(context.Context, int) (int, error)) ([]int, error) {
			return CollectResults(e.Stream(ctx, Sequence(n), fn))
		}},
	} {
		fx.RunVariant(s.name, func() { f(s) })
	}
}

// StartBatch runs fn on n inputs from a goroutine of its own, and checks that the
// results of a call that succeeds are the inputs.
func (fx *Fixture) StartBatch(ctx context.Context, s BatchMethod, e *Executor, n int, fn func(context.Context, int) (int, error)) *AsyncCall {
	return fx.StartCall(s.name, func() error {
		results, err := s.Run(ctx, e, n, fn)
		fx.AssertTrue(err != nil || slices.Equal(results, SequenceSlice(n)), "every result, in the inputs' order")
		return err
	})
}

// SequenceSlice returns the numbers from 0 to n-1.
func SequenceSlice(n int) []int { return slices.Collect(Sequence(n)) }

// Sequence yields the numbers from 0 to n-1.
func Sequence(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

// CollectResults reads a stream to its end, and returns its results and its first error.
func CollectResults(stream iter.Seq2[int, error]) (results []int, first error) {
	for n, err := range stream {
		if err == nil {
			results = append(results, n)
		} else if first == nil {
			first = err
		}
	}
	return results, first
}
