package plax_test

import (
	"math"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

// Finite differences say nothing at these points, so the rules are JAX's, or else those of the package's godoc.
func TestGradientsAtKinksAndTies(t *testing.T) {
	nan, inf, negativeZero := float32(math.NaN()), float32(math.Inf(1)), float32(math.Copysign(0, -1))
	type values = []float32
	pool := func(x array) array {
		square, lowest := plax.Reshape(x, ints(2, 2)), tenzr.Scalar(x.Engine(), oa.F32, math.Inf(-1))
		return plax.ReduceWindow(square, lowest, ints(2, 2), nil, nil, nil, plax.CombineMax)
	}
	// The first two elements are the operand, and the others update its element 0.
	scatter := func(op plax.Combiner) func(array) array {
		return func(x array) array {
			operand, updates := plax.Slice(x, ints(0), ints(2), nil), plax.Slice(x, ints(2), x.Shape(), nil)
			return plax.Scatter(operand, tenzr.Zeros(x.Engine(), oa.I32, updates.Shape()), updates, 0, op)
		}
	}
	cases := []struct {
		name    string
		f       func(array) array
		x, want values
	}{
		{"Abs", plax.Abs, values{0, negativeZero, -1}, values{1, 1, -1}},
		{"Rsqrt", plax.Rsqrt, values{0, negativeZero}, values{-inf, -inf}},
		{"Maximum", func(x array) array { return plax.Maximum(x, tenzr.FullLike(x, 1)) }, values{0, 1, 2}, values{0, 0.5, 1}},
		{"Clamp", func(x array) array { return plax.Clamp(tenzr.FullLike(x, 0), x, tenzr.FullLike(x, 2)) }, values{0, 1, 2}, values{0, 1, 0}},
		{"ReduceMin", func(x array) array { return plax.ReduceMin(x, nil, false) }, values{1, 2, 1}, values{0.5, 0, 0.5}},
		{"ReduceProd", func(x array) array { return plax.ReduceProd(x, nil, false) }, values{2, 0, 3}, values{0, 6, 0}},
		{"tied window", pool, values{0, 1, 1, 1}, values{0, 1, 0, 0}},
		{"window with NaN", pool, values{5, nan, nan, 1}, values{0, 1, 0, 0}},
		{"tied scatter", scatter(plax.CombineMax), values{3, nan, 3, 1}, values{0.5, 1, 0.5, 0}},
		{"repeated set", scatter(plax.CombineSet), values{1, 2, 3, 4}, values{0, 1, 0, 1}},
		{"scatter times zero", scatter(plax.CombineMul), values{2, 7, 0, 3}, values{0, 1, 6, 0}},
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for _, c := range cases {
			total := func(x ...array) array { return plax.ReduceSum(c.f(x[0]), nil, false) }
			got, err := tenzr.Read[float32](tenzr.Grad(total)(tenzr.FromSlice(e, ints(len(c.x)), c.x))[0])
			if err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s: got %v, %v, want %v", c.name, got, err, c.want)
			}
		}
	})
}
