package mpicomm

import (
	"testing"

	"github.com/scoria-ml/scoria/internal/system"
)

func TestRanksDivideTheirMachine(t *testing.T) {
	on := func(machine byte, cpus system.CPUSet) seat { return seat{[32]byte{machine}, cpus} }
	all, low, high := system.CPUSet{0xff}, system.CPUSet{0x0f}, system.CPUSet{0xf0}
	for name, c := range map[string]struct {
		seats       []seat
		cpus, quota int
		want        Place // of the last rank
	}{
		"unbound":         {[]seat{on(0, all), on(0, all)}, 8, 8, Place{1, 4}},
		"bound apart":     {[]seat{on(0, low), on(0, high)}, 4, 4, Place{1, 4}},
		"two to a socket": {[]seat{on(0, low), on(0, high), on(0, low), on(0, high)}, 4, 4, Place{3, 2}},
		"other machines":  {[]seat{on(1, all), on(2, all), on(0, all)}, 8, 8, Place{0, 8}},
		"under a quota":   {[]seat{on(0, low), on(0, high)}, 4, 2, Place{1, 1}},
		"too many":        {[]seat{on(0, low), on(0, low), on(0, low)}, 2, 2, Place{2, 1}},
	} {
		if got := placeAmong(c.seats, len(c.seats)-1, c.cpus, c.quota); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
