package spmd

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Replica is one member of a mesh, for the length of one stretch of work.
type Replica struct {
	Mesh   *Mesh
	Number int

	engine  *tensor.Engine
	world   comm.Comm // nil while it is being traced
	wholes  [][]byte  // the caller's tensors, which it reads its parts from or writes them to
	failure error     // of an exchange, which all replicas know of: there may be no other
}

// Current returns the replica that this goroutine is, or nil.
func Current() *Replica {
	r, _ := tensor.CurrentReplica().(*Replica)
	return r
}

// ErrorOfGoroutine refuses a call that would take a goroutine of a replica's for a lone replica.
func ErrorOfGoroutine(name string) error {
	return tensor.Errorf(abi.ErrArgument, name, "it must be called on the goroutine of the ShardMap's function")
}

// Engine returns the engine that holds the replica's tensors.
func (r *Replica) Engine() *tensor.Engine { return r.engine }

// Place implements tensor.Replica.
func (r *Replica) Place() (grid string, number int) { return r.Mesh.grid, r.Number }

// exchange is the work of a host step in which replicas meet. Its group is nil if the step lists no groups.
type exchange func(r *Replica, group comm.Comm, inputs, results [][]byte) error

// meeting returns a host function that does the work once every replica has made the same call.
// Each call involves the whole mesh, whatever its groups, so replicas cannot wait for one another in a circle.
func meeting(call comm.Call, groups [][]int, work exchange) tensor.HostFunc {
	return func(_ context.Context, inputs, results [][]byte) error {
		r := Current()
		if r.failure == nil {
			r.failure = r.meet(call, groups, func(group comm.Comm) error { return work(r, group, inputs, results) })
		}
		return r.failure
	}
}

func (r *Replica) meet(call comm.Call, groups [][]int, work func(comm.Comm) error) (err error) {
	if err := comm.Agree(r.world, call); err != nil {
		return err
	}
	var group comm.Comm
	if groups != nil {
		group, err = r.world.Split(groups)
	}
	if err == nil {
		err = work(group)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call.Name, err)
	}
	return nil
}

// shared is an error that the other processes have been told of.
type shared struct{ error }

func (s shared) Unwrap() error { return s.error }

// tell ends the other processes' wait for this one, which has failed before it could meet them.
func (m *Mesh) tell(err error) error {
	if _, told := errors.AsType[shared](err); err == nil || told || m.remote == nil {
		return err
	}
	remoteTurn.Lock()
	defer remoteTurn.Unlock()
	return shared{comm.Settle(m.remote, endOfFunction, err)}
}

// endOfFunction is what a replica that has returned says to one that is in a collective.
const endOfFunction = "the end of the function"

// replicas returns this process's.
func (m *Mesh) replicas() []*Replica {
	replicas := make([]*Replica, len(m.engines))
	for i, e := range m.engines {
		replicas[i] = &Replica{Mesh: m, Number: i, engine: e}
	}
	if m.remote != nil {
		replicas[0].Number = m.remote.Rank()
	}
	return replicas
}

// run does the work on each of this process's replicas, joined to the others.
func (m *Mesh) run(wholes [][]byte, work func(local int, r *Replica) error) error {
	var worlds []comm.Comm
	if m.remote != nil {
		remoteTurn.Lock()
		defer remoteTurn.Unlock()
		worlds = []comm.Comm{m.remote}
	} else {
		worlds = comm.NewLocal(len(m.engines), m.timeout)
	}
	replicas := m.replicas()
	for i, r := range replicas {
		r.world, r.wholes = worlds[i], wholes
	}
	if err := concurrently(replicas, work); err != nil {
		return shared{err}
	}
	return nil
}

// concurrently gives each replica a goroutine, and returns the failure that caused the others.
func concurrently(replicas []*Replica, work func(local int, r *Replica) error) error {
	errs := make([]error, len(replicas))
	var group sync.WaitGroup
	for i, r := range replicas {
		group.Go(func() {
			err := tensor.Errorf(abi.ErrArgument, "the function", "its goroutine exited before it returned")
			defer func() {
				if cause := recover(); cause != nil {
					err = errorOfPanic(cause)
				}
				errs[i] = r.settle(err)
			}()
			err = work(i, r)
		})
	}
	group.Wait()
	var echo error
	for _, err := range errs {
		if err != nil && !errors.Is(err, comm.ErrAborted) {
			return err
		} else if echo == nil {
			echo = err
		}
	}
	return echo
}

func errorOfPanic(cause any) error {
	err, isError := cause.(error)
	if !isError {
		err = fmt.Errorf("%v", cause)
	}
	return fmt.Errorf("panic: %w\n\n%s", err, debug.Stack())
}

// settle tells the other replicas how this one has ended, unless they know.
func (r *Replica) settle(err error) error {
	if r.failure != nil {
		return fmt.Errorf("%s: %w", shardMap, r.failure)
	}
	if r.world != nil {
		if others := comm.Settle(r.world, endOfFunction, err); err == nil && others != nil {
			return fmt.Errorf("%s: %w", shardMap, others)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: replica %d: %w", shardMap, r.Number, err)
	}
	return nil
}
