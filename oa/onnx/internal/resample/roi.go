package resample

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "RoiAlign", Since: 10, Inputs: run.Count{3, 3}, Build: roiAlign})
}

// The most samples along each side of a bin: at all, and within the model's own plan.
const mostSamples, mostInlinedSamples = 1024, 4

// pooling takes one sample from every bin of every region at a time. Its tensors are [region, row, column, channel],
// and pairs are [region, 2], for x and then y.
type pooling struct {
	bins    [2]int // across, then down
	largest bool
}

// around returns the two pixels next to the sample, along x or y.
func (p pooling) around(side, extent int, starts, sizes, counts, sample *oa.Matrix) [2]neighbour {
	own := func(pairs *oa.Matrix) *oa.Matrix { return dev.Along(pairs.Narrow(1, side, side+1), 3) }
	bin := dev.Positions(starts.Engine(), starts.DType(), p.bins[side], 1+side)
	at := own(starts).Add(bin.Mul(own(sizes))).Add(own(sample).AddScalar(0.5).Mul(own(sizes)).Div(own(counts)))
	inside := at.ClampMin(-1).ClampMax(float64(extent)).Eq(at)
	at = at.ClampMin(0).ClampMax(float64(extent - 1))
	low := at.Floor()
	after := at.Sub(low)
	return [2]neighbour{
		{low.Cast(oa.I32), after.Neg().AddScalar(1), inside},
		{low.AddScalar(1).ClampMax(float64(extent - 1)).Cast(oa.I32), after, inside},
	}
}

// add takes the total so far, the images with their channels last, each region's image, its start, the size of its
// bins, their numbers of samples, and which sample this is.
func (p pooling) add(in ...*oa.Matrix) ([]*oa.Matrix, error) {
	total, images, owners, counts, sample := in[0], in[1], dev.Along(in[2], 3), in[5], in[6]
	height, width := images.Size(1), images.Size(2)
	pixels := images.Reshape(images.Size(0)*height*width, images.Size(3))
	combine := (*oa.Matrix).Add
	if p.largest {
		combine = (*oa.Matrix).Maximum
	}
	across, down := p.around(0, width, in[3], in[4], counts, sample), p.around(1, height, in[3], in[4], counts, sample)
	var value *oa.Matrix
	for i := range 4 {
		x, y := across[i%2], down[i/2]
		place := owners.Scale(float64(height)).Add(y.place).Scale(float64(width)).Add(x.place)
		if term := pixels.Gather(place).Reshape(total.Shape()...).Mul(y.weight.Mul(x.weight)); i == 0 {
			value = term
		} else {
			value = combine(value, term)
		}
	}
	value = across[0].inside.Minimum(down[0].inside).Where(value, dev.Scalar(value, 0))
	counted := dev.Along(dev.Fold(sample.Lt(counts), abi.Min, 1), 3)
	return []*oa.Matrix{counted.Where(combine(total, value), total)}, nil
}

func roiAlign(n *run.Node) run.Kernel {
	p := pooling{[2]int{n.Int("output_width", 1), n.Int("output_height", 1)}, n.Choice("mode", "avg", "max") == "max"}
	ratio, scale := n.Int("sampling_ratio", 0), n.Float("spatial_scale", 1)
	centred := n.Opset >= 16 && n.Choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel"
	if min(p.bins[0], p.bins[1]) < 1 || ratio > mostSamples {
		n.Invalid("it needs a positive output size and a sampling_ratio of at most %d, got %v and %d", mostSamples, p.bins, ratio)
	}
	plan := n.Capture(p.add)
	return func(c *run.Call) {
		x, regions := c.In(0), c.In(2).NumElements()
		if x.Rank() != 4 || x.Size(2)*x.Size(3) == 0 || c.In(1).Rank() != 2 || c.In(1).Size(0) != regions || c.In(1).Size(1) != 4 {
			c.Failf(oa.ErrShape, "it needs images of rank 4 and %d regions of 4 numbers, got %v and %v", regions, x.Shape(), c.In(1).Shape())
		}
		if ratio <= 0 || ratio > mostInlinedSamples {
			c.Eager()
		}
		images := dev.Wide(x).Permute(0, 2, 3, 1).Contiguous()
		pair := func(x, y int) *oa.Matrix {
			return dev.Floats(c.Engine(), images.DType(), []int{1, 2}, []float64{float64(x), float64(y)})
		}
		corners := dev.As(c.In(1), images.DType()).Scale(scale)
		if centred {
			corners = corners.SubScalar(0.5)
		}
		starts := corners.Narrow(1, 0, 2)
		sizes := corners.Narrow(1, 2, 4).Sub(starts)
		if !centred {
			sizes = sizes.ClampMin(1)
		}
		sizes = sizes.Div(pair(p.bins[0], p.bins[1]))
		counts, most := sizes.FullLike(float64(ratio)), []float64{float64(ratio), float64(ratio)}
		if ratio <= 0 {
			counts = sizes.Ceil().ClampMin(0)
			if most = c.FloatsOf(c.Wrap(dev.Fold(counts, abi.Max, 0).ClampMin(0))); !(max(most[0], most[1]) <= mostSamples) {
				c.Failf(oa.ErrArgument, "a region is not finite, or has bins of more than %d pixels a side", mostSamples)
			}
		}
		start := 0.0
		if p.largest {
			start = math.Inf(-1)
		}
		total := c.Must(oa.FullOf(c.Engine(), images.DType(), []int{regions, p.bins[1], p.bins[0], x.Size(1)}, start))
		owners := dev.Checked("batch_indices", c.In(2), x.Size(0)).Cast(oa.I32)
		for i := range int(most[0] * most[1]) {
			next, err := plan.Run(c.Context(), total, images, owners, starts, sizes, counts, pair(i%int(most[0]), i/int(most[0])))
			c.Check(err)
			if !c.Tracing() {
				c.Check(total.Close())
			}
			total = next[0]
		}
		samples := dev.Along(dev.Fold(counts, abi.Mul, 1), 3)
		if !p.largest {
			total = total.Div(samples)
		}
		c.Return(dev.As(total.MaskedFill(samples.Eq(dev.Scalar(samples, 0)), 0), x.DType()).Permute(0, 3, 1, 2))
	}
}
