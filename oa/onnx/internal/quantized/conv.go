package quantized

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/ops"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(
		run.Op{Name: "ConvInteger", Since: 10, Inputs: run.Count{2, 4}, Build: func(n *run.Node) run.Kernel {
			convolve := conv(n, integerOperands)
			return func(c *run.Call) { c.Return(channelsFirst(convolve(c))) }
		}},
		run.Op{Name: "QLinearConv", Since: 10, Inputs: run.Count{8, 9}, Build: scaledConv},
		run.Op{Domain: run.Own, Name: ownConv, Inputs: run.Count{2, 9}, Build: scaledConv},
	)
}

// Results are views with their channels last in memory, where the next convolution wants them.
func channelsFirst(x *oa.Matrix) *oa.Matrix { return dev.MoveAxis(x, x.Rank()-1, 1) }

func channelsLast(x *oa.Matrix) *oa.Matrix { return dev.MoveAxis(x, 1, x.Rank()-1) }

func scaledConv(n *run.Node) run.Kernel {
	convolve := conv(n, linearOperands)
	return func(c *run.Call) {
		setScaled(c, channelsFirst(rescale(c, convolve(c), c.In(xScale).Reshape(), c.In(weightScale).Flatten())))
	}
}

// filters is the shape of a convolution's weights, [out, in, taps...], and its number of groups.
type filters struct {
	shape  []int
	groups int
}

func (f filters) valid() bool {
	return len(f.shape) >= 3 && len(f.shape) <= 5 && dev.Count(f.shape) > 0 && f.shape[0]%f.groups == 0
}

// slim reports whether the groups are too small for panels. Their sums are then exact in F32.
func (f filters) slim() bool {
	return f.groups > 1 && f.shape[1] < wordBytes && dev.Count(f.shape[1:]) <= 256
}

// pack returns each group's panels.
func (f filters) pack(weights, zero *oa.Matrix) []panels {
	all, each := make([]panels, f.groups), f.shape[0]/f.groups
	for g := range all {
		own := zero
		if zero != nil && zero.NumElements() > 1 {
			own = dev.Expand(zero, f.shape[0]).Narrow(0, g*each, (g+1)*each)
		}
		all[g] = pack(channelsLast(weights.Narrow(0, g*each, (g+1)*each)), own)
	}
	return all
}

// conv returns the function that gives the I32 sums, with their channels last.
func conv(n *run.Node, o operands) func(*run.Call) *oa.Matrix {
	window, fixed := ops.ReadWindow(n), filters{groups: n.Int("group", 1)}
	if fixed.groups < 1 {
		n.Invalid("group must be positive, got %d", fixed.groups)
	}
	var held []heldPanels
	fits := func(shape []int) bool {
		return filters{shape, fixed.groups}.valid() && !filters{shape, fixed.groups}.slim()
	}
	if weights, zero := o.constants(n, fits, 0); weights != nil {
		fixed.shape = weights.Shape()
		for _, p := range fixed.pack(weights, zero) {
			held = append(held, hold(n, p))
		}
		n.Drop(o.weights)
	}
	return func(c *run.Call) *oa.Matrix {
		needBytes(c, o.x, o.xZero)
		x, zero, f := c.In(o.x), c.In(o.xZero), fixed
		if held == nil {
			needBytes(c, o.weights, o.weightZero)
			f.shape = c.Value(o.weights).Shape()
		}
		if !f.valid() || x.Rank() != len(f.shape) || x.Size(1) != f.shape[1]*f.groups || zero != nil && zero.NumElements() != 1 {
			c.Failf(oa.ErrShape, "an input of shape %v with one zero point must fit %d groups of weights %v", x.Shape(), f.groups, f.shape)
		}
		place, zero := window.Place(c, x.Shape()[2:], f.shape[2:]), perRow(zero)
		if f.slim() {
			weightZero := c.In(o.weightZero)
			if weightZero != nil {
				weightZero = dev.Along(weightZero, x.Rank()-1)
			}
			sums := c.Must(oa.Conv(less(x, zero, oa.F32), less(c.In(o.weights), weightZero, oa.F32), nil, place.Conv(f.groups)))
			return channelsLast(sums).Cast(oa.I32)
		}
		var all []panels
		for _, h := range held {
			all = append(all, h.on(c))
		}
		if held == nil {
			all = f.pack(c.In(o.weights), c.In(o.weightZero))
		}
		x, zero = unsigned(channelsLast(x), zero)
		sums := make([]*oa.Matrix, f.groups)
		for g, p := range all {
			sums[g] = patchesOf(c, x.Narrow(-1, g*f.shape[1], (g+1)*f.shape[1]), zero, place).times(p, f.shape[0]/f.groups)
		}
		return dev.Concat(x.Rank()-1, sums...)
	}
}

// patchesOf views x [batch, space..., in] as [batch, places..., taps..., in]. Padding is the zero point.
func patchesOf(c *run.Call, x, zero *oa.Matrix, p ops.Placement) rows {
	margin, space := dev.Scalar(x, 0), len(p.Out)
	if zero != nil {
		margin = zero.Cast(oa.U8)
	}
	x = dev.Pad(x, margin, slices.Concat([]int{0}, p.Before, []int{0}), slices.Concat([]int{0}, p.After, []int{0}))
	c.Check(x.Err())
	x = dev.Extend(x, space+1, dev.RoundUp(x.Size(-1), wordBytes), 0)
	c.Check(x.Err())
	pitches := denseStrides(x.Shape())
	places, taps := make([]int, space), make([]int, space)
	for i := range space {
		places[i], taps[i] = pitches[1+i]*p.Strides[i], pitches[1+i]*p.Dilations[i]
	}
	shape := slices.Concat([]int{x.Size(0)}, p.Out, p.Kernel, []int{x.Size(-1)})
	return rows{x, shape, slices.Concat(pitches[:1], places, taps, []int{1}), space + 1, zero}
}
