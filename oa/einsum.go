package oa

import (
	"math"
	"math/bits"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

const mostEinsumOperands = 128

// Einsum sums products of the operands as an equation such as "bij,bjk->bik" says. A letter names an axis, and "..." any
// others. A letter that is repeated in one operand takes a diagonal, and one that the result lacks is summed over. Without
// "->", the result has the ellipsis and then the letters that occur once, in ASCII order. An extent of 1 broadcasts.
//
// Up to 128 operands of one dtype are multiplied in pairs, the cheapest first. Integers are treated as [Sum] does. The result
// of one operand may be a view of it.
func Einsum(equation string, operands ...*Matrix) (*Matrix, error) {
	const name = "oa.Einsum"
	if len(operands) == 0 || len(operands) > mostEinsumOperands {
		return nil, tensor.Errorf(ErrArgument, name, "there must be 1 to %d operands, got %d", mostEinsumOperands, len(operands))
	}
	return compose(name, func() *Matrix {
		q, refusal := parseEquation(equation, operands)
		if refusal != nil {
			return refusal
		}
		dtype := operands[0].DType()
		if i := slices.IndexFunc(operands, func(m *Matrix) bool { return m.DType() != dtype }); i >= 0 {
			return refuse(ErrDType, "dtypes differ: left %v, right %v", dtype, operands[i].DType())
		}
		// Values in between would overflow F16, or be rounded again and again.
		if dtype == F16 || dtype == BF16 && len(operands) > 2 {
			return Chain(composeFloat(name, q.evaluate, operands...))
		}
		return Chain(totalling(name, func(in ...*Matrix) (*Matrix, error) { return q.evaluate(in...), nil }, operands...))
	}, operands...)
}

// factor is a matrix with a label for each axis.
type factor struct {
	values *Matrix
	labels []int
}

func (q *equation) evaluate(operands ...*Matrix) *Matrix {
	factors := make([]factor, len(operands))
	for i, m := range operands {
		factors[i] = factor{m, q.operands[i]}.squeezed().diagonal()
	}
	for i := range factors {
		factors[i] = factors[i].summed(q.neededBeside(factors, i, i))
	}
	for len(factors) > 1 {
		i, j := q.cheapestPair(factors)
		factors[i] = factors[i].times(factors[j], q.neededBeside(factors, i, j))
		factors = slices.Delete(factors, j, j+1)
	}
	shape := make([]int, len(q.result))
	for axis, label := range q.result {
		shape[axis] = q.extents[label]
	}
	return factors[0].aligned(q.result).Reshape(shape...)
}

// neededBeside returns the labels of the result and of all factors but two.
func (q *equation) neededBeside(factors []factor, i, j int) labelSet {
	needed := setOf(q.result)
	for k, f := range factors {
		if k != i && k != j {
			needed |= setOf(f.labels)
		}
	}
	return needed
}

// cheapestPair counts multiplications. An outer product only makes later steps dearer, so those come last.
func (q *equation) cheapestPair(factors []factor) (first, second int) {
	least, linked := math.Inf(1), false
	for j := range factors {
		for i := range j {
			a, b, cost := setOf(factors[i].labels), setOf(factors[j].labels), 1.0
			for rest := a | b; rest != 0; rest &= rest - 1 {
				cost *= float64(q.extents[bits.TrailingZeros64(uint64(rest))])
			}
			if shares := a&b != 0; shares && !linked || shares == linked && cost < least {
				first, second, least, linked = i, j, cost, shares
			}
		}
	}
	return first, second
}

// squeezed drops the axes of extent 1, which is all that broadcasting them takes.
func (f factor) squeezed() factor {
	var labels, shape []int
	for axis, extent := range f.values.Shape() {
		if extent != 1 {
			labels, shape = append(labels, f.labels[axis]), append(shape, extent)
		}
	}
	return factor{f.values.Reshape(shape...), labels}
}

// diagonal leaves one axis of each label.
func (f factor) diagonal() factor {
	for second, label := range f.labels {
		first := slices.Index(f.labels, label)
		if first == second || f.values.Err() != nil {
			continue
		}
		var order, labels, shape []int
		for axis, other := range f.labels {
			if axis != first && axis != second {
				order, labels, shape = append(order, axis), append(labels, other), append(shape, f.values.Size(axis))
			}
		}
		n := f.values.Size(first)
		shape = append(shape, n*n)
		squares := f.values.Permute(append(order, first, second)...).Reshape(shape...)
		args := tensor.Lists(make([]int, len(shape)), shape, append(slices.Repeat([]int{1}, len(labels)), n+1))
		return factor{Chain(apply("", abi.OpStridedSlice, args, squares)), append(labels, label)}.diagonal()
	}
	return f
}

// among returns those of the labels that are in the set.
func (f factor) among(set labelSet) []int {
	return slices.DeleteFunc(slices.Clone(f.labels), func(label int) bool { return !set.has(label) })
}

// axesOf returns the places of those labels that the factor has.
func (f factor) axesOf(labels []int) (axes []int) {
	for _, label := range labels {
		if axis := slices.Index(f.labels, label); axis >= 0 {
			axes = append(axes, axis)
		}
	}
	return axes
}

func (f factor) summed(kept labelSet) factor {
	axes := f.axesOf(f.among(^kept))
	if len(axes) == 0 {
		return f
	}
	args := tensor.Ints(int(abi.Add)).Lists(axes).And(0, int(f.values.DType()), 0)
	return factor{Chain(apply("", abi.OpReduce, args, f.values)), f.among(kept)}
}

// aligned returns a view with an axis for each of the labels, which include the factor's.
func (f factor) aligned(labels []int) *Matrix {
	shape := slices.Repeat([]int{1}, len(labels))
	for axis, label := range f.labels {
		shape[slices.Index(labels, label)] = f.values.Size(axis)
	}
	return f.values.Permute(f.axesOf(labels)...).Reshape(shape...)
}

func (f factor) times(g factor, kept labelSet) factor {
	shared := setOf(f.labels) & setOf(g.labels)
	batch, depth := f.among(shared&kept), f.among(shared&^kept)
	labels := slices.Concat(batch, f.among(^shared), g.among(^shared))
	if len(depth) == 0 {
		if setOf(f.labels) == setOf(labels) {
			labels = f.labels // spares a transposition
		}
		return factor{f.aligned(labels).Mul(g.aligned(labels)), labels}
	}
	args := tensor.Lists(f.axesOf(depth), g.axesOf(depth), f.axesOf(batch), g.axesOf(batch))
	return factor{Chain(apply("", abi.OpDotGeneral, args, f.values, g.values)), labels}
}
