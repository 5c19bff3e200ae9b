package ops

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"CumSum", 11, inputs{2, 2}, 1, computes, cumulative(runningSum, 0)},
		{"CumProd", 26, inputs{2, 2}, 1, computes, cumulative(runningProduct, 1)},
		{"LogCumSumExp", 29, inputs{1, 1}, 1, computes, logCumSumExp},
	})
}

func cumulative(scan func(x matrix, axis int) matrix, identity float64) builder {
	return func(n *run.Node) kernel {
		exclusive, backwards := n.Bool("exclusive", false), n.Bool("reverse", false)
		return func(c call) {
			x := c.In(0)
			axis := c.Axis(c.Int(1), x.Rank())
			if backwards {
				x = reverse(x, axis)
			}
			if exclusive {
				x = padAxis(x, identity, axis, 1, -1)
			}
			if x = cast(scan(x, axis), x.DType()); backwards {
				x = reverse(x, axis)
			}
			c.Return(x)
		}
	}
}

func runningSum(x matrix, axis int) matrix { return apply(abi.OpCumSum, tensor.Ints(axis), x) }

func runningProduct(x matrix, axis int) matrix { return byDoubling(wide(x), axis, matrix.Mul, 1) }

// byDoubling scans by combining x with a copy that is shifted twice as far each time.
func byDoubling(x matrix, axis int, f combination, identity float64) matrix {
	for shift := 1; shift < x.Size(axis); shift *= 2 {
		x = f(x, padAxis(x, identity, axis, shift, -shift))
	}
	return x
}

func logCumSumExp(n *run.Node) kernel {
	given := n.Int("axis", 0)
	return func(c call) {
		x := c.needFloat(c.In(0))
		c.Return(cast(byDoubling(wide(x), c.Axis(given, x.Rank()), logAddExp, math.Inf(-1)), x.DType()))
	}
}

func logAddExp(a, b matrix) matrix {
	gap := a.Eq(b).Where(like(a, 0), a.Sub(b).Abs()) // two infinities may be equal
	return a.Maximum(b).Add(gap.Neg().Softplus())
}
