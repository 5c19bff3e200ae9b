package oa

import (
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// none is the attributes of an op that has none.
var none tensor.Args

func (m *Matrix) core() *tensor.Tensor { return (*tensor.Tensor)(m) }

// cores and matrices convert a slice without copying it, since the two types have one layout.
func cores(ms []*Matrix) []*tensor.Tensor { return *(*[]*tensor.Tensor)(unsafe.Pointer(&ms)) }

func matrices(ts []*tensor.Tensor) []*Matrix { return *(*[]*Matrix)(unsafe.Pointer(&ts)) }

func result(t *tensor.Tensor, err error) (*Matrix, error) { return (*Matrix)(t), err }

// Chain returns m, or a matrix that carries err if that is not nil. It lets a function's results join a chain of
// methods, as in Chain(Concat(xs, 0)).ReLU(), and lets a layer of your own fail as an op does.
func Chain(m *Matrix, err error) *Matrix { return (*Matrix)(tensor.Chain(m.core(), err)) }

func apply(name string, op abi.Op, args tensor.Args, inputs ...*Matrix) (*Matrix, error) {
	return result(tensor.Apply(name, op, args, cores(inputs)...))
}

func applyMany(name string, op abi.Op, args tensor.Args, count int, inputs ...*Matrix) ([]*Matrix, error) {
	results, err := tensor.ApplyMany(name, op, args, count, cores(inputs)...)
	return matrices(results), err
}

func mutate(name string, op abi.Op, args tensor.Args, inputs ...*Matrix) error {
	return tensor.Mutate(name, op, args, cores(inputs)...)
}

// present appends those of the optional inputs that are not nil.
func present(inputs []*Matrix, optional ...*Matrix) []*Matrix {
	for _, m := range optional {
		if m != nil {
			inputs = append(inputs, m)
		}
	}
	return inputs
}
