package oa

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
)

// compose defines an op as a chain of others, which also gives its gradient. f runs only if the inputs are usable.
func compose(name string, f func() *Matrix, inputs ...*Matrix) (*Matrix, error) {
	return result(tensor.Compose(name, cores(inputs), func() *tensor.Tensor { return f().core() }))
}

// composeFloat is compose for inputs of one float dtype. f gets 16-bit ones as F32, so its result is rounded only once.
func composeFloat(name string, f func(in ...*Matrix) *Matrix, inputs ...*Matrix) (*Matrix, error) {
	return compose(name, func() *Matrix {
		dtype := inputs[0].DType()
		if dtype < F16 {
			return refuse(ErrDType, "the input must be a float type, got %v", dtype)
		}
		if i := slices.IndexFunc(inputs, func(m *Matrix) bool { return m.DType() != dtype }); i >= 0 {
			return refuse(ErrDType, "dtypes differ: left %v, right %v", dtype, inputs[i].DType())
		}
		if dtype >= F32 {
			return f(inputs...)
		}
		wide := make([]*Matrix, len(inputs))
		for i, m := range inputs {
			wide[i] = m.Cast(F32)
		}
		return f(wide...).Cast(dtype)
	}, inputs...)
}

// refuse is how the function given to compose fails. compose supplies the call's name.
func refuse(kind error, format string, args ...any) *Matrix {
	return Chain(nil, tensor.Errorf(kind, "", format, args...))
}
