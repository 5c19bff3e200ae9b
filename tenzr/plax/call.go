package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

// call checks the rules in which plax is stricter than the core. Its first error becomes the result's.
type call struct {
	name string
	err  error
}

func tensorOf(a *tenzr.Array) *tensor.Tensor { return (*tensor.Tensor)(a) }

// begin takes the inputs that rules will look at, since an error that they carry must come first.
func begin(name string, inputs ...*tenzr.Array) *call {
	c := &call{name: name}
	c.usable(inputs)
	return c
}

func (c *call) usable(inputs []*tenzr.Array) {
	for _, input := range inputs {
		if c.err == nil {
			c.err = tensorOf(input).Check(c.name)
		}
	}
}

func (c *call) refuse(kind error, format string, args ...any) {
	if c.err == nil {
		c.err = tensor.Errorf(kind, c.name, format, args...)
	}
}

func (c *call) apply(op abi.Op, args tensor.Args, inputs ...*tenzr.Array) *tenzr.Array {
	var result *tensor.Tensor
	if c.err == nil {
		tensors := make([]*tensor.Tensor, 0, 4)
		for _, input := range inputs {
			tensors = append(tensors, tensorOf(input))
		}
		result, c.err = tensor.Apply(c.name, op, args, tensors...)
	}
	return (*tenzr.Array)(tensor.Chain(result, c.err))
}

// roles names two operands in a message.
type roles [2]string

var sides = roles{"left", "right"}

func (c *call) sameDType(r roles, a, b *tenzr.Array) {
	if a.DType() != b.DType() {
		c.refuse(abi.ErrDType, "dtypes differ: %s %v, %s %v; convert one with ConvertElementType",
			r[0], a.DType(), r[1], b.DType())
	}
}

func (c *call) sameShape(r roles, a, b *tenzr.Array) {
	if c.err == nil && !tensorOf(a).SameShape(tensorOf(b)) {
		c.refuse(abi.ErrShape, "shapes differ: %s %v, %s %v; broadcast one with BroadcastInDim",
			r[0], a.Shape(), r[1], b.Shape())
	}
}

func (c *call) alike(r roles, a, b *tenzr.Array) {
	c.sameDType(r, a, b)
	c.sameShape(r, a, b)
}

func (c *call) numeric(x *tenzr.Array) {
	if x.DType() == oa.Bool {
		c.refuse(abi.ErrDType, "the input must be a number, got Bool; convert it with ConvertElementType")
	}
}

// axis returns an axis that may count from the end as 0..rank-1, or 0 if there is no such axis.
func (c *call) axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		c.refuse(abi.ErrArgument, "axis %d is out of range for rank %d", axis, rank)
		return 0
	}
	return (axis + rank) % rank
}
