package safety

import (
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// starter gives the first arguments of a valid call, with n as one of its sizes.
type starter func(th *theme, n int) []any

func (th *theme) floats(shape ...int) *oa.Matrix {
	dtype := oa.F32
	if th.dtype >= oa.F16 {
		dtype = th.dtype
	}
	return th.build(th.engine, dtype, shape, false)
}

func (th *theme) indices(shape ...int) *oa.Matrix { return th.build(th.engine, oa.I32, shape, false) }

// routes sends five tokens to two of n experts each.
func (th *theme) routes(n int) oa.ExpertPlan {
	plan, _ := oa.MoEExpertPlan(th.indices(5, 2), n) // a zero plan is worth a try too
	return plan
}

func (th *theme) pair(least int) []int { return []int{least + th.IntN(2), least + th.IntN(2)} }

func starterOf(f function) starter { return starters[strings.Replace(f.name, "oa.Matrix.", "oa.", 1)] }

func labelled(th *theme, n int) []any { return []any{th.floats(3, n), th.indices(3)} }

func pooled(th *theme, n int) []any {
	return []any{th.floats(2, 2, 5, n+2), oa.Pool2dOptions{Size: [2]int(th.pair(2)), Padding: [2]int(th.pair(0))}}
}

func scattered(th *theme, n int) []any {
	return []any{th.floats(n, 3), th.indices(5), th.floats(5, 3), 0}
}

// grouped has filters for two groups of that many channels.
func grouped[Options any](channels int, options func(stride, padding []int) Options) starter {
	return func(th *theme, n int) []any {
		return []any{th.floats(2, channels, 5, n+3), th.floats(4, 1, 2, 3), (*oa.Matrix)(nil), options(th.pair(1), th.pair(0))}
	}
}

// onSequences calls a layer of four features with so many inputs [n, 2, 4], or [n, 4] for a cell.
func onSequences[L any](inputs int, shape []int, build func(e *oa.Engine) (L, error), rest ...any) starter {
	return func(th *theme, n int) []any {
		layer, _ := build(th.engine) // a nil layer is worth a try too
		args := []any{layer}
		for range inputs {
			args = append(args, th.build(th.engine, oa.F32, append([]int{n}, shape...), false))
		}
		return append(args, rest...)
	}
}

var (
	twoWays    = nn.RecurrentConfig{Layers: 2, Bidirectional: true}
	smallLayer = nn.TransformerLayerConfig{Width: 4, Heads: 2, Hidden: 3, Activation: nn.ReLU(), Dropout: 0.1}
	sequence   = []int{2, 4}
)

func multihead(e *oa.Engine) (*nn.MultiheadAttention, error) {
	return nn.NewMultiheadAttention(e, 4, 2, nn.MultiheadConfig{})
}

func configured(th *theme, _ int) []any { return []any{th.engine, smallLayer} }

// The search would seldom find valid arguments for these by itself.
var starters = map[string]starter{
	"oa.MoEGather":  func(th *theme, n int) []any { return []any{th.floats(5, n), th.routes(n)} },
	"oa.MoECombine": func(th *theme, n int) []any { return []any{th.floats(10, n), th.floats(5, 2), th.routes(n)} },
	"oa.GroupedMatMulNT": func(th *theme, n int) []any {
		return []any{th.floats(10, n), th.floats(n, 3, n), th.routes(n).Offsets}
	},
	"oa.TopKMask":                 func(th *theme, n int) []any { return []any{th.indices(5, 2), n} },
	"oa.CrossEntropy":             labelled,
	"oa.CategoricalAccuracyCount": labelled,
	"oa.AvgPool2d":                pooled,
	"oa.MaxPool2d":                pooled,
	"oa.Linear":                   func(th *theme, n int) []any { return []any{th.floats(2, 3, n), th.floats(5, n), th.floats(5)} },
	"oa.LayerNorm":                func(th *theme, n int) []any { return []any{th.floats(3, n), th.floats(n), th.floats(n)} },
	"oa.RoPE": func(th *theme, n int) []any {
		return []any{th.floats(2, 3, 2, 2*n), th.floats(3, n), th.floats(3, n)}
	},
	"oa.Attention": func(th *theme, n int) []any {
		return []any{th.floats(2, 3, 4, n), th.floats(2, n, 2, n), th.floats(2, n, 2, n)}
	},
	"oa.Conv2d": func(th *theme, n int) []any {
		return []any{th.floats(2, 2, 5, n+3), th.floats(3, 2, 2, 2), th.floats(3)}
	},
	"oa.Conv": grouped(2, func(stride, padding []int) oa.ConvOptions {
		return oa.ConvOptions{Stride: stride, Padding: padding, Groups: 2}
	}),
	"oa.ConvTranspose": grouped(4, func(stride, padding []int) oa.ConvTransposeOptions {
		return oa.ConvTransposeOptions{Stride: stride, Padding: padding, Groups: 2}
	}),
	"oa.GroupNorm": func(th *theme, n int) []any { return []any{th.floats(2, 4, n), th.floats(4), th.floats(4), 2} },
	"nn.LSTM.Run": onSequences(1, sequence, func(e *oa.Engine) (*nn.LSTM, error) { return nn.NewLSTM(e, 4, 3, twoWays) },
		nn.LSTMState{}, (*oa.Matrix)(nil)),
	"nn.GRU.Run": onSequences(1, sequence, func(e *oa.Engine) (*nn.GRU, error) { return nn.NewGRU(e, 4, 3, twoWays) },
		(*oa.Matrix)(nil), (*oa.Matrix)(nil)),
	"nn.LSTMCell.Step":                        onSequences(1, []int{4}, func(e *oa.Engine) (*nn.LSTMCell, error) { return nn.NewLSTMCell(e, 4, 3) }, nn.LSTMState{}),
	"nn.GRUCell.Step":                         onSequences(2, []int{4}, func(e *oa.Engine) (*nn.GRUCell, error) { return nn.NewGRUCell(e, 4, 4) }),
	"nn.MultiheadAttention.Attend":            onSequences(3, sequence, multihead, nn.Masks{}),
	"nn.MultiheadAttention.AttendWithWeights": onSequences(3, sequence, multihead, nn.Masks{Causal: true}),
	"nn.TransformerDecoderLayer.Decode": onSequences(2, sequence, func(e *oa.Engine) (*nn.TransformerDecoderLayer, error) {
		return nn.NewTransformerDecoderLayer(e, smallLayer)
	}, nn.Masks{Causal: true}, nn.Masks{}),
	"nn.NewTransformerEncoder":      configured,
	"nn.NewTransformerEncoderLayer": configured,
	"nn.NewTransformerDecoder":      configured,
	"nn.NewTransformerDecoderLayer": configured,
	"oa.MatMulNTEpilogue": func(th *theme, n int) []any {
		epilogue := oa.MatmulEpilogue{Alpha: 2, RowScale: th.floats(n), ColScale: th.floats(n)}
		if th.oneIn(2) {
			epilogue.DiagOutput = th.floats(n)
		}
		return []any{th.floats(n, 3), th.floats(n, 3), epilogue}
	},
	"oa.SampleLogitsAt": func(th *theme, n int) []any {
		return []any{th.floats(3, n), 1, th.IntN(n), 0.9, th.build(th.engine, oa.U64, []int{2}, true)}
	},
	"tenzr.NewMesh": func(th *theme, _ int) []any {
		return []any{[]*oa.Engine{th.engine, th.foreign}, []int{2}, []string{"x"}}
	},
	"plax.Scatter":    scattered,
	"plax.ScatterAdd": scattered,
	"plax.BroadcastInDim": func(th *theme, n int) []any {
		return []any{th.floats(n, 1), []int{2, n, 3}, []int{1, 2}}
	},
	"plax.Select": func(th *theme, n int) []any {
		return []any{th.build(th.engine, oa.Bool, []int{n, 2}, true), th.floats(n, 2), th.floats(n, 2)}
	},
	"plax.Pad": func(th *theme, n int) []any {
		return []any{th.floats(3, n), th.floats(), th.pair(-1), th.pair(0), th.pair(0)}
	},
	"plax.DynamicSlice": func(th *theme, n int) []any { return []any{th.floats(3, n+1), th.indices(2), th.pair(1)} },
	"plax.DynamicUpdateSlice": func(th *theme, n int) []any {
		return []any{th.floats(3, n+1), th.floats(th.pair(1)...), th.indices(2)}
	},
	"plax.ReduceWindow": func(th *theme, n int) []any {
		return []any{th.floats(3, n+1), th.floats(), th.pair(1), th.pair(1), th.pair(0), th.pair(0)}
	},
	"plax.Conv2d": func(th *theme, n int) []any { return []any{th.floats(2, 2, 5, n+3), th.floats(3, 2, 2, 2)} },
	"plax.ConvGeneral": func(th *theme, n int) []any {
		return []any{th.floats(2, 2, 5, n+3), th.floats(3, 2, 2, 2), plax.ConvConfig{
			Strides: th.pair(1), LHSDilation: th.pair(1), RHSDilation: th.pair(1), PadLow: th.pair(0), PadHigh: th.pair(0),
			OutSpec: th.Perm(4),
		}}
	},
}
