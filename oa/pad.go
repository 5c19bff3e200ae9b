package oa

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// PadMode says what lies outside a matrix.
type PadMode uint8

// The modes, with what each puts before [a b c].
const (
	PadConstant  PadMode = iota // v v
	PadReflect                  // c b
	PadReplicate                // a a
	PadCircular                 // b c
)

// PadOptions say what [Pad] adds. The zero value adds zeros.
type PadOptions struct {
	Mode  PadMode
	Value float64 // for PadConstant; an integer matrix must be able to hold it, as in [MaskedFill]
}

// Pad returns x with more positions around its last axes, in new storage. As in PyTorch, pads holds the amounts before and
// after the last axis, then those of the axis before it, and so on. A negative amount crops. A reflection or a circle may
// be longer than the axis, and then repeats.
func Pad(x *Matrix, pads []int, options PadOptions) (*Matrix, error) {
	const name = "oa.Pad"
	if x.DType() < F16 && !math.IsInf(options.Value, 0) {
		if err := checkScalar(name, abi.OpFull, x, options.Value); err != nil {
			return nil, err
		}
	}
	return compose(name, func() *Matrix {
		switch {
		case options.Mode > PadCircular:
			return refuse(ErrArgument, "unknown mode %d", options.Mode)
		case options.Mode != PadConstant && options.Value != 0:
			return refuse(ErrArgument, "only PadConstant takes a value, got %v", options.Value)
		case len(pads)%2 != 0 || len(pads) > 2*x.Rank():
			return refuse(ErrShape, "the pads %v must be a pair for each of the last axes of %v", pads, x.Shape())
		}
		before, after, count := make([]int, x.Rank()), make([]int, x.Rank()), 1.0
		for i := 0; i < len(pads); i += 2 {
			before[x.Rank()-1-i/2], after[x.Rank()-1-i/2] = pads[i], pads[i+1]
		}
		for axis, n := range x.Shape() {
			extent := float64(n) + float64(before[axis]) + float64(after[axis])
			if extent < 0 || min(before[axis], after[axis]) < -n {
				return refuse(ErrShape, "the pads %v crop more than all of %v", pads, x.Shape())
			}
			count *= max(extent, 1)
		}
		if count > math.MaxInt32 {
			return refuse(ErrArgument, "the pads %v make %v too large", pads, x.Shape())
		}
		if options.Mode == PadConstant || !slices.ContainsFunc(pads, func(amount int) bool { return amount > 0 }) {
			return Chain(apply("", abi.OpPad, tensor.Lists(before, after, nil), x, x.scalar(options.Value)))
		}
		y := x
		for axis := range slices.Backward(before) {
			y = options.Mode.extend(y, axis, before[axis], after[axis])
		}
		return y
	}, x)
}

// extend pads one axis. PyTorch closes a circle after cropping, but reflects and replicates before.
func (mode PadMode) extend(x *Matrix, axis, before, after int) *Matrix {
	cropped := func(m *Matrix) *Matrix { return m.Narrow(axis, max(-before, 0), m.Size(axis)-max(-after, 0)) }
	if x.Err() != nil || max(before, after) <= 0 {
		return cropped(x)
	}
	if mode == PadCircular {
		x, before, after = cropped(x), max(before, 0), max(after, 0)
	}
	if x.Size(axis) <= 0 {
		return refuse(ErrShape, "axis %d has nothing to continue", axis)
	}
	parts := []*Matrix{x}
	if before > 0 {
		parts = []*Matrix{mode.margin(x, axis, before, true), x}
	}
	if after > 0 {
		parts = append(parts, mode.margin(x, axis, after, false))
	}
	return cropped(Chain(Concat(parts, axis)))
}

// margin returns the positions that lie before or after x.
func (mode PadMode) margin(x *Matrix, axis, length int, leading bool) *Matrix {
	edge := func(m *Matrix, count int, first bool) *Matrix {
		if first {
			return m.Narrow(axis, 0, count)
		}
		return m.Narrow(axis, m.Size(axis)-count, m.Size(axis))
	}
	reversed := func(m *Matrix) *Matrix { return Chain(apply("", abi.OpReverse, tensor.Lists([]int{axis}), m)) }
	switch {
	case mode == PadReplicate || x.Size(axis) == 1:
		shape := x.Shape()
		shape[axis] = length
		return Chain(apply("", abi.OpBroadcastInDim, tensor.Lists(shape, nil), edge(x, 1, leading)))
	case mode == PadCircular:
		for x.Err() == nil && x.Size(axis) < length {
			x = Chain(Concat([]*Matrix{x, x}, axis))
		}
		return edge(x, length, !leading)
	}
	// A long reflection comes from an x that has been reflected at its other end.
	for x.Err() == nil && x.Size(axis) <= length {
		parts := []*Matrix{x, reversed(edge(x, x.Size(axis)-1, leading))}
		if !leading {
			slices.Reverse(parts)
		}
		x = Chain(Concat(parts, axis))
	}
	return reversed(edge(edge(x, length+1, leading), length, !leading))
}
