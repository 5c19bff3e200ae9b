package images

import "math"

// Filter is a way to resample. The numbers are PIL's, as in a model's preprocessor_config.json.
type Filter int

// The filters.
const (
	Nearest Filter = iota
	Lanczos
	Bilinear
	Bicubic
	Box
	Hamming
)

// kernels have each filter's reach, and its weight at a distance within that.
var kernels = map[Filter]struct {
	reach  float64
	weight func(x float64) float64
}{
	Lanczos:  {3, func(x float64) float64 { return sinc(x) * sinc(x/3) }},
	Bilinear: {1, func(x float64) float64 { return 1 - math.Abs(x) }},
	Bicubic: {2, func(x float64) float64 { // Keys' cubic, with a = -0.5
		if x = math.Abs(x); x < 1 {
			return (1.5*x-2.5)*x*x + 1
		}
		return (((x-5)*x+8)*x - 4) * -0.5
	}},
	Box: {0.5, func(float64) float64 { return 1 }},
	// PIL has these two constants in single precision.
	Hamming: {1, func(x float64) float64 {
		if x == 0 {
			return 1
		}
		return sinc(x) * (float64(float32(0.54)) + float64(float32(0.46))*math.Cos(math.Pi*x))
	}},
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

// fractionBits leaves room in 32 bits for a level, and for weights that overshoot either way.
const fractionBits = 22

// taps are the weights with which consecutive pixels make one.
type taps struct {
	first   int
	weights []int32
}

// tapsFor returns the taps of pixels start to end of an axis that is resized from one length to another.
func (f Filter) tapsFor(from, to, start, end int) []taps {
	all := make([]taps, end-start)
	scale := float64(from) / float64(to)
	if f == Nearest || from == to {
		whole, centre := []int32{1 << fractionBits}, scale/2
		for i := range end { // PIL adds up its steps, whose rounding decides ties
			if i >= start {
				all[i-start] = taps{min(int(centre), from-1), whole}
			}
			centre += scale
		}
		return all
	}
	kernel, stretch := kernels[f], max(scale, 1)
	for i := range all {
		centre := float64((float64(start+i) + 0.5) * scale)
		reach := float64(kernel.reach * stretch)
		first, last := max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), from)
		weight := func(at int) float64 {
			if x := (float64(at) - centre + 0.5) * (1 / stretch); x > -kernel.reach && x <= kernel.reach {
				return kernel.weight(x)
			}
			return 0
		}
		total := 0.0
		for at := first; at < last; at++ {
			total += weight(at)
		}
		all[i] = taps{first, make([]int32, last-first)}
		for at := first; at < last && total != 0; at++ {
			all[i].weights[at-first] = int32(math.Round(weight(at) / total * (1 << fractionBits)))
		}
	}
	return all
}
