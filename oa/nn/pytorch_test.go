package nn_test

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
	"gonum.org/v1/gonum/floats"
)

type matrices = []*oa.Matrix

// ported builds a case of testdata/record_layers.py.
type ported func(e *oa.Engine) (nn.Module, func(in matrices) matrices)

func forwardOf(layer nn.Layer) (nn.Module, func(in matrices) matrices) {
	return layer, func(in matrices) matrices { return matrices{layer.Forward(in[0])} }
}

func smallTransformer() nn.TransformerLayerConfig {
	config := nn.DefaultTransformerLayer(4, 2)
	config.Hidden, config.Dropout = 3, 0
	return config
}

var portedCases = map[string]ported{
	"signals": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		up := oa.ConvTransposeOptions{Stride: []int{2}, Padding: []int{1}, OutputPadding: []int{1}, Groups: 2}
		return forwardOf(nn.Sequential{
			must(nn.NewConv(e, 2, 4, []int{4}, oa.ConvOptions{Same: true, PaddingMode: oa.PadReflect, Groups: 2})),
			must(nn.NewGroupNorm(e, 2, 4, 1e-5)), must(nn.NewConvTranspose(e, 4, 2, []int{3}, up)), nn.AdaptiveMaxPool(4),
		})
	},
	"images": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		return forwardOf(nn.Sequential{
			must(nn.NewConv2d(e, 2, 2, [2]int{3, 3}, oa.Conv2dOptions{Stride: [2]int{2, 2}, Padding: [2]int{1, 1}, Groups: 2})),
			must(nn.NewConvTranspose(e, 2, 3, []int{2, 3}, oa.ConvTransposeOptions{Stride: []int{2, 1}, Dilation: []int{1, 2}})),
			nn.AdaptiveAvgPool(4, 3),
		})
	},
	"pads": func(*oa.Engine) (nn.Module, func(matrices) matrices) {
		return nil, func(in matrices) (out matrices) {
			for _, mode := range []oa.PadMode{oa.PadReflect, oa.PadReplicate, oa.PadCircular} {
				out = append(out, in[0].Pad([]int{-2, 2, 2, -1}, oa.PadOptions{Mode: mode}))
			}
			return out
		}
	},
	"lstm": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewLSTM(e, 2, 3, nn.RecurrentConfig{Layers: 2, Bidirectional: true, BatchFirst: true, Projection: 2}))
		return l, func(in matrices) matrices {
			y, final := l.Run(in[0], nn.LSTMState{Hidden: in[2], Cell: in[3]}, in[1])
			return matrices{y, final.Hidden, final.Cell}
		}
	},
	"gru": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewGRU(e, 2, 3, nn.RecurrentConfig{Bidirectional: true}))
		return l, func(in matrices) matrices {
			y, final := l.Run(in[0], in[2], in[1])
			return matrices{y, final}
		}
	},
	"plain lstm": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		return forwardOf(must(nn.NewLSTM(e, 2, 3, nn.RecurrentConfig{}, nn.WithoutBias())))
	},
	"lstm cell": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewLSTMCell(e, 2, 3))
		return l, func(in matrices) matrices {
			state := l.Step(in[0], l.Step(in[0], nn.LSTMState{}))
			return matrices{state.Hidden, state.Cell}
		}
	},
	"gru cell": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewGRUCell(e, 2, 3))
		return l, func(in matrices) matrices { return matrices{l.Step(in[0], l.Step(in[0], nil))} }
	},
	"cross": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewMultiheadAttention(e, 4, 2, nn.MultiheadConfig{KeyWidth: 3, ValueWidth: 2}))
		return l, func(in matrices) matrices {
			masks := nn.Masks{Pairs: in[3], Padding: in[4]}
			_, weights := l.AttendWithWeights(in[0], in[1], in[2], masks)
			return matrices{l.Attend(in[0], in[1], in[2], masks), weights}
		}
	},
	"encoder": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		config := smallTransformer()
		config.Activation, config.BatchFirst, config.NormFirst = nn.GELU(), true, true
		l := must(nn.NewTransformerEncoder(e, config, 2, nn.WithoutBias()))
		return l, func(in matrices) matrices { return matrices{l.Encode(in[0], nn.Masks{Padding: in[1]})} }
	},
	"decoder": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		l := must(nn.NewTransformerDecoder(e, smallTransformer(), 1))
		return l, func(in matrices) matrices {
			return matrices{l.Decode(in[0], in[1], nn.Masks{Causal: true}, nn.Masks{Causal: true, Padding: in[2]})}
		}
	},
	"losses": func(e *oa.Engine) (nn.Module, func(matrices) matrices) {
		weights := must(oa.FromF32On(e, []int{3}, []float32{0.5, 1, 2}))
		return nil, func(in matrices) (out matrices) {
			for _, r := range []oa.Reduction{oa.ReduceMean, oa.ReduceSum, oa.ReduceNone} {
				out = append(out,
					in[0].CrossEntropyLoss(in[1], oa.CrossEntropyOptions{Weights: weights, Smoothing: 0.2, Ignore: []int{1}, Reduction: r}),
					in[0].CrossEntropyLoss(in[2], oa.CrossEntropyOptions{Weights: weights, Smoothing: 0.2, Reduction: r}),
					in[0].BinaryCrossEntropyWithLogits(in[2], oa.BinaryCrossEntropyOptions{PositiveWeights: weights, Reduction: r}))
			}
			return out
		}
	},
}

