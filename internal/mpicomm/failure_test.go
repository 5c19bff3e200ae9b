//go:build mpi

package mpicomm

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/mpitest"
)

func expectError(t *testing.T, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want %v with %q", err, kind, part)
	}
}

var sum = comm.Call{Name: "sum", DType: abi.F32, Shape: []int{2, 3}}

func TestRanksStayInStepAfterErrors(t *testing.T) {
	mpitest.OnRanks(t, 3, func() {
		w := enginetest.Must(Start(comm.DefaultTimeout))
		odd := w.Rank() == 1
		long := strings.Repeat("so long ", 20)
		for _, c := range []struct {
			change func(*comm.Call)
			kind   error
			part   string
		}{
			{func(c *comm.Call) { c.Name = "max" }, abi.ErrArgument, "on the collective: replicas [0 2] have sum; replica 1 has max"},
			{func(c *comm.Call) { c.DType = abi.I32 }, abi.ErrDType, "on the dtype: replicas [0 2] have F32; replica 1 has I32"},
			{func(c *comm.Call) { c.Shape = []int{3, 2} }, abi.ErrShape, "on the shape: replicas [0 2] have [2 3]; replica 1 has [3 2]"},
			{func(c *comm.Call) { c.Settings += "!" }, abi.ErrArgument, "on the settings"},
		} {
			call := sum
			if call.Settings = long; odd {
				c.change(&call)
			}
			expectError(t, comm.Agree(w, call), c.kind, c.part)
		}

		if odd {
			expectError(t, comm.Settle(w, "work", os.ErrNotExist), os.ErrNotExist, "")
		} else {
			expectError(t, comm.Agree(w, sum), comm.ErrAborted, "replica 1: file does not exist")
		}
		check(t, comm.Agree(w, sum))

		// One rank leaves early, and answers the others until they do too.
		if odd {
			expectError(t, w.Close("closing"), abi.ErrArgument, "replicas [0 2] have sum")
		} else {
			for range 2 {
				expectError(t, comm.Agree(w, sum), abi.ErrArgument, "replica 1 has closing")
			}
			check(t, w.Close("closing"))
		}
		expectError(t, comm.Agree(w, sum), abi.ErrClosed, "")
		_, err := Start(time.Second)
		expectError(t, err, abi.ErrArgument, "only once")
	})
}

// stayAway joins no collective until another rank has given up.
func stayAway(w *World) {
	poll(comm.DefaultTimeout, func() bool {
		w.transport.(*group).hearAlarm()
		return w.Broken()
	})
}

func TestAbortReachesRanksThatWait(t *testing.T) {
	inWorld(t, 3, func(w *World) {
		// Rank 2 never comes, and rank 1 gives up from another goroutine.
		if w.Rank() == 1 {
			time.AfterFunc(50*time.Millisecond, func() { w.Abort(errors.New("had enough")) })
		}
		if w.Rank() == 2 {
			stayAway(w)
		}
		expectError(t, comm.Agree(w, sum), comm.ErrAborted, "replica 1: had enough")
		expectError(t, w.Close("closing"), comm.ErrAborted, "had enough")
	})
}

func TestAWaitHasALimit(t *testing.T) {
	inWorld(t, 2, func(w *World) {
		if w.Rank() == 0 {
			w.transport.(*group).timeout = 50 * time.Millisecond
			expectError(t, comm.Agree(w, sum), comm.ErrTimeout, "replica 0 waited 50ms")
			return
		}
		stayAway(w)
		expectError(t, comm.Agree(w, sum), comm.ErrAborted, "timed out")
	})
}

func TestAStalledTransferEndsTheJob(t *testing.T) {
	if !mpitest.IsRank() {
		if output, err := mpitest.Rerun(t, 2); err == nil || !strings.Contains(output, "a transfer on replica 0 did not finish within 50ms") {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	w := enginetest.Must(Start(comm.DefaultTimeout))
	if w.Rank() == 1 {
		time.Sleep(time.Hour)
	}
	w.transport.(*group).timeout = 50 * time.Millisecond
	data := make([]byte, 4)
	t.Error("the transfer ended:", w.AllReduce(data, data, abi.F32, abi.Add))
}

func TestGoKeepsItsSignals(t *testing.T) {
	inWorld(t, 1, func(*World) {
		for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			arrived := make(chan os.Signal, 1)
			signal.Notify(arrived, sent)
			check(t, syscall.Kill(os.Getpid(), sent))
			<-arrived
		}
		defer func() {
			if recover() == nil {
				t.Error("a nil dereference did not panic")
			}
		}()
		var missing *World
		t.Log(missing.Place)
	})
}
