package tests

import (
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// row is one use of an op, with the plain Go that says what it should give.
type row struct {
	name   string // the function or method, and after a slash the variant
	inputs []input
	call   func(x matrices) *oa.Matrix
	oracle func(x []array) array
	traits trait
}

type trait uint8

const (
	flat         trait = 1 << iota // the result has no gradient
	kinked                         // the gradient is undefined at these inputs
	writes                         // the call overwrites its first input and returns it
	refusesEmpty                   // ErrShape when n is 0
	onlyF32                        // the other float dtypes do not apply
	drawnInF32                     // F64 is no more exact than F32
	needsDense                     // the first input may not be a strided view
)

func (r row) is(t trait) bool { return r.traits&t != 0 }

func (r row) but(t trait) row {
	r.traits |= t
	return r
}

// n stands for an extent that is 4, and 0 in the trial of empty tensors.
const n = -1

// input describes an argument. One without a dtype of its own takes the trial's, and gets a gradient.
type input struct {
	shape     []int
	low, high float64
	values    []float64 // repeated to fill the shape; or else drawn between the bounds
	dtype     *oa.DType
	constant  bool
}

func reals(shape ...int) input     { return input{shape: shape, low: -2, high: 2} }
func positives(shape ...int) input { return input{shape: shape, low: 0.5, high: 2} }
func fractions(shape ...int) input { return input{shape: shape, low: -1, high: 1} }

func (in input) of(dtype oa.DType) input {
	in.dtype, in.constant = &dtype, true
	return in
}

func (in input) holding(values ...float64) input {
	in.values = values
	return in
}

func (in input) fixed() input {
	in.constant = true
	return in
}

func (in input) draw(r *rand.Rand, dtype oa.DType, extent int) array {
	shape := slices.Clone(in.shape)
	for axis := range shape {
		if shape[axis] == n {
			shape[axis] = extent
		}
	}
	if in.dtype != nil {
		dtype = *in.dtype
	}
	// One value from each cell of a grid, so that none ties with another or lies on a kink.
	a := array{dtype, shape, make([]float64, count(shape))}
	for i, cell := range r.Perm(len(a.data)) {
		a.data[i] = in.low + (in.high-in.low)*(float64(cell)+0.2+0.2*r.Float64())/float64(len(a.data))
		if in.values != nil {
			a.data[i] = in.values[i%len(in.values)]
		}
	}
	return a.as(dtype)
}

func (r row) draw(dtype oa.DType, extent int) (inputs []array) {
	source := seeded(len(r.name))
	for _, in := range r.inputs {
		inputs = append(inputs, in.draw(source, dtype, extent))
	}
	return inputs
}

// variables returns the positions of the inputs that get a gradient.
func (r row) variables() (places []int) {
	for i, in := range r.inputs {
		if !in.constant && !r.is(flat|kinked|writes) {
			places = append(places, i)
		}
	}
	return places
}

func unary(name string, in input, call func(*oa.Matrix) *oa.Matrix, oracle func(array) array) row {
	return row{
		name: name, inputs: []input{in},
		call:   func(x matrices) *oa.Matrix { return call(x[0]) },
		oracle: func(x []array) array { return oracle(x[0]) },
	}
}

func binaryRow(name string, a, b input, call func(a, b *oa.Matrix) *oa.Matrix, oracle func(a, b array) array) row {
	return row{
		name: name, inputs: []input{a, b},
		call:   func(x matrices) *oa.Matrix { return call(x[0], x[1]) },
		oracle: func(x []array) array { return oracle(x[0], x[1]) },
	}
}

func table() []row {
	return slices.Concat(
		elementwiseRows(), comparisonRows(), writeRows(), shapeRows(), reductionRows(), selectionRows(), orderRows(),
		productRows(), layerRows(), lossRows(), windowRows(), expertRows(), randomRows(),
		convolutionRows(), poolAndPadRows(), einsumRows(), weightedLossRows(),
	)
}
