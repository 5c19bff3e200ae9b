package oa

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Pool2dOptions place a pooling window. Each pair is for the height, then the width.
type Pool2dOptions struct {
	Size    [2]int
	Stride  [2]int // zero stands for the size
	Padding [2]int // on each side; at most half the size
}

// MaxPool2d returns the largest in each window of x [batch, channel, height, width]. The first of a tie gets the
// gradient.
func MaxPool2d(x *Matrix, options Pool2dOptions) (*Matrix, error) {
	return composeFloat("oa.MaxPool2d", func(in ...*Matrix) *Matrix { return options.fold(in[0], abi.Max, math.Inf(-1)) }, x)
}

// AvgPool2d returns the mean of each window of x [batch, channel, height, width]. Padding counts as zeros.
func AvgPool2d(x *Matrix, options Pool2dOptions) (*Matrix, error) {
	return composeFloat("oa.AvgPool2d", func(in ...*Matrix) *Matrix {
		area := float64(options.Size[0]) * float64(options.Size[1])
		scale := tensor.Headroom(int(min(area, math.MaxInt32)))
		return options.fold(in[0].Scale(scale), abi.Add, 0).DivScalar(area * scale)
	}, x)
}

func (o Pool2dOptions) fold(x *Matrix, combiner abi.Combiner, identity float64) *Matrix {
	if x.Rank() != 4 {
		return refuse(ErrShape, "the input must have rank 4, got shape %v", x.Shape())
	}
	for i, size := range o.Size {
		if size < 1 || o.Stride[i] < 0 || o.Padding[i] < 0 || o.Padding[i] > size/2 {
			return refuse(ErrArgument, "sizes must be positive, strides not negative, and padding from 0 to half the size, got %+v", o)
		}
	}
	padding := []int{0, 0, o.Padding[0], o.Padding[1]}
	window, stride := []int{1, 1, o.Size[0], o.Size[1]}, append([]int{1, 1}, orPair(o.Stride, o.Size)...)
	args := tensor.Ints(int(combiner)).Lists(window, stride, padding, padding)
	return needPlaces(Chain(apply("", abi.OpReduceWindow, args, x, x.scalar(identity))), x, o.Size[:])
}

func orPair(pair, fallback [2]int) []int {
	return []int{cmp.Or(pair[0], fallback[0]), cmp.Or(pair[1], fallback[1])}
}

// needPlaces refuses the empty result of a window that fits nowhere in x.
func needPlaces(y, x *Matrix, window []int) *Matrix {
	if y.Err() == nil && slices.Contains(y.Shape()[2:], 0) {
		return refuse(ErrShape, "a window of %v does not fit into the input %v", window, x.Shape())
	}
	return y
}
