package nn_test

import (
	"context"
	"errors"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// languageJob is a model with one block, and a row of tokens of which every third target is left out.
type languageJob struct {
	model           *nn.Transformer
	tokens, targets *oa.Matrix
	counted         int
}

func newLanguageJob(e *oa.Engine, time, classes int) (j languageJob) {
	e.SetRNGSeed(1)
	attention := &nn.Attention{QKV: largeLinear(e, 4, 12), Out: largeLinear(e, 4, 4), Heads: 2, Rotary: enginetest.Must(nn.NewRotary(2, 10))}
	block := &nn.Block{Attention: attention, FeedForward: enginetest.Must(nn.NewLoRA(largeLinear(e, 4, 4), 2, 4))}
	j.model = &nn.Transformer{
		Embedding: enginetest.Must(nn.NewEmbedding(e, 9, 4, nn.WithNormalWeights(1))),
		Blocks:    []nn.SequenceLayer{block, block}, Head: largeLinear(e, 4, classes), AfterHead: nn.Scale(0.5),
	}
	tokens, targets := make([]int32, time), make([]int32, time)
	for i := range tokens {
		if tokens[i], targets[i] = int32(i*7%9), -100; i%3 != 0 {
			targets[i] = int32(i * 131 % classes)
			j.counted++
		}
	}
	j.tokens = enginetest.Must(oa.FromSlice(e, []int{1, time}, tokens))
	j.targets = enginetest.Must(oa.FromSlice(e, []int{1, time}, targets))
	return j
}

// expectLoss compares the mean of Loss, and its gradients, with those of whole logits.
func (j languageJob) expectLoss(t *testing.T, pass nn.Pass, captured bool) {
	t.Helper()
	gradientsOf := func(loss func() *oa.Matrix) map[string]*oa.Matrix {
		step := func(...*oa.Matrix) ([]*oa.Matrix, error) {
			value := loss()
			return []*oa.Matrix{value.Detach()}, value.Backward()
		}
		if captured {
			plan := oa.Capture(step)
			defer plan.Close()
			step = func(...*oa.Matrix) ([]*oa.Matrix, error) { return plan.Run(context.Background()) }
		}
		found := map[string]*oa.Matrix{"the loss": enginetest.Must(step())[0]}
		for name, p := range nn.Parameters(j.model) {
			found[name] = p.GradMatrix().Clone()
		}
		for _, p := range nn.Parameters(j.model) {
			enginetest.Must(0, p.ZeroGrad())
		}
		return found
	}
	got := gradientsOf(func() *oa.Matrix { return j.model.Loss(j.tokens, j.targets, pass).DivScalar(float64(j.counted)) })
	for name, want := range gradientsOf(func() *oa.Matrix { return j.model.Forward(j.tokens, nn.Pass{}).CrossEntropy(j.targets) }) {
		expectSame(t, name, got[name], want)
	}
}

func TestLossIsTheSumOfCrossEntropies(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		j := newLanguageJob(e, 7, 11)
		j.expectLoss(t, nn.Pass{Recompute: true}, false)
		expectSame(t, "no targets", j.model.Loss(j.tokens, j.targets.FullLike(-1), nn.Pass{}), enginetest.Must(oa.Zeros(e, []int{1})))
		if _, err := j.model.Loss(j.tokens, j.targets.FullLike(11), nn.Pass{}).Item(); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("a target past the last class gave %v", err)
		}
		if err := j.model.Loss(j.tokens, j.targets.Flatten(), nn.Pass{}).Err(); !errors.Is(err, oa.ErrShape) {
			t.Errorf("targets of another shape gave %v", err)
		}
	})
}

func TestLossOfManyLogitsIsTakenInParts(t *testing.T) {
	j := newLanguageJob(enginetest.Open(t, "cpu"), 131, 1<<16)
	j.expectLoss(t, nn.Pass{}, false)
	enginetest.Must(0, nn.Freeze(j.model.Head))
	j.expectLoss(t, nn.Pass{Recompute: true}, true)
}
