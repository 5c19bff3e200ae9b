package nn_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"gonum.org/v1/gonum/floats"
)

func drawn(e *oa.Engine, shape ...int) *oa.Matrix {
	return must(oa.Zeros(e, shape)).PhiloxNormal(0, 1, 1)
}

func TestLayersStartAsPyTorchsDo(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	e.SetRNGSeed(1)
	state := nn.Group{
		"conv": must(nn.NewConv(e, 8, 64, []int{2}, oa.ConvOptions{Groups: 4})),
		"up":   must(nn.NewConvTranspose(e, 4, 64, []int{2, 2}, oa.ConvTransposeOptions{Groups: 4})),
		"gru":  must(nn.NewGRU(e, 3, 25, nn.RecurrentConfig{})),
		"text": must(nn.NewTransformerEncoderLayer(e, nn.DefaultTransformerLayer(16, 2))),
	}.State()
	for name, bound := range map[string]float64{
		"conv.weight": 0.5, "conv.bias": 0.5, "up.weight": 0.125, "up.bias": 0.125, "gru.weight_ih_l0": 0.2, "gru.bias_hh_l0": 0.2,
		"text.self_attn.in_proj_weight": math.Sqrt(6.0 / 64), "text.self_attn.in_proj_bias": 0,
		"text.self_attn.out_proj.weight": 0.25, "text.self_attn.out_proj.bias": 0, "text.linear1.bias": 0.25,
	} {
		if largest := floats.Norm(read(state[name]), math.Inf(1)); largest > bound || largest < 0.9*bound {
			t.Errorf("%s reaches %v, want %v", name, largest, bound)
		}
	}
}

func TestDropoutInsideLayersFollowsTheMode(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x, config := drawn(e, 3, 2, 4), smallTransformer()
	config.Dropout = 0.5
	for _, layer := range []nn.Layer{
		must(nn.NewGRU(e, 4, 4, nn.RecurrentConfig{Layers: 2, Dropout: 0.5})),
		must(nn.NewMultiheadAttention(e, 4, 2, nn.MultiheadConfig{Dropout: 0.5})), must(nn.NewTransformerEncoder(e, config, 1)),
	} {
		plan := capture(layer)
		varies := func() bool { return !slices.Equal(read(run(plan, x)), read(run(plan, x))) }
		if !varies() {
			t.Errorf("%T does not drop in training", layer)
		}
		if check(t, nn.Eval(layer)); varies() {
			t.Errorf("%T drops in evaluation", layer)
		}
	}
}

func TestPaddingHasNoEffect(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x, nan := drawn(e, 2, 2, 4), oa.PadOptions{Value: math.NaN()}
	lstm := must(nn.NewLSTM(e, 4, 3, nn.RecurrentConfig{Bidirectional: true}))
	y, final := lstm.Run(x.Pad([]int{0, 0, 0, 0, 0, 1}, nan), nn.LSTMState{}, must(oa.FromSlice(e, []int{2}, []uint8{2, 0})))
	want := lstm.Forward(x.Narrow(1, 0, 1)).Pad([]int{0, 0, 0, 1, 0, 1}, oa.PadOptions{})
	expectClose(t, "the outputs", y, read(want))
	expectClose(t, "the state of no steps", final.Cell.Narrow(1, 1, 2), make([]float64, 6))
	check(t, y.Sum(oa.AllAxes).Backward())
	if floats.HasNaN(read(lstm.Cells[0].InputWeight.GradMatrix())) {
		t.Error("the padding has reached a gradient")
	}

	attention := must(nn.NewMultiheadAttention(e, 4, 2, nn.MultiheadConfig{}))
	masks := nn.Masks{Padding: must(oa.FromSlice(e, []int{2, 2}, []bool{true, true, false, false})), Causal: true}
	mixed, _ := attention.AttendWithWeights(x, x, x, masks)
	expectClose(t, "attention with weights", mixed, read(attention.Attend(x, x, x, masks)))
	expectClose(t, "queries that see nothing", mixed.Narrow(1, 0, 1), make([]float64, 8))
}

func TestPortedLayersRefuse(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	x, gru := drawn(e, 3, 2, 4), must(nn.NewGRU(e, 4, 3, nn.RecurrentConfig{}))
	attention := must(nn.NewMultiheadAttention(e, 4, 2, nn.MultiheadConfig{}))
	outputs := func(y, _ *oa.Matrix) error { return y.Err() }
	for kind, errs := range map[error][]error{
		oa.ErrArgument: {
			errorOf(nn.NewConv(e, 4, 3, []int{3}, oa.ConvOptions{Groups: 2})), errorOf(nn.NewConv(e, 4, 4, nil, oa.ConvOptions{})),
			errorOf(nn.NewGroupNorm(e, 3, 4, 0)), errorOf(nn.NewGRU(e, 4, 3, nn.RecurrentConfig{Projection: 1})),
			errorOf(nn.NewLSTM(e, 4, 3, nn.RecurrentConfig{Dropout: 1})), errorOf(nn.NewMultiheadAttention(e, 4, 3, nn.MultiheadConfig{})),
			errorOf(nn.NewTransformerEncoder(e, smallTransformer(), 0)), new(nn.LSTM).Forward(x).Err(),
			outputs(gru.Run(x, nil, must(oa.FromSlice(e, []int{2}, []int32{3, 4})))),
		},
		oa.ErrShape: {
			gru.Forward(drawn(e, 3, 4)).Err(), gru.Forward(x.Narrow(0, 0, 0)).Err(), outputs(gru.Run(x, drawn(e, 2, 3), nil)),
			attention.Attend(x, x, drawn(e, 2, 2, 4), nn.Masks{}).Err(), attention.Attend(x, x, x, nn.Masks{Padding: drawn(e, 3, 2)}).Err(),
			attention.Attend(x, x, x, nn.Masks{Pairs: drawn(e, 2, 3, 3)}).Err(),
		},
		oa.ErrDType: {
			outputs(gru.Run(x, nil, must(oa.Ones(e, []int{2})))),
			attention.Attend(x, x, x, nn.Masks{Padding: drawn(e, 2, 3).Cast(oa.I32)}).Err(),
		},
	} {
		for i, err := range errs {
			if !errors.Is(err, kind) {
				t.Errorf("case %d: got %v, want %v", i, err, kind)
			}
		}
	}
}
