package oa

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

const (
	checkingGradient    = "oa.CheckGradient"
	mostCheckedElements = 1 << 20
)

// GradientCheckOptions are the settings of [CheckGradient]. A zero field takes its default.
type GradientCheckOptions struct {
	// Step is how far an element moves each way, times its size if that is over 1. By default it is 1e-6 if all is F64,
	// and otherwise 4e-3.
	Step float64
	// Two derivatives agree within Absolute + Relative * |the numeric one|, beside the rounding of f's result. By
	// default these are 1e-7 and 1e-5 if all is F64, and otherwise 1e-4 and 1e-2.
	Absolute, Relative float64
}

// GradientError is the element at which [CheckGradient] has failed.
type GradientError struct {
	Input             int
	Element           []int // of that input
	Output            []int // the element of the result
	Analytic, Numeric float64
}

func (e *GradientError) Error() string {
	if e == nil {
		return "<nil>"
	}
	return fmt.Sprintf("%s: the derivative of result %v by element %v of input %d is %.6g, but finite differences give %.6g",
		checkingGradient, e.Output, e.Element, e.Input, e.Analytic, e.Numeric)
}

// CheckGradient compares the gradient of f with central differences, at every element of every float input, and returns a
// [*GradientError] for the first that differs. The result may have any shape. It and the float inputs must be F32 or, for a
// far stricter check, F64, and each may have up to 2^20 elements.
//
// To check a layer's parameters, pass them as inputs: f may go on using them through the layer. No matrix or accumulator
// changes. f is called once, and its ops are repeated twice for each element, with the same random draws.
func CheckGradient(f func(in ...*Matrix) *Matrix, in []*Matrix, o GradientCheckOptions) error {
	if f == nil {
		return tensor.Errorf(ErrArgument, checkingGradient, "the function is nil")
	}
	if least := min(o.Step, o.Absolute, o.Relative); !(least >= 0) || math.IsInf(o.Step+o.Absolute+o.Relative, 0) {
		return tensor.Errorf(ErrArgument, checkingGradient, "the options must be finite and not negative, got %+v", o)
	}
	_, err := tensor.Scope(func() ([]*tensor.Tensor, error) {
		c, err := newGradientCheck(f, in, o)
		for place := 0; place < len(in) && err == nil; place++ {
			if in[place].DType() >= F16 {
				err = c.input(place)
			}
		}
		return nil, err
	})
	return err
}

// gradientCheck compares derivatives of one weighted sum of the result, so it needs one backward pass for each input.
type gradientCheck struct {
	GradientCheckOptions
	tape     *tensor.Tape
	inputs   []*tensor.Tensor
	result   *Matrix
	weights  []float64
	rounding float64 // of the result's dtype
}

func newGradientCheck(f func(in ...*Matrix) *Matrix, in []*Matrix, o GradientCheckOptions) (*gradientCheck, error) {
	recording, inputs, results, err := tensor.RecordTracked(checkingGradient, cores(in), func(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
		return []*tensor.Tensor{f(matrices(inputs)...).core()}, nil
	})
	if err != nil {
		return nil, err
	}
	floats := slices.DeleteFunc(slices.Clone(in), func(m *Matrix) bool { return m.DType() < F16 })
	if len(floats) == 0 {
		return nil, tensor.Errorf(ErrArgument, checkingGradient, "no input is a float")
	}
	if slices.ContainsFunc(append(floats, (*Matrix)(results[0])), func(m *Matrix) bool { return m.NumElements() > mostCheckedElements }) {
		return nil, tensor.Errorf(ErrArgument, checkingGradient, "an input or the result has over %d elements", mostCheckedElements)
	}
	c := &gradientCheck{tape: recording.Tape, inputs: slices.Concat(inputs, recording.Captured), result: (*Matrix)(results[0]), rounding: 0x1p-53}
	usual := GradientCheckOptions{1e-6, 1e-7, 1e-5}
	for _, m := range append(floats, c.result) {
		if m.DType() < F32 {
			return nil, tensor.Errorf(ErrDType, checkingGradient, "the float inputs and the result must be F32 or F64, got %v", m.DType())
		}
		if m.DType() == F32 {
			usual, c.rounding = GradientCheckOptions{4e-3, 1e-4, 1e-2}, 0x1p-24
		}
	}
	c.GradientCheckOptions = GradientCheckOptions{cmp.Or(o.Step, usual.Step), cmp.Or(o.Absolute, usual.Absolute), cmp.Or(o.Relative, usual.Relative)}
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // they only keep errors from cancelling
	for range c.result.NumElements() {
		c.weights = append(c.weights, float64(0.5+random.Float32()))
	}
	return c, nil
}

func readFloats(t *tensor.Tensor) ([]float64, error) {
	data, err := t.Bytes(checkingGradient)
	var values []float64
	for element := range slices.Chunk(data, t.DType().Size()) {
		values = append(values, tensor.Decode(t.DType(), element))
	}
	return values, err
}

