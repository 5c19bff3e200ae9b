package bench

import (
	"fmt"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// depthwise has layers of MobileNetV2, EfficientNet and ConvNeXt. A case is named batch x channels x side x taps x stride.
func depthwise() (list []Workload) {
	for _, s := range [][5]int{
		{1, 144, 56, 3, 1}, {8, 96, 112, 3, 2}, {16, 192, 28, 3, 1}, {16, 576, 14, 3, 2}, {16, 960, 7, 3, 1}, {16, 240, 28, 5, 1}, {4, 96, 56, 7, 1},
	} {
		list = append(list,
			depthwiseLayer(s, false).named("depthwise/forward_"+dims(s[:]...)), depthwiseLayer(s, true).named("depthwise/gradients_"+dims(s[:]...)))
	}
	return list
}

// depthwiseLayer with gradients takes those of a weighted sum of the result, and answers with the weight's.
func depthwiseLayer(sizes [5]int, gradients bool) Workload {
	batch, channels, side, taps, stride := sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
	placing := oa.ConvOptions{Stride: []int{stride}, Padding: []int{taps / 2}, Groups: channels}
	w := Workload{
		Summary: fmt.Sprintf("depthwise %s convolution of %s, stride %d", dims(taps, taps), dims(batch, channels, side, side), stride),
		Flops:   2 * product(batch, channels, side/stride, side/stride, taps, taps),
	}
	if gradients {
		w.Summary, w.Flops = w.Summary+", with both gradients", 3*w.Flops
	}
	w.prepare = func(in *Instance) step {
		x, weight := in.normal(batch, channels, side, side), in.normal(channels, 1, taps, taps)
		if !gradients {
			return func() (result, error) { return oa.Conv(x, weight, nil, placing) }
		}
		shares := in.normal(batch, channels, side/stride, side/stride)
		loss := func(args []*tensor.Tensor) *tensor.Tensor {
			return (*tensor.Tensor)((*oa.Matrix)(args[0]).Conv((*oa.Matrix)(args[1]), nil, placing).Mul(shares).Sum(oa.AllAxes))
		}
		return func() (result, error) {
			all, err := tensor.ValueAndGrad("depthwise", loss, []*tensor.Tensor{(*tensor.Tensor)(x), (*tensor.Tensor)(weight)})
			if err != nil {
				return nil, err
			}
			return (*oa.Matrix)(all[2]), nil
		}
	}
	return w
}
