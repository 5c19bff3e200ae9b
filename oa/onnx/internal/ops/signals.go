package ops

import (
	"math"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	register([]row{
		{"DFT", 17, inputs{1, 3}, 1, computes, dft},
		{"STFT", 17, inputs{2, 4}, 1, computes, stft},
		{"HannWindow", 17, inputs{1, 1}, 1, computes, func(n *run.Node) kernel { return taper(n, 0.5, -0.5) }},
		{"BlackmanWindow", 17, inputs{1, 1}, 1, computes, func(n *run.Node) kernel { return taper(n, 0.42, -0.5, 0.08) }},
		{"HammingWindow", 17, inputs{1, 1}, 1, computes, hamming},
		{"MelWeightMatrix", 17, inputs{5, 5}, 1, computes, melWeights},
	})
}

// signalOf splits the last axis, which holds a real part and perhaps an imaginary one, and makes rows of the one before.
func signalOf(c call, x matrix) signal {
	c.need(c.ok(x).Size(-1) == 1 || x.Size(-1) == 2, "the last axis must have extent 1 or 2, got %d", x.Size(-1))
	part := func(i int) matrix { return c.ok(asRows(c.ok(wide(x.Narrow(-1, i, i+1))), x.Rank()-2)) }
	if x.Size(-1) == 1 {
		return signal{re: part(0)}
	}
	return signal{part(0), part(1)}
}

// joined is the inverse of signalOf, for a result with the leading axes and the dtype of x.
func (s signal) joined(c call, x matrix) matrix {
	parts := []matrix{s.re, s.im}
	if s.im == nil {
		parts = parts[:1]
	}
	y := c.Must(oa.Stack(parts, 2))
	return cast(y, x.DType()).Reshape(append(x.Shape()[:x.Rank()-2], y.Size(1), len(parts))...)
}

func dft(n *run.Node) kernel {
	inverse, oneSided, fixedAxis := n.Bool("inverse", false), n.Bool("onesided", false), -2
	if n.Opset < 20 {
		fixedAxis = n.Int("axis", 1)
	}
	return func(c call) {
		x, axis := c.needFloat(c.ranked(0, 2, maxRank)), fixedAxis
		if c.Has(2) {
			axis = c.Int(2)
		}
		axis = c.Axis(axis, x.Rank())
		c.need(axis < x.Rank()-1, "the last axis holds the parts of a number, and cannot be transformed")
		length := x.Size(axis)
		if c.Has(1) {
			length = c.Int(1)
		} else if inverse && oneSided {
			length = 2 * (length - 1)
		}
		c.need(c.extent(length) > 0, "the transform must have a length")
		x = moveAxis(x, axis, x.Rank()-2)
		s, bins := signalOf(c, x), length
		switch {
		case inverse:
			s = inverseFourier(c, s, length, oneSided)
		case oneSided:
			bins = length/2 + 1
			fallthrough
		default:
			s = fourier(c, s.resized(length), bins)
		}
		c.Return(moveAxis(s.joined(c, x), x.Rank()-2, axis))
	}
}

func (s signal) resized(length int) signal {
	return s.each(func(x matrix) matrix { return padAxis(x, 0, 1, 0, length-x.Size(1)) })
}

func inverseFourier(c call, s signal, length int, oneSided bool) signal {
	if oneSided {
		// The mirror image of a bin adds as much to the real part as the bin does.
		k := c.counting(oa.I64, length, 1, 2).Scale(2)
		weights := both(above(k, 0), below(k, float64(length))).Cast(s.re.DType()).AddScalar(1)
		s = s.resized(length/2 + 1).resized(length).each(func(x matrix) matrix { return x.Mul(weights) })
	}
	if s = fourier(c, s.resized(length).conjugate(), length).conjugate(); oneSided {
		s.im = nil
	}
	return s.each(func(x matrix) matrix { return x.DivScalar(float64(length)) })
}

