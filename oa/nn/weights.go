package nn

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

const weightDeviation = 0.02

// builder makes the matrices of one layer, and remembers the first error.
type builder struct {
	call   string
	engine *oa.Engine
	err    error
}

func (b *builder) require(holds bool, format string, args ...any) {
	if b.err == nil && !holds {
		b.err = tensor.Errorf(oa.ErrArgument, b.call, format, args...)
	}
}

// buffer returns state that is not trained.
func (b *builder) buffer(value float64, shape ...int) (m *oa.Matrix) {
	if b.require(slices.Min(shape) > 0, "sizes must be positive, got %v", shape); b.err == nil {
		m, b.err = oa.Full(b.engine, shape, value)
	}
	return m.Keep()
}

func (b *builder) constant(value float64, shape ...int) *oa.Matrix {
	return b.trained(b.buffer(value, shape...))
}

func (b *builder) random(shape ...int) *oa.Matrix {
	like := b.buffer(0, shape...)
	if b.err != nil {
		return nil
	}
	defer like.Close()
	return b.trained(like.PhiloxNormal(0, weightDeviation, 0).Keep())
}

func (b *builder) trained(m *oa.Matrix) *oa.Matrix {
	if b.err == nil {
		b.err = m.SetRequiresGrad(true)
	}
	return m
}

// finish returns the layer only if all of it was built.
func finish[L any](b *builder, layer *L) (*L, error) {
	if b.err != nil {
		return nil, b.err
	}
	return layer, nil
}

// orEmpty stands a layer without matrices in for a nil one, so that using it is an error like any other.
func orEmpty[L any](layer *L) *L {
	if layer == nil {
		return new(L)
	}
	return layer
}

// failed returns a matrix that carries the error.
func failed(err error) *oa.Matrix { return (*oa.Matrix)(tensor.Chain(nil, err)) }

// wrongShape returns a matrix that carries x's own error, or else one about its shape.
func wrongShape(call string, x *oa.Matrix, format string, args ...any) *oa.Matrix {
	if err := (*tensor.Tensor)(x).Check(call); err != nil {
		return failed(err)
	}
	return failed(tensor.Errorf(oa.ErrShape, call, "the input must be "+format+", got %v", append(args, x.Shape())...))
}
