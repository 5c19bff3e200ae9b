package ops

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// folding leaves the axes with extent 1. Its result may have a wider type.
type folding = func(c call, x matrix, axes []int) matrix

func init() {
	for name, f := range map[string]folding{
		"ReduceSum": combining(abi.Add), "ReduceProd": combining(abi.Mul), "ReduceMax": combining(abi.Max), "ReduceMin": combining(abi.Min),
		"ReduceMean": mean, "ReduceL1": l1, "ReduceL2": l2, "ReduceSumSquare": sumSquare, "ReduceLogSum": logSum, "ReduceLogSumExp": logSumExp,
	} {
		register([]row{{name, 1, inputs{1, 2}, 1, computes, reduction(f)}})
	}
	register([]row{
		{"ArgMax", 1, inputs{1, 1}, 1, computes, argExtreme(matrix.ArgMax)},
		{"ArgMin", 1, inputs{1, 1}, 1, computes, argExtreme(matrix.ArgMin)},
		{"TopK", 1, inputs{1, 2}, 2, computes, topK},
	})
}

func reduction(f folding) builder {
	return func(n *run.Node) kernel {
		becameInput := 18
		if n.Type == "ReduceSum" {
			becameInput = 13
		}
		given, keep, emptyIsNone := listOf(n, "axes", becameInput, 1), n.Bool("keepdims", true), n.Bool("noop_with_empty_axes", false)
		return func(c call) {
			x := c.In(0)
			axes := distinctAxes(c, given(c), x.Rank())
			if len(axes) == 0 && !emptyIsNone {
				axes = span(0, x.Rank())
			}
			y := cast(f(c, x, axes), x.DType())
			if !keep {
				y = y.Reshape(without(x.Shape(), axes)...)
			}
			c.Return(y)
		}
	}
}

// distinctAxes sorts them, and drops those that are named again.
func distinctAxes(c call, given []int, rank int) (axes []int) {
	named := make([]bool, rank)
	for _, axis := range given {
		named[c.Axis(axis, rank)] = true
	}
	for axis, is := range named {
		if is {
			axes = append(axes, axis)
		}
	}
	return axes
}

func combining(combiner abi.Combiner) folding {
	return func(_ call, x matrix, axes []int) matrix { return fold(x, combiner, axes...) }
}

func mean(_ call, x matrix, axes []int) matrix {
	count := countAlong(x, axes)
	if isFloat(x) {
		return sum(wide(x), axes...).DivScalar(float64(count))
	}
	if x.DType() != oa.U64 {
		x = cast(x, oa.I64)
	}
	return sum(x, axes...).DivScalar(float64(max(count, 1)))
}

func l1(_ call, x matrix, axes []int) matrix { return sum(x.Abs(), axes...) }

func sumSquare(_ call, x matrix, axes []int) matrix {
	x = wide(x)
	return sum(x.Mul(x), axes...)
}

func l2(c call, x matrix, axes []int) matrix { return sumSquare(c, c.real(x), axes).Sqrt() }

func logSum(c call, x matrix, axes []int) matrix { return sum(c.real(x), axes...).Log() }

func logSumExp(c call, x matrix, axes []int) matrix {
	x = c.real(x)
	top := fold(x, abi.Max, axes...)
	top = is(top.Abs(), math.Inf(1)).Where(like(top, 0), top) // Inf - Inf would be NaN
	return sum(x.Sub(top).Exp(), axes...).Log().Add(top)
}

func argExtreme(find func(x matrix, axis int) matrix) builder {
	return func(n *run.Node) kernel {
		given, keep, last := n.Int("axis", 0), n.Bool("keepdims", true), n.Bool("select_last_index", false)
		return func(c call) {
			x := c.In(0)
			axis := c.Axis(given, x.Rank())
			var places matrix
			if last {
				places = c.full(oa.I32, float64(x.Size(axis)-1)).Sub(find(reverse(x, axis), axis))
			} else {
				places = find(x, axis)
			}
			shape := with(x.Shape(), axis, 1)
			if !keep {
				shape = without(shape, []int{axis})
			}
			c.Return(places.Cast(oa.I64).Reshape(shape...))
		}
	}
}

func topK(n *run.Node) kernel {
	n.Ignore("sorted") // any order will do for a node that asks for none
	given, largest, fixed := n.Int("axis", -1), n.Bool("largest", true), 0
	if !n.HasInput(1) {
		n.Need("k")
		fixed = n.Int("k", 0)
	}
	return func(c call) {
		x, k := c.In(0), fixed
		if c.Has(1) {
			k = c.Int(1)
		}
		axis := c.Axis(given, x.Rank())
		c.need(k >= 0 && k <= x.Size(axis), "cannot take the top %d along axis %d of %v", k, axis, x.Shape())
		const clampK = 0
		top, err := tensor.ApplyMany("onnx", abi.OpTopK, tensor.Ints(k, axis, tensor.Flag(largest), clampK), 2, (*tensor.Tensor)(x))
		c.Check(err)
		c.Return((matrix)(top[0]), (matrix)(top[1]).Cast(oa.I64))
	}
}
