package ops

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"Conv", 1, inputs{2, 3}, 1, computes, conv},
		{"ConvTranspose", 1, inputs{2, 3}, 1, computes, convTranspose},
		{"CausalConvWithState", 27, inputs{2, 4}, 2, computes, causalConv},
	})
}

const maxSpatialAxes = 3

func readFilter(n *run.Node) (w Window, groups int) {
	if w = ReadWindow(n); len(w.Kernel) > maxSpatialAxes {
		n.Unsupported("%d spatial axes", len(w.Kernel))
	}
	return w, positive(n, "group", 1)
}

// filterInputs returns the first two, which have a batch or an output axis, a feature axis and the spatial ones.
func filterInputs(c call) (x, weights matrix) {
	x = c.needFloat(c.ranked(0, 3, 2+maxSpatialAxes))
	return x, c.ranked(1, x.Rank(), x.Rank())
}

func conv(n *run.Node) kernel {
	w, groups := readFilter(n)
	return func(c call) {
		x, weights := filterInputs(c)
		p := w.place(c, x.Shape()[2:], weights.Shape()[2:], false)
		c.Return(c.Must(oa.Conv(x, weights, c.In(2), p.Conv(groups))))
	}
}

func convTranspose(n *run.Node) kernel {
	w, groups := readFilter(n)
	extras, wanted := bounded(n, "output_padding", 0), bounded(n, "output_shape", 0)
	return func(c call) {
		x, weights := filterInputs(c)
		p := w.lists(c, x.Shape()[2:], weights.Shape()[2:])
		extra, sizes := c.perAxis("output_padding", extras, len(p.In), 0), wanted
		if len(sizes) == x.Rank() { // some exporters name the batch and the features too
			sizes = sizes[2:]
		}
		sizes = c.perAxis("output_shape", sizes, len(p.In), 0)
		beyond := make([]int, x.Rank()) // the places past the last tap, which get only the bias
		for i, extent := range p.In {
			if len(wanted) == 0 {
				sizes[i] = extent * p.Strides[i]
			}
			if len(wanted) > 0 || w.isSame() {
				total := (extent-1)*p.Strides[i] + c.extent(p.reach(i)) + extra[i] - sizes[i]
				p.Before[i], p.After[i] = w.share(max(total, 0))
				if len(wanted) > 0 {
					p.After[i] += min(total, 0)
				}
			}
			p.After[i], beyond[2+i] = max(p.After[i]-extra[i], 0), max(extra[i]-p.After[i], 0)
		}
		options := oa.ConvTransposeOptions{Stride: p.Strides, Padding: p.Before, PaddingAfter: p.After, Dilation: p.Dilations, Groups: groups}
		y := c.Must(oa.ConvTranspose(x, weights, nil, options))
		y = pad(y, like(y, 0), make([]int, x.Rank()), beyond)
		if bias := c.shaped(2, c.ok(y).Size(1)); bias != nil {
			y = y.Add(perChannel(bias, x.Rank()))
		}
		c.Return(y)
	}
}

func causalConv(n *run.Node) kernel {
	dilation, activates := positive(n, "dilation", 1), n.Choice("activation", "none", "silu", "swish") != "none"
	return func(c call) {
		c.alike(0, 1, 2, 3)
		x := c.needFloat(c.ranked(0, 3, 3))
		batch, channels, length, taps := x.Size(0), x.Size(1), x.Size(2), c.ranked(1, 3, 3).Size(2)
		weights, bias, history := c.shaped(1, channels, 1, taps), c.shaped(2, channels), c.extent((taps-1)*dilation)
		past := c.shaped(3, batch, channels, history)
		if past == nil {
			past = c.full(x.DType(), 0, batch, channels, history)
		}
		all, y := c.Must(oa.Concat([]matrix{past, x}, 2)), x
		if !slices.Contains(x.Shape(), 0) {
			y = c.Must(oa.Conv(wide(all), wide(weights), wide(bias), oa.ConvOptions{Dilation: []int{dilation}, Groups: channels}))
		}
		if activates {
			y = y.SiLU()
		}
		c.Return(cast(y, x.DType()), all.Narrow(2, length, length+history))
	}
}