func under(all map[string]*oa.Matrix, prefix string) map[string]*oa.Matrix {
	part := map[string]*oa.Matrix{}
	for name, m := range all {
		if rest, found := strings.CutPrefix(name, prefix); found {
			part[rest] = m
		}
	}
	return part
}

func expectRecorded(t *testing.T, what string, got, want *oa.Matrix) {
	t.Helper()
	check(t, got.Err())
	size := max(floats.Norm(read(want), math.Inf(1)), 1)
	if !slices.Equal(got.Shape(), want.Shape()) || !(floats.Distance(read(got), read(want), 2) <= 3e-5*size) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (build ported) compare(t *testing.T, e *oa.Engine, recorded map[string]*oa.Matrix, captured bool) {
	module, call := build(e)
	leaves, in := map[string]*oa.Matrix{}, make(matrices, len(under(recorded, "in/")))
	if module != nil {
		path := filepath.Join(t.TempDir(), "state.safetensors")
		check(t, safetensors.Save(path, under(recorded, "state/"), nil))
		check(t, errorOf(nn.Load(path, module)))
		for name, m := range module.State() {
			leaves["state/"+name] = m
		}
	}
	for i := range in {
		name := fmt.Sprint("in/", i)
		in[i] = recorded[name].Clone()
		check(t, in[i].SetRequiresGrad(in[i].DType() == oa.F32))
		leaves[name] = in[i]
	}
	step := func(in ...*oa.Matrix) (out matrices, _ error) {
		loss := must(oa.Zeros(e, []int{1}))
		for _, y := range call(in) {
			check(t, y.Err())
			loss = loss.Add(y.Flatten().Pow(2).Mul(must(oa.Arange(e, oa.F32, y.NumElements())).Cos()).Sum(oa.AllAxes))
			out = append(out, y.Detach())
		}
		return out, loss.Backward()
	}
	if captured {
		plan := oa.Capture(step)
		defer plan.Close()
		step = func(in ...*oa.Matrix) (matrices, error) { return plan.Run(context.Background(), in...) }
	}
	for i, y := range must(step(in...)) {
		expectRecorded(t, fmt.Sprint("output ", i), y, recorded[fmt.Sprint("out/", i)])
	}
	for name, want := range under(recorded, "grad/") {
		expectRecorded(t, "the gradient of "+name, leaves[name].GradMatrix(), want)
	}
}

func TestLayersGivePyTorchsAnswers(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		all := must(safetensors.Load(e, filepath.Join("testdata", "pytorch.safetensors")))
		// Shaders are slow to compile, and the other cases add few to these.
		cpu, onVulkan := e.Device().Spec() == "cpu", []string{"gru", "decoder"}
		for name, build := range portedCases {
			if cpu || slices.Contains(onVulkan, name) {
				t.Run(name, func(t *testing.T) { build.compare(t, e, under(all, name+"/"), name == "gru" && !cpu) })
			}
			if cpu {
				t.Run(name+"/captured", func(t *testing.T) { build.compare(t, e, under(all, name+"/"), true) })
			}
		}
	})
}
