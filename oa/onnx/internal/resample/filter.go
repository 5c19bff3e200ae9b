package resample

import (
	"math"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

const cropping = "tf_crop_and_resize"

// mostTaps bounds the table that the host makes for one axis.
const mostTaps = 1 << 26

// filter has Resize's settings.
type filter struct {
	mode, mapping, rounding    string
	cubic, outside             float64
	antialias, excludesOutside bool
}

// source returns where a position of the result lies in the input.
func (f filter) source(s stretch, position int) float64 {
	x, last := float64(position), float64(s.from-1)
	centred := (x+0.5)*s.under/s.over - 0.5
	switch {
	case f.mapping == cropping && s.to == 1:
		return (s.start + s.end) * last / 2
	case f.mapping == cropping:
		return s.start*last + x*(s.end-s.start)*last/float64(s.to-1)
	case s.to == 1 && (f.mapping == "align_corners" || f.mapping == "pytorch_half_pixel"):
		return 0
	case f.mapping == "align_corners":
		return x * last / float64(s.to-1)
	case f.mapping == "asymmetric":
		return x * s.under / s.over
	case f.mapping == "tf_half_pixel_for_nn":
		return centred + 0.5
	case f.mapping == "half_pixel_symmetric":
		return centred + (float64(s.from)-float64(s.to)*s.under/s.over)/2
	}
	return centred
}

func (f filter) nearest(s stretch, at float64) float64 {
	// A scale is an F32, so a position that is meant to be whole may miss by that type's rounding.
	if half := math.Round(2*at) / 2; math.Abs(at-half) <= 0x1p-24*math.Abs(at) && s.under == 1 && s.over != math.Trunc(s.over) {
		at = half
	}
	switch {
	case f.rounding == "round_prefer_floor":
		return math.Ceil(at - 0.5)
	case f.rounding == "round_prefer_ceil":
		return math.Floor(at + 0.5)
	case f.rounding == "ceil", f.rounding == "by_scale" && s.over < s.under:
		return math.Ceil(at)
	}
	return math.Floor(at)
}

// weight is that of a pixel at a distance.
func (f filter) weight(d float64) float64 {
	switch a := f.cubic; {
	case f.mode == "linear":
		return max(1-d, 0)
	case d <= 1:
		return ((a+2)*d-(a+3))*d*d + 1
	case d < 2:
		return a * (((d-5)*d+8)*d - 4)
	}
	return 0
}

// taps say how each position of the result mixes the input. The tables are [count, positions].
type taps struct {
	count   int
	places  []int32
	weights []float64 // nil for the nearest pixel
	outside []bool
}

func (f filter) tapsOf(c *run.Call, s stretch) taps {
	spread, radius := 1.0, map[string]float64{"linear": 1, "cubic": 2}[f.mode]
	if f.antialias {
		spread = max(s.under/s.over, 1)
	}
	radius = math.Ceil(radius * spread)
	if max(2*radius, 1)*float64(s.to) > mostTaps {
		c.Failf(oa.ErrArgument, "resizing an axis from %d to %d takes more than %d weights", s.from, s.to, mostTaps)
	}
	t := taps{count: max(2*int(radius), 1), outside: make([]bool, s.to)}
	if t.places = make([]int32, t.count*s.to); radius > 0 {
		t.weights = make([]float64, len(t.places))
	}
	last := float64(s.from - 1)
	for i := range s.to {
		at := f.source(s, i)
		if t.outside[i] = f.mapping == cropping && !(at >= 0 && at <= last); t.outside[i] {
			continue
		}
		if t.weights == nil {
			t.places[i] = int32(min(max(f.nearest(s, at), 0), last))
			continue
		}
		total := 0.0
		for tap := range t.count {
			place := math.Floor(at) - radius + 1 + float64(tap)
			t.places[tap*s.to+i] = int32(min(max(place, 0), last))
			if !f.excludesOutside || place >= 0 && place <= last {
				t.weights[tap*s.to+i] = f.weight(math.Abs(place-at) / spread)
				total += t.weights[tap*s.to+i]
			}
		}
		for tap := 0; tap < t.count && total != 0; tap++ {
			t.weights[tap*s.to+i] /= total
		}
	}
	return t
}

// repeats reports whether each pixel is only repeated equally often.
func (t taps) repeats(s stretch) bool {
	if t.weights != nil || s.to%s.from != 0 {
		return false
	}
	for i, place := range t.places {
		if int(place) != i/(s.to/s.from) {
			return false
		}
	}
	return true
}

func (t taps) apply(c *run.Call, x *oa.Matrix, s stretch) *oa.Matrix {
	c.Check(x.Err())
	if t.repeats(s) {
		return x.RepeatInterleave(s.to/s.from, s.axis)
	}
	shape := x.Shape()
	lines := x.Reshape(1, dev.Count(shape[:s.axis]), s.from, dev.Count(shape[s.axis+1:]))
	shape[s.axis] = s.to
	table := []int{t.count, 1, s.to, 1}
	places := c.Must(oa.FromSlice(c.Engine(), table, t.places))
	if t.weights == nil {
		return dev.Take(lines, places, 2).Reshape(shape...)
	}
	weights := dev.Floats(c.Engine(), x.DType(), table, t.weights)
	// A few taps fuse into one pass.
	if t.count > 4 {
		return dev.Fold(dev.Take(lines, places, 2).Mul(weights), abi.Add, 0).Reshape(shape...)
	}
	var sum *oa.Matrix
	for tap := range t.count {
		sum = accumulate(sum, dev.Take(lines, places.Narrow(0, tap, tap+1), 2).Mul(weights.Narrow(0, tap, tap+1)))
	}
	return sum.Reshape(shape...)
}

// accumulate adds to a sum, which may be nil.
func accumulate(sum, term *oa.Matrix) *oa.Matrix {
	if sum == nil {
		return term
	}
	return sum.Add(term)
}
