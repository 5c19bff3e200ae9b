package mpicomm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/oa"
)

// Place is a rank's share of its machine.
type Place struct {
	index   int // among the machine's ranks
	threads int
}

// seat is where a rank may run.
type seat struct {
	Machine [sha256.Size]byte
	CPUs    system.CPUSet
}

func findPlace(c comm.Comm) (Place, error) {
	host, err := os.Hostname()
	mine := seat{Machine: sha256.Sum256([]byte(host)), CPUs: system.AllowedCPUs()}
	var note bytes.Buffer
	if err := cmp.Or(err, binary.Write(&note, binary.LittleEndian, mine)); err != nil {
		return Place{}, err
	}
	notes, seats := make([]byte, c.Size()*note.Len()), make([]seat, c.Size())
	if err := c.AllGather(notes, note.Bytes()); err != nil {
		return Place{}, err
	}
	if _, err := binary.Decode(notes, binary.LittleEndian, seats); err != nil {
		return Place{}, err
	}
	place := placeAmong(seats, c.Rank(), runtime.NumCPU(), runtime.GOMAXPROCS(0))
	if os.Getenv("GOMAXPROCS") != "" {
		place.threads = runtime.GOMAXPROCS(0)
	}
	return place, nil
}

// placeAmong divides a rank's CPUs among the ranks that may run on them. A lower quota is that of a container, which
// all the machine's ranks share.
func placeAmong(seats []seat, rank, cpus, quota int) (place Place) {
	var neighbours, rivals int
	for other, s := range seats {
		if s.Machine != seats[rank].Machine {
			continue
		}
		if other == rank {
			place.index = neighbours
		}
		neighbours++
		if s.overlaps(seats[rank]) {
			rivals++
		}
	}
	place.threads = cpus / rivals
	if quota < cpus {
		place.threads = min(place.threads, quota/neighbours)
	}
	place.threads = max(place.threads, 1)
	return place
}

func (s seat) overlaps(other seat) bool {
	for i, word := range s.CPUs {
		if word&other.CPUs[i] != 0 {
			return true
		}
	}
	return s.CPUs == other.CPUs
}

// Options returns the rank's threads and device. An empty spec is the default one. Where the spec leaves the choice of a
// GPU open, the machine's ranks take those of the best model in turn.
func (p Place) Options(spec string) []oa.Option {
	const mostThreads = 1024
	spec = cmp.Or(spec, os.Getenv("SCORIA_DEVICE"), "auto")
	// Opening the engine reports a bad spec.
	if best, _, _ := oa.ChooseDevice(spec); best.IsGPU() && !strings.Contains(spec, ":") {
		devices, _ := oa.Devices()
		alike := slices.DeleteFunc(devices, func(d oa.Device) bool { return d.Name() != best.Name() || d.Problem() != "" })
		if len(alike) > 0 {
			spec = alike[p.index%len(alike)].Spec()
		}
	}
	return []oa.Option{oa.WithThreads(min(p.threads, mostThreads)), oa.WithDevice(spec)}
}
