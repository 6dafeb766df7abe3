package property

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/ctxpool/ctxpool/soak/internal/fixture"
	"github.com/ctxpool/ctxpool/soak/internal/model"
	"github.com/ctxpool/ctxpool/soak/internal/partition"
	"github.com/ctxpool/ctxpool/soak/internal/random"
)

// A rapidSource draws its choices from rapid, so that rapid can shrink what they generate.
type rapidSource struct{ t *rapid.T }

func (source rapidSource) IntN(n int) int { return rapid.IntRange(0, n-1).Draw(source.t, "choice") }

func newGenerator[T any](generate func(random.Source) T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T { return generate(rapidSource{t}) })
}

// Rapid favours the start of a list, and shrinks towards it.
var (
	openActions = []string{"nothing", "submit", "release", "submit", "cancel", "submit", "resize", "release",
		"submit", "resume", "submit with failing init", "submit cancelled", "submit nested", "idle", "pause", "resume", "submit",
		"change settings", "submit", "sleep", "release", "change settings"}
	closingActions = slices.Insert(slices.Clone(openActions), 1, "shut down", "submit nested", "force shutdown")
)

func newStepGenerator(actions []string, partitions []partition.ID) *rapid.Generator[model.Step] {
	return rapid.Custom(func(t *rapid.T) model.Step {
		return model.Step{
			Action: rapid.SampledFrom(actions).Draw(t, "action"),
			Spec: fixture.SubmissionSpec{
				Method:    fixture.SubmitMethod(rapid.IntRange(0, int(fixture.SubmitMethodCount)-1).Draw(t, "method")),
				Executor:  fixture.ExecutorKind(rapid.IntRange(0, int(fixture.ExecutorKindCount)-1).Draw(t, "executor")),
				Fault:     fixture.TaskFault(rapid.IntRange(0, int(fixture.TaskFaultCount)-1).Draw(t, "fault")),
				Partition: rapid.SampledFrom(partitions).Draw(t, "partition"),
			},
			Change: newGenerator(func(source random.Source) partition.Change {
				return partition.NewRandomChange(source, random.Choose(source, partitions...))
			}).Draw(t, "change"),
			N:    rapid.IntRange(0, 11).Draw(t, "n"),
			Flag: rapid.Bool().Draw(t, "flag"),
		}
	})
}
