// Package mpicomm is the transport between processes: a comm.Comm on MPI's collectives. Without the build tag mpi it
// needs no MPI, and Start fails.
package mpicomm

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
)

// transport is the group of all ranks.
type transport interface {
	comm.Comm
	// failure returns why no call can succeed any more, or nil.
	failure() error
	// finalize ends MPI, together with every other rank.
	finalize() error
}

// World is this process's end of the group of all ranks.
type World struct {
	transport
	Place Place
}

// Launched returns how many ranks a launcher such as mpirun has started, or 0 if none started this process.
func Launched() int {
	size := func(name string) int {
		n, _ := strconv.Atoi(os.Getenv(name))
		return n
	}
	// Schedulers set these for a lone task too, which is then no parallel job.
	scheduled := size("PMI_SIZE")
	if os.Getenv("PMIX_RANK") != "" {
		scheduled = cmp.Or(scheduled, size("SLURM_STEP_NUM_TASKS"))
	}
	if scheduled < 2 {
		scheduled = 0
	}
	return cmp.Or(size("OMPI_COMM_WORLD_SIZE"), scheduled)
}

// Start joins the other ranks. It works once in a process. No call waits for them longer than the timeout.
func Start(timeout time.Duration) (*World, error) {
	all, err := open(timeout)
	if err != nil {
		return nil, err
	}
	if launched := Launched(); launched > 1 && all.Size() == 1 {
		return nil, fmt.Errorf("the launcher started %d ranks, but MPI sees one: use the mpirun of the MPI that this program was built with",
			launched)
	}
	place, err := findPlace(all)
	if err != nil {
		return nil, err
	}
	return &World{all, place}, nil
}

// Broken reports whether the ranks can no longer reach each other.
func (w *World) Broken() bool { return w.failure() != nil }

// Close waits until every rank has called it, and ends MPI. A rank that is at a collective meanwhile gets an error, and
// so does this call. After an abort it only returns the cause, since ending MPI would wait for ranks that may be gone.
func (w *World) Close(name string) (first error) {
	for {
		err := comm.Agree(w, comm.Call{Name: name})
		switch {
		case err == nil:
			return cmp.Or(first, w.finalize())
		case w.Broken():
			return err
		}
		first = cmp.Or(first, err)
	}
}
