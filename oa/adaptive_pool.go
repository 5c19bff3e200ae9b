package oa

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// AdaptiveAvgPool brings the last axes of x to that size, by taking means. Of an extent n, window i of m covers the
// positions from floor(i*n/m) to before ceil((i+1)*n/m).
func AdaptiveAvgPool(x *Matrix, size []int) (*Matrix, error) {
	return adaptivePool("oa.AdaptiveAvgPool", x, size, func(windows, lengths *Matrix) *Matrix {
		if lengths == nil {
			return windows.Mean(2)
		}
		longest := windows.Size(2)
		repeated := Chain(Arange(x.Engine(), I32, longest)).Unsqueeze(1).Ge(lengths)
		return windows.MaskedFill(repeated, 0).Mean(2).Div(lengths.Cast(windows.DType()).DivScalar(float64(longest)))
	})
}

// AdaptiveMaxPool returns the largest in each window of [AdaptiveAvgPool]. The first of a tie gets the gradient.
func AdaptiveMaxPool(x *Matrix, size []int) (*Matrix, error) {
	return adaptivePool("oa.AdaptiveMaxPool", x, size, func(windows, _ *Matrix) *Matrix {
		const keeps, firstWins = 1, 1
		args := tensor.Ints(int(abi.Max)).Lists([]int{2}).And(keeps, int(windows.DType()), firstWins)
		return Chain(apply("", abi.OpReduce, args, windows))
	})
}

// adaptivePool goes from the last axis to the first. fold reduces axis 2 of the windows that cutWindows makes.
func adaptivePool(name string, x *Matrix, size []int, fold func(windows, lengths *Matrix) *Matrix) (*Matrix, error) {
	return composeFloat(name, func(in ...*Matrix) *Matrix {
		y, shape, first := in[0], x.Shape(), x.Rank()-len(size)
		switch {
		case len(size) == 0 || slices.Min(size) < 1:
			return refuse(ErrArgument, "the size must have entries, and only positive ones, got %v", size)
		case first < 0 || slices.Contains(shape[first:], 0):
			return refuse(ErrShape, "the input must end in %d axes that are not empty, got shape %v", len(size), shape)
		}
		pooled := slices.Concat(shape[:first], size)
		if x.IsEmpty() {
			return y.Reshape(pooled...)
		}
		// Axes that become one position each are a single window.
		for len(size) > 1 && size[len(size)-1] == 1 && size[len(size)-2] == 1 {
			last := len(shape) - 1
			shape, size = append(shape[:last-1], shape[last-1]*shape[last]), size[:len(size)-1]
		}
		for i, count := range slices.Backward(size) {
			lines := y.Reshape(product(shape[:first+i]), shape[first+i], -1)
			if lines.Err() != nil {
				return lines
			}
			y = fold(cutWindows(lines, count))
		}
		return y.Reshape(pooled...)
	}, x)
}

// cutWindows makes x [outer, n, inner] into [outer, count, longest, inner]. Unless the windows tile the axis, it also returns
// their I32 lengths [count, 1, 1], and a short one repeats its last position.
func cutWindows(x *Matrix, count int) (windows, lengths *Matrix) {
	outer, n, inner := x.Size(0), x.Size(1), x.Size(2)
	if n%count == 0 {
		return x.Reshape(outer, count, n/count, inner), nil
	}
	if count > math.MaxInt32 {
		return refuse(ErrArgument, "a size of %d is too large", count), nil
	}
	divisor := n
	for rest := count; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	// A window starts at most count-divisor parts of count into a position.
	longest := (n + 2*count - divisor - 1) / count
	scaled := Chain(Arange(x.Engine(), I64, count)).Unsqueeze(1).Scale(float64(n))
	start := scaled.DivScalar(float64(count)).Cast(I32)
	end := scaled.AddScalar(float64(n + count - 1)).DivScalar(float64(count)).Cast(I32)
	places := start.Add(Chain(Arange(x.Engine(), I32, longest))).Minimum(end.SubScalar(1))
	const axis = 1
	gathered := Chain(apply("", abi.OpTakeAlongAxis, tensor.Ints(axis), x, places.Reshape(1, -1, 1)))
	return gathered.Reshape(outer, count, longest, inner), end.Sub(start).Unsqueeze(2)
}

func product(extents []int) int {
	total := 1
	for _, extent := range extents {
		total *= extent
	}
	return total
}
