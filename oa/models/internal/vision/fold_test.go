package vision_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/models/internal/vision"
	"github.com/scoria-ml/scoria/oa/nn"
)

// convolution is wide enough for the CPU's own kernels, which the tiny models are not.
type convolution struct {
	images, in, out, height, width, side, stride, dilation int
	residual, infinite                                     bool
	activation                                             string
}

var convolutions = []convolution{
	{2, 64, 64, 7, 10, 3, 1, 1, true, false, "relu"},    // Winograd's, with parts of tiles
	{1, 128, 128, 11, 15, 3, 1, 1, false, false, ""},    // of several panels and channel groups
	{3, 64, 64, 20, 19, 3, 1, 1, false, false, "relu"},  // of several blocks of tiles
	{1, 64, 64, 12, 16, 3, 1, 1, false, true, "relu"},   // which gives way to direct sums
	{1, 64, 64, 12, 16, 3, 1, 1, true, false, "silu"},   // as it does for another epilogue
	{2, 3, 64, 21, 17, 7, 2, 1, false, false, "relu"},   // short runs
	{1, 200, 128, 5, 6, 3, 2, 1, false, false, "silu"},  // long runs
	{1, 640, 640, 1, 5, 1, 1, 1, true, false, "relu"},   // slabs of one run
	{2, 16, 128, 13, 11, 1, 2, 1, false, false, "relu"}, // a stride without a window
	{1, 8, 64, 32, 33, 1, 1, 1, false, false, "relu"},   // one panel, and no window
	{1, 8, 64, 9, 9, 3, 1, 2, false, false, ""},
	{1, 5, 5, 4, 4, 3, 1, 1, true, false, "relu"},
}

var activations = map[string]struct {
	layer nn.Layer
	plain func(float64) float64
}{
	"":     {nil, func(x float64) float64 { return x }},
	"relu": {nn.ReLU(), func(x float64) float64 { return max(x, 0) }},
	"silu": {nn.SiLU(), func(x float64) float64 { return x / (1 + math.Exp(-x)) }},
}

// plain takes x and returns the result with their channels last, for a norm that has the same vector in every role.
func (c convolution) plain(x, weight, norm []float32) (y []float64) {
	pad, reach := c.side/2, (c.side-1)*c.dilation+1
	for image := range c.images {
		for top := -pad; top+reach <= c.height+pad; top += c.stride {
			for left := -pad; left+reach <= c.width+pad; left += c.stride {
				for filter := range c.out {
					sum := 0.0
					for tap := range c.side * c.side {
						row, col := top+tap/c.side*c.dilation, left+tap%c.side*c.dilation
						for i := 0; i < c.in && row >= 0 && row < c.height && col >= 0 && col < c.width; i++ {
							sum += float64(x[((image*c.height+row)*c.width+col)*c.in+i]) * float64(weight[(filter*c.in+i)*c.side*c.side+tap])
						}
					}
					n := float64(norm[filter])
					if sum = (sum-n)/math.Sqrt(n+0.1)*n + n; c.residual {
						sum += float64(x[len(y)])
					}
					y = append(y, activations[c.activation].plain(sum))
				}
			}
		}
	}
	return y
}

func (c convolution) run(t *testing.T, e *oa.Engine, x, weight, norm []float32) (y []float32) {
	vector := oa.Chain(oa.FromSlice(e, []int{c.out}, norm))
	folded := &nn.ConvNorm{
		Conv: &nn.Conv2d{Weight: oa.Chain(oa.FromSlice(e, []int{c.out, c.in, c.side, c.side}, weight)), Options: oa.Conv2dOptions{
			Stride: [2]int{c.stride, c.stride}, Padding: [2]int{c.side / 2, c.side / 2}, Dilation: [2]int{c.dilation, c.dilation},
		}},
		Norm: &nn.BatchNorm{Weight: vector, Bias: vector, RunningMean: vector, RunningVar: vector, Epsilon: 0.1},
	}
	var layer nn.Layer = &nn.Residual{Body: folded, Activation: activations[c.activation].layer}
	if !c.residual {
		layer, folded.Activation = folded, activations[c.activation].layer
	}
	channelsLast := nn.Func(func(x *oa.Matrix) *oa.Matrix { return x.Permute(0, 2, 3, 1) })
	n := &vision.Network{Description: vision.Description{Model: nn.Sequential{layer, channelsLast, nn.Flatten()}}}
	defer n.Close()
	if err := packed.Inference(func() (err error) {
		pixels := oa.Chain(oa.FromSlice(e, []int{c.images, c.height, c.width, c.in}, x)).Permute(0, 3, 1, 2)
		y, err = oa.Chain(n.Run(t.Context(), pixels)).ReadF32()
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return y
}

func TestFoldedConvolutions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(count int, centre, spread float64) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(centre + spread*(2*random.Float64()-1))
		}
		return values
	}
	engines := []*oa.Engine{enginetest.Open(t, "cpu", oa.WithThreads(1)), enginetest.Open(t, "cpu", oa.WithThreads(5))}
	for i, c := range convolutions {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			depth := c.in * c.side * c.side
			x, weight, norm := draw(c.images*c.height*c.width*c.in, 0, 2), draw(c.out*depth, 0, 1/math.Sqrt(float64(depth))), draw(c.out, 1, 0.5)
			if c.infinite {
				x[len(x)/3] = float32(math.Inf(1))
			}
			want, first := c.plain(x, weight, norm), c.run(t, engines[0], x, weight, norm)
			if !slices.Equal(first, c.run(t, engines[1], x, weight, norm)) {
				t.Error("the bits depend on the threads")
			}
			expectClose(t, first, want)
			if i == 0 || c.side == 7 {
				t.Run("vulkan", func(t *testing.T) { expectClose(t, c.run(t, enginetest.Open(t, "vulkan"), x, weight, norm), want) })
			}
		})
	}
}

func expectClose(t *testing.T, got []float32, want []float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i, value := range got {
		if float64(value) != want[i] && !(math.Abs(float64(value)-want[i]) < 2e-5) {
			t.Fatalf("value %d is %v, want %v", i, value, want[i])
		}
	}
}
