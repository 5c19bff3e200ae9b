// Package transform rewrites tapes: it batches them for Vmap, and makes loops and branches of them.
package transform

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

type (
	value  = *tensor.Tensor
	values = []*tensor.Tensor
)

// ops calls the core under a public name. A result may carry an error, which later ops pass on.
type ops struct {
	name   string
	engine *tensor.Engine
}

func (o ops) apply(op abi.Op, args tensor.Args, inputs ...value) value {
	return tensor.Chain(tensor.Apply(o.name, op, args, inputs...))
}

// each applies an elementwise op, which broadcasts as NumPy does.
func (o ops) each(op abi.Op, inputs ...value) value { return o.apply(op, tensor.Args{}, inputs...) }

func (o ops) scalar(dtype abi.DType, v float64) value {
	return tensor.Chain(tensor.Outline{DType: dtype}.Full(o.name, o.engine, v))
}

// uniform takes the memory of one element.
func (o ops) uniform(like tensor.Outline, v float64) value {
	return o.broadcast(o.scalar(like.DType, v), like.Shape)
}

// positions returns 0, 1, 2... along an axis.
func (o ops) positions(dtype abi.DType, shape []int, axis int) value {
	return tensor.Chain(tensor.ApplyOn(o.name, o.engine, abi.OpIota, tensor.Ints(int(dtype)).Lists(shape).And(axis)))
}

func (o ops) broadcast(x value, shape []int) value {
	return o.apply(abi.OpBroadcastInDim, tensor.Lists(shape, nil), x)
}

func (o ops) reshape(x value, shape ...int) value {
	return o.apply(abi.OpReshape, tensor.Lists(shape), x)
}

func (o ops) cast(x value, dtype abi.DType) value {
	if x.DType() == dtype {
		return x
	}
	return o.apply(abi.OpCast, tensor.Ints(int(dtype)), x)
}

func (o ops) permute(x value, axes []int) value { return o.apply(abi.OpPermute, tensor.Lists(axes), x) }

func (o ops) move(x value, from, to int) value {
	if !x.Usable() {
		return x
	}
	return o.permute(x, slices.Insert(slices.Delete(span(0, x.Rank()), from, from+1), to, from))
}

// fold drops the axes.
func (o ops) fold(x value, combiner abi.Combiner, axes ...int) value {
	return o.apply(abi.OpReduce, tensor.Ints(int(combiner)).Lists(axes).And(0, int(x.DType()), 0), x)
}

// rows takes slices along the first axis.
func (o ops) rows(x, indices value) value {
	return o.apply(abi.OpGatherAxis, tensor.Ints(0), x, indices)
}

// clampIndex returns an integer of any dtype as an I32 from 0 to most.
func (o ops) clampIndex(x value, most int) value {
	if x.DType() == abi.U64 {
		x = o.each(abi.OpMinimum, x, o.scalar(abi.U64, float64(most)))
	}
	return o.cast(o.each(abi.OpClamp, o.scalar(abi.I64, 0), o.cast(x, abi.I64), o.scalar(abi.I64, float64(most))), abi.I32)
}

// checked returns the values, or the first error that one carries.
func (o ops) checked(all ...value) (values, error) {
	if err := tensor.FirstError(o.name, all, nil); err != nil {
		return nil, err
	}
	return all, nil
}

func span(from, to int) []int {
	all := make([]int, max(to-from, 0))
	for i := range all {
		all[i] = from + i
	}
	return all
}

func prepend[T any](first T, rest []T) []T { return slices.Concat([]T{first}, rest) }

func product(extents []int) int {
	count := 1
	for _, extent := range extents {
		count *= extent
	}
	return count
}

func mapped[From, To any](all []From, f func(From) To) []To {
	results := make([]To, len(all))
	for i, x := range all {
		results[i] = f(x)
	}
	return results
}

// where returns the places of the true flags.
func where(flags []bool) (places []int) {
	for i, flag := range flags {
		if flag {
			places = append(places, i)
		}
	}
	return places
}

func isPresent(x value) bool { return x != nil }

func anyTracked(all values) bool { return slices.ContainsFunc(all, (*tensor.Tensor).RequiresGrad) }

// stacked returns the outline of that many values.
func stacked(count int, of tensor.Outline) tensor.Outline {
	return tensor.Outline{DType: of.DType, Shape: prepend(count, of.Shape)}
}

// sliceOf describes one slice along the first axis.
func sliceOf(x value) tensor.Operand {
	operand := tensor.OperandOf(x)
	operand.Shape = operand.Shape[1:]
	return operand
}

// cutter takes a list apart from its front.
type cutter[T any] struct{ rest []T }

func (c *cutter[T]) take(count int) []T {
	first := c.rest[:count:count]
	c.rest = c.rest[count:]
	return first
}

// alike refuses two lists that differ in length, dtypes or shapes.
func alike(name, rule string, first, second []tensor.Outline) error {
	if len(first) != len(second) {
		return tensor.Errorf(abi.ErrArgument, name, "%s: %d arrays against %d", rule, len(first), len(second))
	}
	for i, a := range first {
		if b, kind := second[i], abi.ErrShape; !a.Equal(b) {
			if a.DType != b.DType {
				kind = abi.ErrDType
			}
			return tensor.Errorf(kind, name, "%s: array %d is %v %v against %v %v", rule, i, a.DType, a.Shape, b.DType, b.Shape)
		}
	}
	return nil
}
