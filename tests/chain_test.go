package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// randomFormula returns arithmetic that may overwrite x[0] and x[1], and gives three of its values.
func randomFormula(seed int) func(x ...*oa.Matrix) (matrices, error) {
	type m = *oa.Matrix
	return func(x ...m) (matrices, error) {
		r, values := seeded(seed), slices.Clone(x)
		some := func() m { return values[pick(r, len(values)-1, r.IntN(len(values)))] }
		for range 2 + r.IntN(12) {
			var y m
			switch a, b := some(), some(); r.IntN(7) {
			case 0, 1:
				y = pick(r, m.Neg, m.Abs, m.Sqrt, m.Exp, m.Sigmoid, m.Tanh, m.GELU, m.Sin)(a)
			case 2:
				y = pick(r, m.Scale, m.SubScalar, m.DivScalar, m.ClampMin, m.ClampMax, m.Pow)(a, pick(r, 0.5, 1.5))
			case 3:
				y = x[r.IntN(2)]
				y = oa.Chain(y, pick(r, m.AddInPlace, m.DivInPlace)(y, a))
			default:
				y = pick(r, m.Add, m.Sub, m.Mul, m.Div)(a, b)
			}
			values = append(values, y)
		}
		return matrices{some().Add(x[0]), x[1].Sub(some()), some().Mul(x[0])}, nil
	}
}

// Large sweeps run as chains on the CPU, and single rows do not.
func TestALargeSweepGivesTheBitsOfItsRows(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for seed := range rounds(e, 150, 2) {
			scoped(func() { compareWithRows(t, e, seed) })
		}
	})
}

func compareWithRows(t *testing.T, e *oa.Engine, seed int) {
	r := rand.New(rand.NewPCG(uint64(seed), 2))
	cols := pick(r, 16, 37, 128, 200, 1029)
	rows := 4096/cols + 1 + r.IntN(9)
	inputs := []array{
		noise(r, oa.F32, 2, rows, cols), noise(r, oa.F32, 2, rows, cols+3), noise(r, oa.F32, 2, rows, 1),
		noise(r, oa.F32, 2, 1, cols), noise(r, oa.F32, 2, cols, rows),
	}
	upload := func() matrices {
		return matrices{
			inputs[0].on(e), inputs[1].on(e).Narrow(1, 2, cols+2), inputs[2].on(e), inputs[3].on(e),
			inputs[4].on(e).Permute(1, 0),
		}
	}
	formula, whole, byRow := randomFormula(seed), upload(), upload()
	// Closing over the operands keeps their strides in the plan.
	got := must(runOnce(func(...*oa.Matrix) (matrices, error) { return formula(whole...) }))
	got = append(got, whole[0], whole[1])
	for _, row := range []int{0, r.IntN(rows-2) + 1, rows - 1} {
		var line matrices
		for _, x := range byRow {
			at := min(row, x.Size(0)-1)
			line = append(line, x.Narrow(0, at, at+1))
		}
		for i, want := range append(must(formula(line...)), line[0], line[1]) {
			expectWithin(t, fmt.Sprint("seed ", seed, ", value ", i), got[i].Narrow(0, row, row+1), must(fetch(want)), 0)
		}
	}
}
