package safety

import (
	"strings"

	"github.com/scoria-ml/scoria/oa"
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