func uploadLike(like *tensor.Tensor, values []float64) *tensor.Tensor {
	if like.DType() == abi.F64 {
		return tensor.Chain(tensor.FromSlice(checkingGradient, like.Engine(), like.Shape(), values))
	}
	narrow := make([]float32, len(values))
	for i, value := range values {
		narrow[i] = float32(value)
	}
	return tensor.Chain(tensor.FromSlice(checkingGradient, like.Engine(), like.Shape(), narrow))
}

// read returns the values of what f makes, and frees it.
func (c *gradientCheck) read(f func() (*tensor.Tensor, error)) (values []float64, err error) {
	_, err = tensor.Scope(func() ([]*tensor.Tensor, error) {
		t, err := f()
		if err == nil {
			values, err = readFloats(t)
		}
		return nil, err
	})
	return values, err
}

// analytic returns an input's gradient of the weighted sum of a range of the result's elements.
func (c *gradientCheck) analytic(place, from, to int) ([]float64, error) {
	weights, wanted := make([]float64, len(c.weights)), make([]bool, len(c.inputs))
	copy(weights[from:to], c.weights[from:to])
	wanted[place] = true
	return c.read(func() (*tensor.Tensor, error) {
		gradients, err := c.tape.PullBack(checkingGradient, c.inputs, []*tensor.Tensor{uploadLike(c.result.core(), weights)}, wanted)
		if err != nil || gradients[place] != nil {
			return slices.Concat(gradients, c.inputs)[place], err
		}
		return c.inputs[place].Outline().Full(checkingGradient, c.inputs[place].Engine(), 0)
	})
}

// slopes are the weighted derivatives of each of the result's elements, and how much of each may be rounding.
type slopes struct{ values, noise []float64 }

func (c *gradientCheck) numeric(place int, values []float64, element int, step float64) (s slopes, err error) {
	var ends [2][]float64
	x, moved, inputs := values[element], slices.Clone(values), slices.Clone(c.inputs)
	step *= max(1, math.Abs(x))
	for side := range ends {
		moved[element] = x + float64(2*side-1)*step
		ends[side], err = c.read(func() (*tensor.Tensor, error) {
			inputs[place] = uploadLike(c.inputs[place], moved)
			results, err := c.tape.Replay(checkingGradient, inputs)
			if err != nil {
				return nil, err
			}
			return results[0], nil
		})
		if err != nil {
			return s, err
		}
	}
	s = slopes{make([]float64, len(c.weights)), make([]float64, len(c.weights))}
	for i, weight := range c.weights {
		if before, after := ends[0][i], ends[1][i]; before != after {
			s.values[i], s.noise[i] = weight*(after-before)/(2*step), weight*c.rounding*(math.Abs(before)+math.Abs(after))/step
		} else if len(c.weights) == 1 && !math.IsInf(before, 0) {
			s.noise[i] = weight * c.rounding * math.Abs(before) / step
		}
	}
	return s, nil
}

// excess returns how far the difference over a range of the result's elements goes beyond what is allowed.
func (c *gradientCheck) excess(analytic float64, s slopes, from, to int) float64 {
	var numeric, variance float64
	for i := from; i < to; i++ {
		numeric, variance = numeric+s.values[i], variance+s.noise[i]*s.noise[i]
	}
	if excess := math.Abs(analytic-numeric) - c.Absolute - c.Relative*math.Abs(numeric) - math.Sqrt(variance); !math.IsNaN(excess) {
		return excess
	}
	return math.Inf(1)
}

func (c *gradientCheck) input(place int) error {
	values, err := readFloats(c.inputs[place])
	if err != nil {
		return err
	}
	gradient, err := c.analytic(place, 0, len(c.weights))
	for element := 0; element < len(values) && err == nil; element++ {
		var first, finer slopes
		if first, err = c.numeric(place, values, element, c.Step); err != nil || c.excess(gradient[element], first, 0, len(c.weights)) <= 0 {
			continue
		}
		// The step may have crossed a kink.
		if finer, err = c.numeric(place, values, element, c.Step/8); err == nil && c.excess(gradient[element], finer, 0, len(c.weights)) > 0 {
			return c.blame(place, element, gradient[element], first)
		}
	}
	return err
}

// blame halves the result's elements until one is left.
func (c *gradientCheck) blame(place, element int, analytic float64, s slopes) error {
	from, to := 0, len(c.weights)
	for to-from > 1 {
		middle := (from + to) / 2
		lower, err := c.analytic(place, from, middle)
		upper, other := c.analytic(place, middle, to)
		if err := cmp.Or(err, other); err != nil {
			return err
		}
		if c.excess(lower[element], s, from, middle) >= c.excess(upper[element], s, middle, to) {
			to, analytic = middle, lower[element]
		} else {
			from, analytic = middle, upper[element]
		}
	}
	weight := c.weights[from]
	return &GradientError{place, indexOf(element, c.inputs[place].Shape()), indexOf(from, c.result.Shape()), analytic / weight, s.values[from] / weight}
}

func indexOf(position int, shape []int) []int {
	for axis, extent := range slices.Backward(shape) {
		shape[axis], position = position%extent, position/extent
	}
	return shape
}
