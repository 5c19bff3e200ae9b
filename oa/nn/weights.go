package nn

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// transformerDeviation is that of GPT-2's first weights.
const transformerDeviation = 0.02

// Option changes how a layer is made. A layer that it does not concern ignores it.
type Option func(*builder)

// WithoutBias leaves the biases out of a layer, but for a [LayerNorm] or a [BatchNorm] that is made by itself.
func WithoutBias() Option { return func(b *builder) { b.noBias = true } }

// WithNormalWeights draws a layer's random weights from a normal distribution with mean 0 and that deviation.
func WithNormalWeights(deviation float32) Option {
	return func(b *builder) {
		b.require(deviation > 0 && deviation <= math.MaxFloat32, "the deviation must be positive and finite, got %v", deviation)
		b.deviation = deviation
	}
}

// builder makes the matrices of one layer, and remembers the first error.
type builder struct {
	call      string
	engine    *oa.Engine
	noBias    bool
	deviation float32 // 0 unless an option has set it
	err       error
}

func newBuilder(call string, e *oa.Engine, opts []Option) *builder {
	b := &builder{call: call, engine: e}
	for _, option := range opts {
		if b.require(option != nil, "an option is nil"); option != nil {
			option(b)
		}
	}
	return b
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

func (b *builder) bias(size int) *oa.Matrix {
	if b.noBias {
		return nil
	}
	return b.constant(0, size)
}

func (b *builder) random(shape ...int) *oa.Matrix {
	return b.draw(shape, func(like *oa.Matrix) *oa.Matrix {
		return like.PhiloxNormal(0, cmp.Or(b.deviation, transformerDeviation), 0)
	})
}

// fanIn draws as PyTorch does: uniformly within 1/sqrt(the inputs of each output).
func (b *builder) fanIn(shape ...int) *oa.Matrix {
	if b.deviation != 0 {
		return b.random(shape...)
	}
	return b.draw(shape, func(like *oa.Matrix) *oa.Matrix {
		bound := float32(math.Sqrt(float64(shape[0]) / float64(like.NumElements())))
		return like.PhiloxUniform(-bound, bound, 0)
	})
}

func (b *builder) draw(shape []int, from func(like *oa.Matrix) *oa.Matrix) *oa.Matrix {
	like := b.buffer(0, shape...)
	if b.err != nil {
		return nil
	}
	defer like.Close()
	return b.trained(from(like).Keep())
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

// guarded is orEmpty for a method that computes: a plan that traces it follows later changes to the layer's fields.
func guarded[L any](layer *L) *L {
	oa.Guard(layer)
	return orEmpty(layer)
}

// failed returns a matrix that carries the error.
func failed(err error) *oa.Matrix { return oa.Chain(nil, err) }

func matrixOf(t *tensor.Tensor, err error) *oa.Matrix { return oa.Chain((*oa.Matrix)(t), err) }

// wrongShape returns a matrix that carries x's own error, or else one about its shape.
func wrongShape(call string, x *oa.Matrix, format string, args ...any) *oa.Matrix {
	if err := (*tensor.Tensor)(x).Check(call); err != nil {
		return failed(err)
	}
	return failed(tensor.Errorf(oa.ErrShape, call, "the input must be "+format+", got %v", append(args, x.Shape())...))
}

// weightAndBias is the state of a layer whose bias may be absent.
func weightAndBias(weight, bias *oa.Matrix) map[string]*oa.Matrix {
	state := map[string]*oa.Matrix{"weight": weight}
	if bias != nil {
		state["bias"] = bias
	}
	return state
}
