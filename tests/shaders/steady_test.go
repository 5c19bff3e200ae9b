package shaders

import (
	"context"
	"flag"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/quant"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

const width, heads, keyHeads, headWidth = 96, 4, 2, 16

// withManyUnits opens an engine that forms gangs and splits keys. `make test-vulkan` adds vector loads, which are slow to
// compile.
func withManyUnits(t *testing.T) *oa.Engine {
	t.Setenv("SCORIA_VULKAN_TUNING", os.Getenv("SCORIA_VULKAN_TUNING")+",units=132")
	return enginetest.Open(t, "vulkan")
}

// pagesOfTheirOwn makes each row a text of one token.
type pagesOfTheirOwn struct{ keys, values *oa.Matrix }

func (c pagesOfTheirOwn) Attend(q, k, v *oa.Matrix, _ oa.AttentionOptions) *oa.Matrix {
	var spans, table []int32
	for row := range int32(q.Size(1)) {
		spans, table = append(spans, row, 1, 1), append(table, row)
	}
	e, rows := q.Engine(), q.Size(1)
	sinks := must(oa.FromF32On(e, []int{heads}, normals(0, heads))) // without which the queries would make no difference
	return pagedAttention(0, 0, q.Squeeze(0), k.Squeeze(0), v.Squeeze(0), c.keys, c.values,
		must(oa.FromSlice(e, []int{rows, 3}, spans)), must(oa.FromSlice(e, []int{rows, 1}, table)), sinks).Unsqueeze(0)
}

// blocks are a dense layer and a mixture of experts, with several formats, both norms and both forms of gating. On the
// CPU the weights are decoded, since its quantised products round their rows.
func blocks(e *oa.Engine) []*nn.Block {
	seed := uint64(0)
	weights := func(shape ...int) *oa.Matrix {
		count := 1
		for _, extent := range shape {
			count *= extent
		}
		seed++
		return must(oa.FromF32On(e, shape, normals(seed, count))).Scale(0.15)
	}
	quantised := func(shape ...int) *oa.Matrix {
		m, values := randomBlocks(e, quant.Q4_0, func(largest float64) bool { return largest > 0.1 && largest < 0.4 }, shape...)
		if e.Device().Spec() == "cpu" {
			return must(oa.FromF32On(e, shape, values))
		}
		return m
	}
	attention := func() *nn.Attention {
		return &nn.Attention{
			Q: &nn.Linear{Weight: quantised(heads*headWidth, width), Bias: weights(heads * headWidth)},
			K: &nn.Linear{Weight: weights(keyHeads*headWidth, width)}, V: &nn.Linear{Weight: weights(keyHeads*headWidth, width).Cast(oa.BF16)},
			QNorm: &nn.RMSNorm{Weight: weights(headWidth).AddScalar(1)}, KNorm: &nn.RMSNorm{Weight: weights(headWidth).AddScalar(1)},
			Rotary: must(nn.NewRotary(headWidth, 100)), Out: &nn.Linear{Weight: weights(width, heads*headWidth)}, Heads: heads, KeyHeads: keyHeads,
		}
	}
	norm := func() nn.Layer { return &nn.RMSNorm{Weight: weights(width).AddScalar(1), Epsilon: 1e-5} }
	return []*nn.Block{{
		AttentionNorm: norm(), Attention: attention(), FeedForwardNorm: &nn.LayerNorm{Weight: weights(width).AddScalar(1), Bias: weights(width)},
		FeedForward: &nn.GatedMLP{Gate: &nn.Linear{Weight: weights(72, width)}, Up: &nn.Linear{Weight: weights(72, width)}, Down: &nn.Linear{Weight: weights(width, 72)}},
	}, {
		AttentionNorm: norm(), Attention: attention(), AfterAttention: norm(), FeedForwardNorm: norm(),
		FeedForward: &nn.Mixture{
			Router: &nn.Linear{Weight: weights(6, width)}, TopK: 4, Normalise: true,
			Experts: &nn.Experts{GateUp: quantised(6, 128, width), Down: weights(6, width, 64)},
		},
	}}
}

// decode runs the blocks on the first so many of some tokens, and also counts the dispatches.
func decode(e *oa.Engine, rows int) ([]float32, int64) {
	model := blocks(e)
	cache := pagesOfTheirOwn{
		must(oa.Zeros(e, []int{rows, keyHeads, headWidth, pageTokens})), must(oa.Zeros(e, []int{rows, keyHeads, pageTokens, headWidth})),
	}
	plan := oa.Capture(func(in ...*oa.Matrix) ([]*oa.Matrix, error) {
		x := in[0]
		for _, block := range model {
			x = block.Forward(x, nn.Pass{Positions: in[1], Cache: cache})
		}
		return []*oa.Matrix{x}, x.Err()
	})
	x := must(oa.FromF32On(e, []int{1, rows, width}, normals(99, rows*width)))
	positions := must(oa.FromSlice(e, []int{1, rows}, slices.Repeat([]int32{7}, rows)))
	before := e.Stats().Dispatches
	result := must(must(plan.Run(context.Background(), x, positions))[0].ReadF32())
	return result, e.Stats().Dispatches - before
}

var fewRows = flag.Int("rows", 1, "how many rows to compare with forty")

// One row goes through gangs and the shader for a few rows, and forty through tiles.
func TestARowHasTheSameBitsBesideAnyOthers(t *testing.T) {
	want, _ := decode(enginetest.Open(t, "cpu"), 40)
	e := withManyUnits(t)
	all, _ := decode(e, 40)
	for i, value := range all {
		if !(math.Abs(float64(value-want[i])) <= 1e-4*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("element %d is %v, not %v", i, value, want[i])
		}
	}
	few, dispatches := decode(e, *fewRows)
	sameBits(t, few, all[:len(few)])
	// Texts of one page have no parts to merge.
	if *fewRows == 1 && dispatches > 6+10 {
		t.Errorf("a row takes %d dispatches", dispatches)
	}
}
