package oa

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// ConvOptions place a convolution's filter. Each list has an entry for each spatial axis, or one for all, or none.
type ConvOptions struct {
	Stride       []int   // 1 by default
	Padding      []int   // on each side
	PaddingAfter []int   // if given, Padding is only for the start of each axis
	Same         bool    // in place of those two, pad so that the extents stay; needs strides of 1
	PaddingMode  PadMode // zeros by default
	Dilation     []int   // the step between a filter's taps; 1 by default
	// Groups cuts the input's and the result's channels into that many parts, each with its own filters. With one for each
	// of the input's channels, the convolution is depthwise. Zero stands for 1.
	Groups int
}

// Conv slides a weight [out, in/groups, taps...] over x [batch, in, space...], without flipping it, and adds a bias [out]
// unless that is nil. There are 1 to 3 spatial axes.
func Conv(x, weight, bias *Matrix, options ConvOptions) (*Matrix, error) {
	return convolve("oa.Conv", x, weight, bias, options.apply)
}

func (o ConvOptions) apply(x, weight *Matrix) *Matrix {
	axes, taps := spatial{count: x.Rank() - 2}, weight.Shape()[2:]
	stride, dilation := axes.list("stride", o.Stride, 1), axes.list("dilation", o.Dilation, 1)
	before, after := axes.padding(o.Padding, o.PaddingAfter)
	if axes.refusal != nil {
		return axes.refusal
	}
	if o.Same {
		if slices.Max(stride) > 1 || max(slices.Max(before), slices.Max(after)) > 0 {
			return refuse(ErrArgument, "Same needs strides of 1 and no other padding, got %+v", o)
		}
		for i := range taps {
			total := max(taps[i]-1, 0) * dilation[i]
			before[i], after[i] = total/2, total-total/2
		}
	}
	padded := x
	if o.PaddingMode != PadConstant {
		var pads []int
		for i := range slices.Backward(before) {
			pads = append(pads, before[i], after[i])
		}
		padded, before, after = Chain(Pad(x, pads, PadOptions{Mode: o.PaddingMode})), nil, nil
	}
	args := tensor.Lists(stride, nil, dilation, before, after, nil, nil, nil).And(cmp.Or(o.Groups, 1))
	return needPlaces(Chain(apply("", abi.OpConv, args, padded, weight)), x, taps)
}

// Conv2dOptions are [ConvOptions] for images. Each pair is for the height, then the width.
type Conv2dOptions struct {
	Stride   [2]int // zero stands for 1
	Padding  [2]int // zeros on each side
	Dilation [2]int // the step between a filter's taps; zero stands for 1
	Groups   int    // zero stands for 1
}

// Conv2d is [Conv] for x [batch, in, height, width] and a weight [out, in/groups, height, width].
func Conv2d(x, weight, bias *Matrix, options Conv2dOptions) (*Matrix, error) {
	return convolve("oa.Conv2d", x, weight, bias, func(x, weight *Matrix) *Matrix {
		if x.Rank() != 4 {
			return refuse(ErrShape, "the input and the weight must have rank 4: left %v, right %v", x.Shape(), weight.Shape())
		}
		ones := [2]int{1, 1}
		return ConvOptions{
			Stride: orPair(options.Stride, ones), Padding: options.Padding[:], Dilation: orPair(options.Dilation, ones), Groups: options.Groups,
		}.apply(x, weight)
	})
}

// ConvTransposeOptions are the [ConvOptions] of the convolution that is transposed. So padding crops the result.
type ConvTransposeOptions struct {
	Stride, Padding, PaddingAfter, Dilation []int
	// OutputPadding lengthens each axis at its end, since a stride maps several extents to one. It must be less than the
	// stride or the dilation.
	OutputPadding []int
	Groups        int
}

// ConvTranspose spreads each position of x [batch, in, space...] over a weight [in, out/groups, taps...], as the gradient of
// [Conv] does, and adds a bias [out] unless that is nil. An extent n becomes
// (n-1)*stride - 2*padding + (taps-1)*dilation + 1 + output padding.
func ConvTranspose(x, weight, bias *Matrix, options ConvTransposeOptions) (*Matrix, error) {
	return convolve("oa.ConvTranspose", x, weight, bias, options.apply)
}

func (o ConvTransposeOptions) apply(x, weight *Matrix) *Matrix {
	axes := spatial{count: x.Rank() - 2}
	stride, dilation := axes.list("stride", o.Stride, 1), axes.list("dilation", o.Dilation, 1)
	before, after := axes.padding(o.Padding, o.PaddingAfter)
	extra := axes.list("output padding", o.OutputPadding, 0)
	if axes.refusal != nil {
		return axes.refusal
	}
	for i := range extra {
		if extra[i] >= max(stride[i], dilation[i]) {
			return refuse(ErrArgument, "the output padding %v must be less than the stride %v or the dilation %v", extra, stride, dilation)
		}
		after[i] -= extra[i]
	}
	return Chain(apply("", abi.OpConvTranspose, tensor.Lists(stride, dilation, before, after).And(cmp.Or(o.Groups, 1)), x, weight))
}

// convolve adds the bias to what filter makes of x and the weight.
func convolve(name string, x, weight, bias *Matrix, filter func(x, weight *Matrix) *Matrix) (*Matrix, error) {
	inputs := present([]*Matrix{x, weight}, bias)
	biased := func(in ...*Matrix) *Matrix {
		y := filter(in[0], in[1])
		switch {
		case bias == nil || y.Err() != nil:
			return y
		case bias.Rank() != 1 || bias.Size(0) != y.Size(1):
			return refuse(ErrShape, "the bias must have shape [%d], got %v", y.Size(1), bias.Shape())
		}
		return y.Add(alongChannels(in[2], y))
	}
	return compose(name, func() *Matrix {
		if x.Rank() < 3 || x.Rank() > 5 || weight.Rank() != x.Rank() {
			return refuse(ErrShape, "the input and the weight need the same 1 to 3 spatial axes after two others: left %v, right %v",
				x.Shape(), weight.Shape())
		}
		// The bias may bring a sum that is too large for F16 back into range.
		if x.DType() == F16 && bias != nil {
			return Chain(composeFloat(name, biased, inputs...))
		}
		return Chain(totalling(name, func(in ...*Matrix) (*Matrix, error) { return biased(in...), nil }, inputs...))
	}, inputs...)
}

// alongChannels shapes a vector so that it broadcasts along axis 1 of x.
func alongChannels(vector, x *Matrix) *Matrix {
	return vector.Reshape(append(vector.Shape(), slices.Repeat([]int{1}, x.Rank()-2)...)...)
}

// spatial reads the lists of a convolution's options, and remembers the first that is wrong.
type spatial struct {
	count   int
	refusal *Matrix
}

// list returns a new slice with an entry for each axis. The least value is the default.
func (s *spatial) list(role string, given []int, least int) []int {
	switch {
	case len(given) == 0 || s.refusal != nil:
		given = []int{least}
	case len(given) != 1 && len(given) != s.count:
		s.refusal = refuse(ErrShape, "the %s %v must have one entry, or one for each of the %d spatial axes", role, given, s.count)
	case slices.Min(given) < least || slices.Max(given) > math.MaxInt32:
		s.refusal = refuse(ErrArgument, "the %s %v must lie in %d..%d", role, given, least, math.MaxInt32)
	}
	return slices.Repeat(given, s.count/len(given))
}

func (s *spatial) padding(before, after []int) (_, _ []int) {
	if len(after) == 0 {
		after = before
	}
	return s.list("padding", before, 0), s.list("padding", after, 0)
}
