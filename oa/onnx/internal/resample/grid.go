package resample

import (
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "GridSample", Since: 16, Inputs: run.Count{2, 2}, Build: gridSample})
	run.Register(run.Op{Name: "AffineGrid", Since: 20, Inputs: run.Count{2, 2}, Build: affineGrid})
}

// neighbour is one of the pixels around each point.
type neighbour struct {
	place  *oa.Matrix // I32
	weight *oa.Matrix
	inside *oa.Matrix
}

type sampler struct {
	mode, padding string
	aligned       bool
}

// neighbours returns those along one axis, for coordinates from -1 to 1.
func (s sampler) neighbours(normalised *oa.Matrix, extent int) []neighbour {
	const farthest = 1 << 22
	size := float64(extent)
	at := normalised.AddScalar(1).Scale(size).SubScalar(1).Scale(0.5)
	if s.aligned {
		at = normalised.AddScalar(1).Scale(0.5).Scale(size - 1)
	}
	at = at.ClampMin(-farthest).ClampMax(size + farthest)
	first := at.Floor()
	after := at.Sub(first)
	before := after.Neg().AddScalar(1)
	weights := []*oa.Matrix{before, after}
	switch s.mode {
	case "nearest":
		first, weights = dev.RoundEven(at), []*oa.Matrix{dev.Scalar(at, 1)}
	case "cubic":
		const a = -0.75
		near := func(d *oa.Matrix) *oa.Matrix { return d.Scale(a + 2).SubScalar(a + 3).Mul(d).Mul(d).AddScalar(1) }
		far := before.Mul(after).Scale(a)
		first, weights = first.SubScalar(1), []*oa.Matrix{far.Mul(before), near(after), near(before), far.Mul(after)}
	}
	all := make([]neighbour, len(weights))
	for i, weight := range weights {
		place := first.AddScalar(float64(i))
		if s.padding == "reflection" {
			period, mirror := 2*size, 2*size-1
			if s.aligned {
				period, mirror = max(2*size-2, 1), 2*size-2
			}
			place = place.Sub(place.DivScalar(period).Floor().Scale(period))
			place = place.Minimum(place.Neg().AddScalar(mirror))
		}
		clamped := place.ClampMin(0).ClampMax(size - 1)
		all[i] = neighbour{clamped.Cast(oa.I32), weight, clamped.Eq(place)}
	}
	return all
}

func gridSample(n *run.Node) run.Kernel {
	s := sampler{
		mode:    strings.TrimPrefix(n.Choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic"), "bi"),
		padding: n.Choice("padding_mode", "zeros", "border", "reflection"), aligned: n.Bool("align_corners", false),
	}
	return func(c *run.Call) {
		x, grid := c.In(0), c.In(1)
		space := x.Rank() - 2
		if space < 1 || grid.Rank() != x.Rank() || grid.Size(0) != x.Size(0) || grid.Size(-1) != space || slices.Contains(x.Shape()[2:], 0) {
			c.Failf(oa.ErrShape, "a grid of shape %v cannot sample %v", grid.Shape(), x.Shape())
		}
		places := grid.Shape()[1 : 1+space]
		pixels := x.Reshape(x.Size(0), x.Size(1), dev.Count(x.Shape()[2:]))
		points := dev.Wide(grid).Reshape(x.Size(0), 1, dev.Count(places), space)
		along := func(axis int) []neighbour {
			return s.neighbours(points.Narrow(3, space-1-axis, space-axis).Squeeze(3), x.Size(2+axis))
		}
		corners := along(0)
		for axis := 1; axis < space; axis++ {
			var wider []neighbour
			for _, b := range along(axis) {
				for _, a := range corners {
					wider = append(wider, neighbour{a.place.Scale(float64(x.Size(2 + axis))).Add(b.place), a.weight.Mul(b.weight), a.inside.Minimum(b.inside)})
				}
			}
			corners = wider
		}
		var sum *oa.Matrix
		for _, corner := range corners {
			value := dev.Take(pixels, corner.place, 2)
			if s.padding == "zeros" {
				value = corner.inside.Where(value, dev.Scalar(value, 0))
			}
			if s.mode != "nearest" {
				value = dev.Wide(value)
				value = value.Mul(dev.As(corner.weight, value.DType()))
			}
			sum = accumulate(sum, value)
		}
		c.Return(dev.As(sum, x.DType()).Reshape(slices.Concat(x.Shape()[:2], places)...))
	}
}

func affineGrid(n *run.Node) run.Kernel {
	aligned := n.Bool("align_corners", false)
	return func(c *run.Call) {
		theta, size := c.In(0), c.Ints(1)
		space := len(size) - 2
		if space < 2 || space > 3 || !slices.Equal(theta.Shape(), []int{size[0], space, space + 1}) {
			c.Failf(oa.ErrShape, "theta of shape %v does not fit the size %v", theta.Shape(), size)
		}
		wide := dev.Wide(theta)
		column := func(i int) *oa.Matrix {
			return wide.Narrow(2, i, i+1).Reshape(slices.Concat(size[:1], slices.Repeat([]int{1}, space), []int{space})...)
		}
		var sum *oa.Matrix
		for i := range space {
			extent := size[len(size)-1-i]
			span := extent
			if aligned {
				span = max(extent-1, 1)
			}
			at := dev.Positions(c.Engine(), wide.DType(), extent, i+1).Scale(2).SubScalar(float64(extent - 1)).DivScalar(float64(span))
			sum = accumulate(sum, at.Mul(column(i)))
		}
		c.Return(dev.As(sum.Add(column(space)), theta.DType()))
	}
}