func stft(n *run.Node) kernel {
	oneSided := n.Bool("onesided", true)
	return func(c call) {
		c.alike(0, 2)
		x, step := c.needFloat(c.ranked(0, 2, 3)), c.extent(c.Int(1))
		if x.Rank() == 2 { // as PyTorch exports a real signal
			x = x.Unsqueeze(2)
		}
		length := x.Size(1)
		if c.Has(3) {
			length = c.Int(3)
		} else if c.Has(2) {
			length = c.In(2).Size(0)
		}
		c.need(step > 0 && length > 0 && length <= x.Size(1), "frames of %d at steps of %d do not fit the signal %v", length, step, x.Shape())
		p := Placement{Kernel: []int{length}, Strides: []int{step}, Dilations: []int{1}, Out: []int{(x.Size(1)-length)/step + 1}}
		frames := unfold(c, x, 1, p.taps(c, 0))
		s, bins := signalOf(c, frames), length
		if c.Engine().Device().Spec() == "cpu" {
			// In F32 a faint bin can cancel to exactly 0+0i, whose phase the voices that compute atan(im/re) turn into NaN.
			s = s.each(func(x matrix) matrix { return cast(x, oa.F64) })
		}
		if window := c.shaped(2, length); window != nil {
			s = s.each(func(x matrix) matrix { return x.Mul(cast(window, x.DType())) })
		}
		if oneSided {
			bins = length/2 + 1
		}
		c.Return(fourier(c, s, bins).joined(c, frames))
	}
}

func hamming(n *run.Node) kernel {
	if n.Opset < 29 {
		return taper(n, 25.0/46, -21.0/46)
	}
	return taper(n, n.Float("alpha", single(0.54)), -n.Float("beta", single(0.46)))
}

// taper builds a window from the weights of a cosine's harmonics.
func taper(n *run.Node, weights ...float64) kernel {
	periodic, dtype := n.Bool("periodic", true), typeOr(n, "output_datatype", graph.Float)
	return func(c call) {
		size, work := c.extent(c.Int(0)), max(dtype(c), oa.F32)
		period := size
		if !periodic {
			period--
		}
		steps, y := c.counting(oa.I64, size, 0, 1), c.full(work, 0)
		for harmonic, weight := range weights {
			y = y.Add(cosine(steps.Scale(float64(harmonic)), max(period, 1), work).Scale(weight))
		}
		c.Return(cast(y, dtype(c)))
	}
}

func melWeights(n *run.Node) kernel {
	dtype := typeOr(n, "output_datatype", graph.Float)
	return func(c call) {
		bands, length, rate, low, high := c.Int(0), c.extent(c.Int(1)), c.Float(2), c.Float(3), c.Float(4)
		if valid := bands >= 0 && bands <= maxList && rate > 0 && low >= 0 && low <= high && !math.IsInf(high, 0); !valid {
			c.Failf(oa.ErrArgument, "it needs up to %d bands, a positive rate, and edges in order from 0 up", maxList)
		}
		// The corners of the triangles are even on the mel scale, and rounded down to bins.
		first, last := math.Log1p(low/700), math.Log1p(high/700)
		corners := mapped(span(0, bands+2), func(i int) float32 {
			hertz := 700 * math.Expm1(first+(last-first)*float64(i)/float64(bands+2))
			return float32(math.Floor(float64(length+1) * hertz / rate))
		})
		all := cast(c.Must(oa.FromSlice(c.Engine(), []int{bands + 2}, corners)), max(dtype(c), oa.F32))
		left, peak, right := all.Narrow(0, 0, bands), all.Narrow(0, 1, bands+1), all.Narrow(0, 2, bands+2)
		bin := c.counting(all.DType(), length/2+1, 0, 2)
		foot := bin.Lt(peak).Where(left, right)
		c.Return(cast(bin.Eq(peak).Where(like(bin, 1), foot.Eq(peak).Where(like(bin, 0), bin.Sub(foot).Div(peak.Sub(foot)).ClampMin(0))), dtype(c)))
	}
}
