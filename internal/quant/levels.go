package quant

import (
	"math"
	"slices"
)

// Levels are integers, so the nearest one changes only at multiples of a half. Cells of that width cover [-256, 256).
const (
	cellCount  = 1024
	middleCell = cellCount / 2
)

// levels are the integers that a format's codes stand for.
type levels struct {
	ofCode      [256]float32
	low, high   float32
	gap         float32 // the mean distance between neighbours
	nearest     [cellCount]float32
	nearestCode [cellCount]uint8
}

func newLevels(values ...float32) *levels {
	l := &levels{low: slices.Min(values), high: slices.Max(values)}
	l.gap = (l.high - l.low) / float32(len(values)-1)
	copy(l.ofCode[:], values)
	cell := 0
	sorted := slices.Compact(slices.Sorted(slices.Values(values)))
	for i, value := range sorted {
		end := cellCount
		if i+1 < len(sorted) {
			end = middleCell + int(value+sorted[i+1])
		}
		for code := uint8(slices.Index(values, value)); cell < end; cell++ {
			l.nearest[cell], l.nearestCode[cell] = value, code
		}
	}
	return l
}

func span(low, high float32) (values []float32) {
	for v := low; v <= high; v++ {
		values = append(values, v)
	}
	return values
}

func evenly(low, high float32) *levels { return newLevels(span(low, high)...) }

// cellOf returns the cell that holds x, or the outermost on its side.
func cellOf(x float32) int {
	switch {
	case x >= middleCell/2-1:
		return cellCount - 1
	case x > -middleCell/2:
		return int(2*x + middleCell)
	}
	return 0
}

// inverse returns 1/x, or 0 for a scale of 0, under which every code gives the same number.
func inverse(x float32) float32 {
	if x == 0 {
		return 0
	}
	return 1 / x
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }
