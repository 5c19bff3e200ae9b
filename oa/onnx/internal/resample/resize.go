// Package resample has ONNX's operators that read images between their pixels, and that choose among boxes.
package resample

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "Resize", Since: 11, Inputs: run.Count{1, 4}, KeepsElem: true, Build: resize})
	run.Register(run.Op{Name: "Resize", Since: 10, Until: 10, Inputs: run.Count{2, 2}, Build: upsample})
	run.Register(run.Op{Name: "Upsample", Since: 7, Inputs: run.Count{1, 2}, Build: upsample})
}

// stretch is what happens to one axis.
type stretch struct {
	axis, from, to int
	over, under    float64 // the scale, as a fraction so that whole ratios stay exact
	start, end     float64 // the part of the axis that is wanted, from 0 to 1
}

func upsample(n *run.Node) run.Kernel {
	f := filter{mode: n.Choice("mode", "nearest", "linear"), mapping: "asymmetric", rounding: "by_scale"}
	fixed := n.Floats("scales")
	if (fixed != nil) == n.HasInput(1) {
		n.Invalid("it needs the scales as an attribute or as an input")
	}
	return func(c *run.Call) {
		scales := fixed
		if scales == nil {
			scales = c.Floats(1)
		}
		stretches := stretchesOf(c, nil)
		byScales(c, stretches, scales)
		c.Return(f.apply(c, c.In(0), stretches))
	}
}

func resize(n *run.Node) run.Kernel {
	f := filter{
		mode: n.Choice("mode", "nearest", "linear", "cubic"),
		mapping: n.Choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", cropping),
		rounding: n.Choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
		cubic:    n.Float("cubic_coeff_a", -0.75), outside: n.Float("extrapolation_value", 0),
		antialias: n.Bool("antialias", false), excludesOutside: n.Bool("exclude_outside", false),
	}
	axes, policy := n.Ints("axes"), n.Choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	if f.antialias && f.mode == "nearest" {
		n.Invalid("antialias needs the mode linear or cubic")
	}
	return func(c *run.Call) {
		stretches, scales, sizes := stretchesOf(c, axes), c.Floats(2), c.Ints(3)
		switch {
		case (len(scales) == 0) == (len(sizes) == 0):
			c.Failf(oa.ErrArgument, "it needs either scales or sizes, got %v and %v", scales, sizes)
		case len(scales) > 0:
			byScales(c, stretches, scales)
		default:
			bySizes(c, stretches, sizes, policy)
		}
		if f.mapping == cropping {
			roi := c.Floats(1)
			if len(roi) != 2*len(stretches) || slices.ContainsFunc(roi, math.IsNaN) {
				c.Failf(oa.ErrShape, "roi needs a start and an end for each of %d axes, got %v", len(stretches), roi)
			}
			for i := range stretches {
				stretches[i].start, stretches[i].end = roi[i], roi[len(stretches)+i]
			}
		}
		c.Return(f.apply(c, c.In(0), stretches))
	}
}

func stretchesOf(c *run.Call, axes []int) (stretches []stretch) {
	shape := c.Value(0).Shape()
	if len(axes) == 0 {
		axes = []int{0, 1, 2, 3, 4, 5, 6, 7}[:len(shape)]
	}
	for _, given := range axes {
		axis := c.Axis(given, len(shape))
		if slices.ContainsFunc(stretches, func(s stretch) bool { return s.axis == axis }) {
			c.Failf(oa.ErrArgument, "axis %d is repeated", axis)
		}
		stretches = append(stretches, stretch{axis: axis, from: shape[axis], end: 1})
	}
	return stretches
}

func byScales(c *run.Call, stretches []stretch, scales []float64) {
	if len(scales) != len(stretches) || slices.ContainsFunc(scales, func(s float64) bool { return !(s > 0) || s > math.MaxInt32 }) {
		c.Failf(oa.ErrArgument, "it needs a positive scale for each of %d axes, got %v", len(stretches), scales)
	}
	for i, scale := range scales {
		s := &stretches[i]
		// In F32, as exporters expect, 10 times 0.7 is 7.
		s.over, s.under, s.to = scale, 1, int(float32(scale*float64(s.from)))
		if scale == 1 {
			s.to = s.from
		}
	}
}

func bySizes(c *run.Call, stretches []stretch, sizes []int, policy string) {
	if len(sizes) != len(stretches) || slices.Min(sizes) < 0 || slices.Max(sizes) > math.MaxInt32 {
		c.Failf(oa.ErrArgument, "it needs a size for each of %d axes, got %v", len(stretches), sizes)
	}
	for i, size := range sizes {
		stretches[i].over, stretches[i].under, stretches[i].to = float64(size), float64(max(stretches[i].from, 1)), size
		if stretches[i].from == 0 && size == 0 {
			stretches[i].over = 1
		}
	}
	if policy == "stretch" {
		return
	}
	ruling := stretches[0]
	for _, s := range stretches {
		if (s.over/s.under < ruling.over/ruling.under) == (policy == "not_larger") {
			ruling = s
		}
	}
	for i := range stretches {
		s := &stretches[i]
		s.over, s.under, s.to = ruling.over, ruling.under, int(float64(s.from)*ruling.over/ruling.under+0.5)
	}
}

// apply resizes one axis at a time, the inner ones first, since they cost most for each element.
func (f filter) apply(c *run.Call, x *oa.Matrix, stretches []stretch) *oa.Matrix {
	slices.SortFunc(stretches, func(a, b stretch) int { return b.axis - a.axis })
	shape, dtype := x.Shape(), x.DType()
	for _, s := range stretches {
		shape[s.axis] = s.to
	}
	// This refuses a result that is too large before any table is made for it.
	blank := dev.Expand(dev.Scalar(x, 0), shape...)
	if blank.Err() != nil || blank.NumElements() == 0 {
		return blank
	}
	if x.NumElements() == 0 {
		c.Failf(oa.ErrShape, "cannot resize the empty shape %v to %v", x.Shape(), shape)
	}
	if f.mode != "nearest" {
		x = dev.Wide(x)
	}
	var outside []*oa.Matrix
	for _, s := range stretches {
		if s.to == s.from && s.over == s.under && s.start == 0 && s.end == 1 {
			continue
		}
		t := f.tapsOf(c, s)
		x = t.apply(c, x, s)
		if slices.Contains(t.outside, true) {
			outside = append(outside, dev.Along(c.Must(oa.FromSlice(c.Engine(), []int{s.to}, t.outside)), len(shape)-1-s.axis))
		}
	}
	for _, mask := range outside {
		x = mask.Where(dev.Scalar(x, f.outside), x)
	}
	if dtype < oa.F16 && f.mode != "nearest" {
		x = dev.RoundEven(x)
	}
	return dev.As(x, dtype)
}
