package mila

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Add writes a+b into result. Here and in the other ops, integers wrap.
func Add[T oa.Element](a, b, result *Tensor[T], ec *ExecutionContext) error {
	return into("mila.Add", tensor.Ints(int(abi.OpAdd)), ec, result.core(), a.core(), b.core())
}

// Subtract writes a-b into result.
func Subtract[T oa.Element](a, b, result *Tensor[T], ec *ExecutionContext) error {
	return into("mila.Subtract", tensor.Ints(int(abi.OpSub)), ec, result.core(), a.core(), b.core())
}

// Multiply writes a*b into result, element by element.
func Multiply[T oa.Element](a, b, result *Tensor[T], ec *ExecutionContext) error {
	return into("mila.Multiply", tensor.Ints(int(abi.OpMul)), ec, result.core(), a.core(), b.core())
}

// Divide writes a/b into result. Integers truncate, and an integer divided by 0 has all bits set.
func Divide[T oa.Element](a, b, result *Tensor[T], ec *ExecutionContext) error {
	return into("mila.Divide", tensor.Ints(int(abi.OpDiv)), ec, result.core(), a.core(), b.core())
}

// Scale writes x*scalar into result. The scalar becomes a T first: for an integer type it is truncated and saturated,
// so 0.5 gives zeros.
func Scale[T oa.Element](x *Tensor[T], scalar float32, result *Tensor[T], ec *ExecutionContext) error {
	args := tensor.Reals(converted(tensor.DTypeOf[T](), scalar)).And(int(abi.OpScale))
	return into("mila.Scale", args, ec, result.core(), x.core())
}

// converted does for the narrow dtypes what the core leaves undone, since it computes them in 32 bits.
func converted(dtype abi.DType, scalar float32) float64 {
	value := float64(scalar)
	switch dtype {
	case abi.Bool:
		return float64(tensor.Flag(value != 0))
	case abi.U8, abi.U16, abi.U32, abi.U64:
		return min(max(value, 0), math.Ldexp(1, 8*dtype.Size())-1)
	case abi.I8, abi.I16:
		limit := math.Ldexp(1, 8*dtype.Size()-1)
		return min(max(value, -limit), limit-1)
	case abi.F16:
		return float64(oa.ToFloat16(scalar).Float32())
	case abi.BF16:
		return float64(oa.ToBFloat16(scalar).Float32())
	}
	return value
}

// into runs the op that args name, from the other operands into the first.
func into(name string, args tensor.Args, ec *ExecutionContext, operands ...*tensor.Tensor) error {
	if err := ec.admit(name, operands...); err != nil {
		return err
	}
	if err := tensor.Mutate(name, abi.OpInto, args, operands...); err != nil {
		return err
	}
	return ec.finish(name, operands[0].Engine())
}

// Sum returns the sum of all elements, which is 0 if there are none. Integers do not wrap. It always waits.
func Sum[T oa.Element](t *Tensor[T], ec *ExecutionContext) (float32, error) {
	const name = "mila.Sum"
	if err := ec.admit(name, t.core()); err != nil {
		return 0, err
	}
	total, err := tensor.Apply(name, abi.OpTotal, tensor.Args{}, t.core())
	if err != nil {
		return 0, err
	}
	defer total.Close()
	values, err := tensor.Read[float32](name, total)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

// Add returns t+o in new storage, once it is computed.
func (t *Tensor[T]) Add(o *Tensor[T]) *Tensor[T] { return t.operator("mila.Tensor.Add", abi.OpAdd, o) }

// Sub returns t-o in new storage, once it is computed.
func (t *Tensor[T]) Sub(o *Tensor[T]) *Tensor[T] { return t.operator("mila.Tensor.Sub", abi.OpSub, o) }

// Mul returns t*o, element by element, in new storage, once it is computed.
func (t *Tensor[T]) Mul(o *Tensor[T]) *Tensor[T] { return t.operator("mila.Tensor.Mul", abi.OpMul, o) }

// Div returns t/o in new storage, once it is computed.
func (t *Tensor[T]) Div(o *Tensor[T]) *Tensor[T] { return t.operator("mila.Tensor.Div", abi.OpDiv, o) }

func (t *Tensor[T]) operator(name string, op abi.Op, o *Tensor[T]) *Tensor[T] {
	return (*Tensor[T])(tensor.Chain(compute(name, op, t.core(), o.core())))
}

func compute(name string, op abi.Op, a, b *tensor.Tensor) (*tensor.Tensor, error) {
	var synchronous *ExecutionContext
	if err := synchronous.admit(name, a, b); err != nil {
		return nil, err
	}
	result, err := tensor.Apply(name, op, tensor.Args{}, a, b)
	if err != nil {
		return nil, err
	}
	return result, wait(name, a.Engine())
}
