package half

import (
	"math"
	"testing"
)

func TestF16RoundsToTheNearestAndTiesToEven(t *testing.T) {
	for low := range uint16(0x7bff) {
		middle := (FromF16(low) + FromF16(low+1)) / 2
		for x, want := range map[float32]uint16{
			FromF16(low): low, math.Nextafter32(middle, 0): low, middle: low + low&1, math.Nextafter32(middle, 1e6): low + 1,
		} {
			if got, negated := ToF16(x), ToF16(-x); got != want || negated != want|0x8000 {
				t.Fatalf("%g gives %#x and negated %#x, want %#x", x, got, negated, want)
			}
		}
	}
}
