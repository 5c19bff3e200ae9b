package quant

import "math"

// A line turns a level into a number.
type line struct{ scale, offset float32 }

// A sample is a group of numbers, with how much the squared error of each counts.
type sample struct {
	x, weights []float32
	levels     *levels
}

// stretches say how far past the outermost level, in gaps, a search puts the outermost number. Each gives the numbers
// their codes, and least squares then gives those codes their line.
var stretches = [...]float32{0, -0.2, 0.2, -0.4, 0.4, -0.6, 0.6, -0.85, 0.85}

// peak returns the number of the greatest magnitude.
func peak(xs []float32) float32 {
	var largest, signed uint32
	for _, x := range xs {
		if bits := math.Float32bits(x); bits<<1 > largest {
			largest, signed = bits<<1, bits
		}
	}
	return math.Float32frombits(signed)
}

// farthest returns the level of the greatest magnitude.
func (l *levels) farthest() float32 {
	if l.low < 0 {
		return l.low
	}
	return l.high
}

// weigh makes large numbers count for more: a model suffers more when they are clipped than their plain squared error
// says. It reports false for a group that is zero at any step.
func (s sample) weigh() bool {
	var squares float32
	for _, x := range s.x {
		squares += x * x
	}
	if squares < 0x1p-60 {
		clear(s.weights)
		return false
	}
	by := float32(math.Sqrt(float64(float32(len(s.x)) / squares)))
	for i, x := range s.x {
		s.weights[i] = 1 + abs(x)*by
	}
	return true
}

func (s sample) loss(l line) (sum float32) {
	by, weights := inverse(l.scale), s.weights[:len(s.x)]
	for i, x := range s.x {
		x -= l.offset
		miss := x - l.scale*s.levels.nearest[cellOf(x*by)]
		sum += weights[i] * miss * miss
	}
	return sum
}

// moments returns the weighted sums of level, level², and level times x-origin, where each level is the nearest to
// (x-origin)*by, which the caller keeps within the cells.
func (s sample) moments(origin, by float32) (l, ll, lx float32) {
	weights, nearest := s.weights[:len(s.x)], &s.levels.nearest
	by *= 2
	for i, x := range s.x {
		x -= origin
		level := nearest[int32(x*by+middleCell)&(cellCount-1)]
		weighted := weights[i] * level
		l, ll, lx = l+weighted, ll+weighted*level, lx+weighted*x
	}
	return l, ll, lx
}

// throughZero finds a scale for levels on both sides of zero.
func (s sample) throughZero() (best line) {
	top, most := peak(s.x), float32(0)
	try := func(level float32) {
		_, ll, lx := s.moments(0, level/top)
		if scale := lx * inverse(ll); scale*lx > most {
			best.scale, most = scale, scale*lx
		}
	}
	for _, stretch := range stretches {
		try(s.levels.low - stretch*s.levels.gap)
	}
	// Uneven levels differ on the two sides, so the other side may suit better.
	if s.levels.gap != 1 {
		for _, stretch := range stretches {
			try(s.levels.high + stretch*s.levels.gap)
		}
	}
	return best
}

// withOffset finds a scale and an offset for levels that count from zero. A format that subtracts its offsets needs
// one that is not positive.
func (s sample) withOffset(subtracted bool) line {
	low, high := s.x[0], s.x[0]
	for _, x := range s.x {
		low, high = min(low, x), max(high, x)
	}
	if subtracted {
		low = min(low, 0)
	}
	if high-low < 0x1p-60 {
		return line{0, low}
	}
	// Numbers are measured from the lowest, which keeps the sums from cancelling.
	var w, wx float32
	for i, x := range s.x {
		w, wx = w+s.weights[i], wx+s.weights[i]*(x-low)
	}
	best, most := line{(high - low) / s.levels.high, low}, float32(0)
	try := func(origin, by float32) {
		l, ll, lx := s.moments(origin, by)
		lx += l * (origin - low)
		shift := (ll*wx - l*lx) * inverse(w*ll-l*l)
		if subtracted && low+shift > 0 {
			shift = -low
		}
		scale := (lx - shift*l) * inverse(ll)
		// This is the weighted sum of squares that the line explains.
		if gain := scale*lx + shift*(2*wx-shift*w-scale*l); gain > most && scale > 0 {
			best, most = line{scale, low + shift}, gain
		}
	}
	for _, stretch := range stretches {
		try(low, (s.levels.high+stretch)/(high-low))
	}
	// The best line so far gives better codes than the one that led to it.
	for range 2 {
		try(best.offset, inverse(best.scale))
	}
	return best
}
