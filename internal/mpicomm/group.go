//go:build mpi

package mpicomm

// #include <mpi.h>
import "C"

import (
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
)

// group is a comm.Comm.
type group struct {
	*library
	members []C.int // their ranks in the world
	rank    int
	handle  C.MPI_Comm
	made    bool // the handle is made at its first use, when the members are known to agree on the group
	scratch []byte
}

func (g *group) Rank() int { return g.rank }
func (g *group) Size() int { return len(g.members) }

func (g *group) Split(groups [][]int) (comm.Comm, error) {
	for _, ranks := range groups {
		if place := slices.Index(ranks, g.rank); place >= 0 {
			members := make([]C.int, len(ranks))
			for i, rank := range ranks {
				members[i] = g.members[rank]
			}
			g.turn.Lock()
			defer g.turn.Unlock()
			return g.groupOf(members, place), nil
		}
	}
	return nil, fmt.Errorf("%w: the groups %v leave out replica %d", abi.ErrArgument, groups, g.rank)
}

func (l *library) groupOf(members []C.int, rank int) *group {
	key := fmt.Sprint(members)
	if l.groups[key] == nil {
		l.groups[key] = &group{library: l, members: members, rank: rank}
	}
	return l.groups[key]
}

// use gives work the turn to call MPI on the group's handle. Its failure leaves the ranks out of step, and so aborts.
func (g *group) use(work func() error) error {
	g.turn.Lock()
	defer g.turn.Unlock()
	defer g.raiseAlarm()
	if err := g.failure(); err != nil {
		return err
	}
	var err error
	if !g.made {
		err = g.blocking(g.makeHandle)
	}
	if err == nil {
		err = work()
	}
	if err != nil {
		g.failHere(err)
	}
	return err
}

// blocking makes a call that returns only when its part of a transfer is done. These are MPI's fastest, and the ranks
// have just met, so only one that stops in mid-transfer can hold them up.
func (g *group) blocking(call func() C.int) error {
	defer watch(fmt.Sprint("a transfer on replica ", g.world.rank), g.timeout).Stop()
	return statusError(call())
}

func (g *group) makeHandle() C.int {
	var all, some C.MPI_Group
	var handle C.MPI_Comm
	C.MPI_Comm_group(g.world.handle, &all)
	defer C.MPI_Group_free(&all)
	if status := C.MPI_Group_incl(all, C.int(len(g.members)), &g.members[0], &some); status != C.MPI_SUCCESS {
		return status
	}
	defer C.MPI_Group_free(&some)
	status := C.MPI_Comm_create_group(g.world.handle, some, 0, &handle)
	if status != C.MPI_SUCCESS {
		return status
	}
	g.handle, g.made = handle, true
	return C.MPI_Comm_set_errhandler(handle, C.MPI_ERRORS_RETURN)
}
