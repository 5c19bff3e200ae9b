//go:build mpi

package mpicomm

/*
// Debian's places. Elsewhere, CC=mpicc supplies the right ones, which come first.
#cgo amd64 CFLAGS: -isystem /usr/include/x86_64-linux-gnu/mpi
#cgo arm64 CFLAGS: -isystem /usr/include/aarch64-linux-gnu/mpi
#cgo LDFLAGS: -lmpi
#include <mpi.h>
#include <signal.h>

// MPI and the network drivers that it loads install signal handlers without SA_ONSTACK, which Go's runtime does not
// survive, and which would take Ctrl-C and nil dereferences from it. So each handler that Go had is put back.
static int initialize(int* threading) {
  struct sigaction before[NSIG] = {0};
  for (int number = 1; number < NSIG; ++number) sigaction(number, NULL, &before[number]);
  const int status = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, threading);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction now;
    if (before[number].sa_handler != SIG_DFL && sigaction(number, NULL, &now) == 0 && now.sa_handler != SIG_IGN &&
        (now.sa_flags & SA_ONSTACK) == 0) {
      sigaction(number, &before[number], NULL);
    }
  }
  return status;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
)

// library is the process's one use of MPI.
type library struct {
	// Any thread may call MPI, but only one at a time.
	turn    sync.Mutex
	timeout time.Duration
	world   *group
	alarms  C.MPI_Comm        // carries nothing but the cause of an abort
	groups  map[string]*group // by their members
	cause   atomic.Pointer[cause]
	// MPI must end on the thread that began it. That thread waits for a value here, and answers with the status.
	ending chan C.int
}

// cause is why no call can succeed any more.
type cause struct {
	err    error
	unsent string // what the other ranks have yet to hear, guarded by the turn
}

var started atomic.Bool

func open(timeout time.Duration) (transport, error) {
	var already C.int
	if started.Swap(true) || C.MPI_Initialized(&already) != C.MPI_SUCCESS || already != 0 {
		return nil, fmt.Errorf("%w: MPI can start only once in a process", abi.ErrArgument)
	}
	l := &library{timeout: timeout, groups: map[string]*group{}, ending: make(chan C.int)}
	begun := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := l.begin()
		if begun <- err; err == nil {
			<-l.ending
			l.ending <- C.MPI_Finalize()
		}
	}()
	if err := <-begun; err != nil {
		return nil, err
	}
	return l.world, nil
}

func (l *library) begin() error {
	// Loading MPI's components takes seconds on a busy machine, whatever the limit on a collective.
	defer watch("starting MPI", max(l.timeout, time.Minute)).Stop()
	var threading, rank, size C.int
	if err := statusError(C.initialize(&threading)); err != nil {
		return err
	}
	if threading < C.MPI_THREAD_SERIALIZED {
		return fmt.Errorf("%w: this MPI cannot be called from several threads", abi.ErrUnsupported)
	}
	var all, alarms C.MPI_Comm
	err := errors.Join(
		statusError(C.MPI_Comm_set_errhandler(C.MPI_COMM_WORLD, C.MPI_ERRORS_RETURN)),
		statusError(C.MPI_Comm_dup(C.MPI_COMM_WORLD, &all)), statusError(C.MPI_Comm_dup(C.MPI_COMM_WORLD, &alarms)),
		statusError(C.MPI_Comm_rank(C.MPI_COMM_WORLD, &rank)), statusError(C.MPI_Comm_size(C.MPI_COMM_WORLD, &size)))
	members := make([]C.int, size)
	for i := range members {
		members[i] = C.int(i)
	}
	l.alarms, l.world = alarms, l.groupOf(members, int(rank))
	l.world.handle, l.world.made = all, true
	return err
}

func statusError(status C.int) error {
	if status == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(status, &text[0], &length)
	return errors.New(C.GoStringN(&text[0], length))
}

// watch ends the process unless the timer is stopped in time. Nothing else can end a blocking call of MPI, and the
// launcher then ends the other ranks.
func watch(doing string, limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, func() {
		fmt.Fprintf(os.Stderr, "scoria: %v: %s did not finish within %v, so this process ends\n", comm.ErrTimeout, doing, limit)
		os.Exit(1)
	})
}

func (l *library) failure() error {
	if first := l.cause.Load(); first != nil {
		return first.err
	}
	return nil
}

// fail records the first cause, and reports whether this is it.
func (l *library) fail(err error, alarm string) bool {
	return l.cause.CompareAndSwap(nil, &cause{err, alarm})
}

func (l *library) finalize() error {
	l.turn.Lock()
	defer l.turn.Unlock()
	if !l.fail(fmt.Errorf("%w: MPI has ended", abi.ErrClosed), "") {
		return l.failure()
	}
	defer watch("ending MPI", max(l.timeout, time.Minute)).Stop()
	l.ending <- 0
	return statusError(<-l.ending)
}
