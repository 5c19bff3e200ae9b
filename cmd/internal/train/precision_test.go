package train

import (
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

func TestBF16FollowsF32AndResumes(t *testing.T) {
	e, c, dir := enginetest.Open(t, "cpu"), small, t.TempDir()
	c.Precision = BF16
	const steps = 8
	wide, narrow := trained(t, e, small, false, steps), trained(t, e, c, false, steps)
	expectLosses(t, narrow, wide, 1e-2)
	if slices.Equal(narrow.Losses(), wide.Losses()) {
		t.Error("the precision changed nothing")
	}

	check(t, trained(t, e, c, false, steps/2).Save(dir))
	resumed := must(must(Open(dir)).Resume(e, c.Steps, foxText(t)))
	advance(resumed, steps/2)
	expectSameState(t, resumed, narrow)

	if old := must(Open(fixture)).Config.Precision; old != F32 {
		t.Errorf("a checkpoint without a precision has %q", old)
	}
	c.Precision = "f16"
	expectError(t, c.Check(), "--precision must be f32 or bf16")
}
