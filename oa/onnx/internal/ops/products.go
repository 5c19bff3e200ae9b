package ops

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"MatMul", 1, inputs{2, 2}, 1, computes, binary(MatMul)},
		{"Gemm", 7, inputs{2, 3}, 1, computes, gemm},
		{"GroupedMatMul", 29, inputs{3, 4}, 1, computes, groupedMatMul},
		{"Einsum", 12, inputs{1, run.Many}, 1, computes, einsum},
		{"Det", 11, inputs{1, 1}, 1, computes, plain(det)},
	})
}

// MatMul is NumPy's: a vector is a row on the left and a column on the right. Integers wrap.
func MatMul(a, b *oa.Matrix) *oa.Matrix {
	switch {
	case b.Rank() == 1:
		return MatMul(a, b.Unsqueeze(1)).Squeeze(-1)
	case a.Rank() == 1:
		return matMul(a.Unsqueeze(0), b).Squeeze(-2)
	}
	return matMul(a, b)
}

// transposed swaps the last two axes, as a view.
func transposed(x matrix) matrix { return moveAxis(x, x.Rank()-1, x.Rank()-2) }

func gemm(n *run.Node) kernel {
	alpha, beta, turnA, turnB := n.Float("alpha", 1), n.Float("beta", 1), n.Bool("transA", false), n.Bool("transB", false)
	return func(c call) {
		c.alike(0, 1, 2)
		a, b := c.ranked(0, 1, maxRank), c.ranked(1, 2, 2)
		if turnA && a.Rank() > 1 {
			a = transposed(a)
		}
		if turnB {
			b = transposed(b)
		}
		widen := wide
		if !isFloat(a) && (alpha != math.Trunc(alpha) || beta != math.Trunc(beta)) {
			widen = c.real
		}
		y := scaled(widen(MatMul(a, b)), alpha)
		if c.Has(2) && beta != 0 {
			y = y.Add(scaled(widen(c.fitting(c.In(2), y)), beta))
		}
		c.Return(cast(y, a.DType()))
	}
}

func scaled(x matrix, factor float64) matrix {
	if factor == 1 {
		return x
	}
	return x.Scale(factor)
}

// groupedMatMul sorts the rows by their group, so that no weight is copied for each.
func groupedMatMul(n *run.Node) kernel {
	turned := n.Bool("transB", false)
	return func(c call) {
		c.alike(0, 1, 3)
		x, weights, choices := c.ranked(0, 2, 2), c.ranked(1, 3, 3), c.ranked(2, 2, 2)
		if !turned {
			weights = transposed(weights)
		}
		groups, width := weights.Size(0), weights.Size(1)
		c.need(weights.Size(2) == x.Size(1) && choices.Size(0) == x.Size(0),
			"the rows %v, the weights %v and the indices %v do not fit together", x.Shape(), c.In(1).Shape(), choices.Shape())
		choices = c.within(choices, groups)
		y := c.full(x.DType(), 0, choices.NumElements(), width)
		if y.NumElements() > 0 && x.Size(1) > 0 {
			routes, err := oa.MoEExpertPlan(choices, groups)
			c.Check(err)
			packed := oa.Chain(oa.GroupedMatMulNT(oa.Chain(oa.MoEGather(x, routes)), weights, routes.Offsets))
			y = takeSlices(packed, routes.Inverse, 0)
		}
		if bias := c.shaped(3, groups, width); bias != nil {
			y = y.Add(takeSlices(bias, choices, 0))
		}
		c.Return(y.Reshape(choices.Size(0), choices.Size(1), width))
	}
}

func einsum(n *run.Node) kernel {
	needAll(n)
	n.Need("equation")
	equation := n.String("equation", "")
	return func(c call) {
		c.alike(0, span(1, c.NumInputs())...)
		operands := c.Ins()
		if !isFloat(operands[0]) { // only in this type does oa let a sum wrap
			operands = mapped(operands, func(x matrix) matrix { return cast(x, oa.I64) })
		}
		c.Return(cast(c.Must(oa.Einsum(equation, operands...)), c.Value(0).DType()))
	}
}

// det is Gaussian elimination with partial pivoting, on all the matrices at once.
func det(c call) {
	x := c.needFloat(c.ranked(0, 2, maxRank))
	size, batch := x.Size(-1), x.Shape()[:x.Rank()-2]
	c.need(x.Size(-2) == size, "the matrices must be square, got shape %v", x.Shape())
	const longestTraced = 32
	if size > longestTraced {
		c.Eager()
	}
	rest := c.ok(wide(x).Reshape(product(batch...), size, size).Clone())
	total := c.full(rest.DType(), 1, rest.Size(0), 1, 1)
	for rest.NumElements() > 0 {
		c.Check(c.Context().Err())
		next, err := oa.Scope(func() ([]matrix, error) {
			pivot, smaller := eliminate(rest)
			return []matrix{total.Mul(pivot), smaller}, smaller.Err()
		})
		c.Check(err)
		c.Check(rest.Close())
		total, rest = next[0], next[1]
	}
	c.Return(cast(total, x.DType()).Reshape(batch...))
}

// eliminate takes the first column out of matrices [batch, n, n]. The pivot has the sign of the exchange of rows.
func eliminate(x matrix) (pivot, rest matrix) {
	batch, n := x.Size(0), x.Size(1)
	best := x.Narrow(2, 0, 1).Abs().ArgMax(1).Reshape(batch, 1, 1)
	chosen := take(x, best, 1)
	pivot = chosen.Narrow(2, 0, 1)
	numbers := oa.Chain(oa.Arange(x.Engine(), oa.I32, n)).Narrow(0, 1, n).Reshape(1, n-1, 1)
	others := numbers.Eq(best).Where(x.Narrow(1, 0, 1), x.Narrow(1, 1, n))
	factors := is(pivot, 0).Where(like(x, 0), others.Narrow(2, 0, 1).Div(pivot))
	return is(best, 0).Where(pivot, pivot.Neg()), others.Narrow(2, 1, n).Sub(factors.Mul(chosen.Narrow(2, 1, n)))
}
