package tests

import (
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// A gradient passes through more roundings than a value.
const gradientSlack = 4

// What central differences of the oracle can resolve.
const differenceError = 1e-7

type trial struct {
	name     string
	dtype    oa.DType
	layout   layout
	extent   int
	captured bool
	gradient bool
}

func trialsOn(e *oa.Engine) []trial {
	cpu := isCPU(e)
	trials := []trial{
		{"F32", oa.F32, dense, 4, false, true},
		{"scrambled", oa.F32, scrambled, 4, false, true},
		{"spaced", oa.F32, spaced, 4, false, cpu},
		{"empty", oa.F32, padded, 0, false, true},
		{"captured", oa.F32, dense, 4, true, cpu},
		{"BF16", oa.BF16, padded, 4, false, cpu},
	}
	if cpu {
		trials = append(trials,
			trial{"F16", oa.F16, transposed, 4, false, true},
			trial{"F64", oa.F64, dense, 4, false, true},
			trial{"captured views", oa.F32, scrambled, 4, true, true},
			trial{"captured empty", oa.F32, dense, 0, true, true},
			trial{"captured F16", oa.F16, dense, 4, true, true})
	}
	return trials
}

func TestOps(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, r := range table() {
			for _, tr := range trialsOn(e) {
				if tr.dtype == oa.F32 || !r.is(onlyF32) {
					t.Run(r.name+"/"+tr.name, inParallel(func(t *testing.T) { tr.run(t, e, r) }))
				}
			}
		}
	})
}

func (tr trial) call(f func(in ...*oa.Matrix) (matrices, error), in matrices) (matrices, error) {
	if tr.captured {
		return runOnce(f, in...)
	}
	return f(in...)
}

func (tr trial) run(t *testing.T, e *oa.Engine, r row) {
	inputs := r.draw(tr.dtype, tr.extent)
	x := make(matrices, len(inputs))
	for i, a := range inputs {
		if i == 0 && r.is(needsDense) {
			x[i] = a.on(e)
		} else {
			x[i] = a.in(tr.layout)(e)
		}
	}
	results, err := tr.call(func(in ...*oa.Matrix) (matrices, error) {
		y := r.call(in)
		return matrices{y}, y.Err()
	}, x)
	if tr.extent == 0 && r.is(refusesEmpty) {
		expectError(t, err, oa.ErrShape)
		return
	}
	check(t, err)

	want := r.oracle(inputs)
	tolerance := tolerances[want.dtype]
	if r.is(drawnInF32) {
		tolerance = max(tolerance, tolerances[oa.F32])
	}
	expectWithin(t, "the result", results[0], want, tolerance)
	for i, a := range inputs {
		if i == 0 && r.is(writes) {
			expect(t, "the target", x[0], want)
		} else {
			expectWithin(t, fmt.Sprint("input ", i), x[i], a, 0)
		}
	}
	if tr.gradient && r.variables() != nil {
		tr.checkGradients(t, r, inputs, x, noise(seeded(1), want.dtype, 1, want.shape...))
	}
	if r.is(flat) && tr.dtype == oa.F32 {
		check(t, x[0].SetRequiresGrad(true))
		expectEqual(t, "whether the result requires grad", r.call(x).RequiresGrad(), false)
	}
}

// dot takes empty matrices too, which Sum refuses.
func dot(a, b *oa.Matrix) *oa.Matrix {
	if a.IsEmpty() {
		return a.Reshape(1, 0).MatMulNT(b.Reshape(1, 0)).Flatten()
	}
	return a.Mul(b).Sum(-1)
}

// slope differentiates f with respect to one of its inputs.
func slope(inputs []array, which int, f func([]array) float64) array {
	x := inputs[which]
	if len(x.data) == 0 {
		return x
	}
	return array{x.dtype, x.shape, fd.Gradient(nil, func(data []float64) float64 {
		moved := slices.Clone(inputs)
		moved[which].data = data
		return f(moved)
	}, x.data, &fd.Settings{Formula: fd.Central})}
}

func (tr trial) checkGradients(t *testing.T, r row, inputs []array, x matrices, weights array) {
	for _, i := range r.variables() {
		check(t, x[i].SetRequiresGrad(true))
	}
	w := weights.on(x[0].Engine())
	backward := func(in ...*oa.Matrix) (matrices, error) { return nil, dot(r.call(in), w).Backward() }
	check(t, errorOf(tr.call(backward, x)))
	for _, i := range r.variables() {
		want := slope(inputs, i, func(x []array) float64 { return floats.Dot(r.oracle(x).data, weights.data) })
		tolerance := max(gradientSlack*tolerances[tr.dtype], differenceError)
		expectWithin(t, fmt.Sprint("the gradient of input ", i), x[i].GradMatrix(), want, tolerance)
	}
}

// gradients differentiates f with respect to the matrices at those places, and can be nested.
func gradients(x matrices, places []int, f func(matrices) *oa.Matrix) (result matrices) {
	var arguments []*tensor.Tensor
	for _, i := range places {
		arguments = append(arguments, (*tensor.Tensor)(x[i]))
	}
	for _, g := range must(tensor.ValueAndGrad("gradients", func(watched []*tensor.Tensor) *tensor.Tensor {
		in := slices.Clone(x)
		for j, i := range places {
			in[i] = (*oa.Matrix)(watched[j])
		}
		return (*tensor.Tensor)(f(in))
	}, arguments))[1:] {
		result = append(result, (*oa.Matrix)(g))
	}
	return result
}

// The Hessian of sum(w * y²) times a direction, against differences of differences of the oracle.
func TestSecondDerivatives(t *testing.T) {
	each(t, func(t *testing.T, e *oa.Engine) {
		for _, r := range table() {
			if r.variables() == nil || (!isCPU(e) && r.name != "Tanh" && r.name != "MatMulNT" && r.name != "Softmax") {
				continue
			}
			t.Run(r.name, inParallel(func(t *testing.T) { checkCurvature(t, e, r) }))
		}
	})
}

func checkCurvature(t *testing.T, e *oa.Engine, r row) {
	inputs, places, source := r.draw(oa.F32, 4), r.variables(), seeded(2)
	weights := noise(source, oa.F32, 1, r.oracle(inputs).shape...)
	var x matrices
	var directions []array
	for _, a := range inputs {
		x, directions = append(x, a.on(e)), append(directions, noise(source, oa.F32, 1, a.shape...))
	}

	loss := func(x matrices) *oa.Matrix { return dot(r.call(x).Pow(2), weights.on(e)) }
	got := gradients(x, places, func(x matrices) *oa.Matrix {
		total := list(oa.F32, 0).on(e)
		for j, g := range gradients(x, places, loss) {
			total = total.Add(dot(g, directions[places[j]].on(e)))
		}
		return total
	})

	lossAt := func(x []array, step float64) float64 {
		x = slices.Clone(x)
		for _, i := range places {
			x[i] = zip(x[i], directions[i], func(v, d float64) float64 { return v + step*d })
		}
		return floats.Dot(r.oracle(x).apply(func(y float64) float64 { return y * y }).data, weights.data)
	}
	for j, i := range places {
		const step = 1e-4
		want := slope(inputs, i, func(x []array) float64 { return (lossAt(x, step) - lossAt(x, -step)) / (2 * step) })
		expectWithin(t, fmt.Sprint("the curvature along input ", i), got[j], want, 1e-3)
	}
}
