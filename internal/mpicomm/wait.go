//go:build mpi

package mpicomm

// #include <mpi.h>
// #include <stdlib.h>
import "C"

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"golang.org/x/sys/unix"
)

const (
	alarmBytes = 512 // MPI sends so little without waiting for the receiver
	alarmGrace = time.Second
)

// poll calls ready until it reports true, or the limit has passed. MPI's own waits would spin for all that time.
func poll(limit time.Duration, ready func() bool) bool {
	const spin, longestNap = 200 * time.Microsecond, 5 * time.Millisecond
	for start := time.Now(); !ready(); {
		waited := time.Since(start)
		if waited > limit {
			return ready()
		}
		if waited > spin {
			// time.Sleep takes a millisecond or more in an idle process. A signal only cuts the nap short.
			nap := unix.NsecToTimespec(int64(min(waited/64, longestNap)))
			_ = unix.Nanosleep(&nap, nil)
		}
	}
	return true
}

// meet is the AllGather at which ranks wait for each other, and which can therefore be given up. MPI cannot cancel a
// collective, so it works on memory that is left to it in that case.
func (g *group) meet(dst, src []byte) error {
	memory := C.malloc(C.size_t(len(src) + len(dst)))
	notes := unsafe.Slice((*byte)(memory), len(src)+len(dst))
	notes = notes[copy(notes, src):]
	size := C.int(len(src))
	var request C.MPI_Request
	err := statusError(C.MPI_Iallgather(memory, size, C.MPI_BYTE, address(notes), size, C.MPI_BYTE, g.handle, &request))
	if err != nil {
		return err
	}
	var done C.int
	var status C.MPI_Status
	// Each test moves only a few messages along.
	const testsBetweenNaps = 16
	inTime := poll(g.timeout, func() bool {
		for range testsBetweenNaps {
			if err = statusError(C.MPI_Test(&request, &done, &status)); err != nil || done != 0 {
				return true
			}
		}
		g.hearAlarm()
		err = g.failure()
		return err != nil
	})
	if !inTime {
		return fmt.Errorf("%w: replica %d waited %v", comm.ErrTimeout, g.world.rank, g.timeout)
	}
	if err == nil {
		copy(dst, notes)
		C.free(memory)
	}
	return err
}

func (l *library) Abort(cause error) {
	// A wait on another goroutine sees the failure, and gives up its turn.
	l.failHere(cause)
	l.turn.Lock()
	defer l.turn.Unlock()
	l.raiseAlarm()
}

func (l *library) failHere(cause error) {
	text := fmt.Sprint(cause)
	l.fail(comm.Aborted(l.world.rank, text), text[:min(len(text), alarmBytes-1)])
}

// raiseAlarm tells every other rank, once, why this one has stopped. One that does not hear it runs into its time limit.
func (l *library) raiseAlarm() {
	first := l.cause.Load()
	if first == nil || first.unsent == "" {
		return
	}
	text := first.unsent
	first.unsent = ""
	message := unsafe.Pointer(C.CString(text)) // never freed, since a send may never end
	requests, statuses := make([]C.MPI_Request, l.world.Size()), make([]C.MPI_Status, l.world.Size())
	for rank := range requests {
		if requests[rank] = C.MPI_REQUEST_NULL; rank != l.world.rank {
			C.MPI_Isend(message, C.int(len(text)), C.MPI_BYTE, C.int(rank), 0, l.alarms, &requests[rank])
		}
	}
	poll(alarmGrace, func() bool {
		var done C.int
		return C.MPI_Testall(C.int(len(requests)), &requests[0], &done, &statuses[0]) != C.MPI_SUCCESS || done != 0
	})
}

func (l *library) hearAlarm() {
	var raised C.int
	var sender C.MPI_Status
	if C.MPI_Iprobe(C.MPI_ANY_SOURCE, 0, l.alarms, &raised, &sender) != C.MPI_SUCCESS || raised == 0 {
		return
	}
	text := make([]byte, alarmBytes)
	C.MPI_Recv(address(text), alarmBytes, C.MPI_BYTE, sender.MPI_SOURCE, 0, l.alarms, &sender)
	l.fail(comm.Aborted(int(sender.MPI_SOURCE), abi.Text(text)), "")
}
