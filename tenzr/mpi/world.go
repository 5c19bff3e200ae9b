package mpi

import (
	"fmt"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/internal/spmd"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

// World is this process's place among the ranks.
type World mpicomm.Shared

func (w *World) ranks() *mpicomm.World { return (*mpicomm.Shared)(w).World() }

type settings struct{ timeout time.Duration }

// Option is a setting for [Init].
type Option func(*settings)

// WithTimeout sets how long this rank waits for the others, in a collective or in Close. The default is five minutes.
func WithTimeout(limit time.Duration) Option { return func(s *settings) { s.timeout = limit } }

// Init starts MPI, which a process can do only once. A process that no launcher started is a world of one rank.
func Init(opts ...Option) (*World, error) {
	const name = "mpi.Init"
	s := settings{timeout: comm.DefaultTimeout}
	for _, option := range opts {
		if option == nil {
			return nil, tensor.Errorf(oa.ErrArgument, name, "an option is nil")
		}
		option(&s)
	}
	if s.timeout <= 0 {
		return nil, tensor.Errorf(oa.ErrArgument, name, "the time limit must be positive, got %v", s.timeout)
	}
	ranks, err := mpicomm.Start(s.timeout)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return (*World)(mpicomm.Share(ranks)), nil
}

func (w *World) started() bool { return w.ranks() != nil }

func (w *World) check(name string) error { return (*mpicomm.Shared)(w).Check(name) }

// Rank returns this process's number, from 0. It is its replica's number in every mesh.
func (w *World) Rank() int {
	if !w.started() {
		return 0
	}
	return w.ranks().Rank()
}

// Size returns the number of ranks.
func (w *World) Size() int {
	if !w.started() {
		return 0
	}
	return w.ranks().Size()
}

// NewEngine is [oa.NewEngine] with defaults for ranks that share a machine: they divide its CPUs among them, and take its
// GPUs in turn.
func (w *World) NewEngine(opts ...oa.Option) (*oa.Engine, error) {
	if err := w.check("mpi.World.NewEngine"); err != nil {
		return nil, err
	}
	return oa.NewEngine(append(w.ranks().Place.Options(""), opts...)...)
}

// NewMesh arranges the ranks, in row-major order, in a grid of that shape. This rank's replica runs on the engine.
// A ShardMap on the mesh takes and returns whole arrays on every rank, and reads only this rank's part of an argument.
func (w *World) NewMesh(e *oa.Engine, shape []int, axisNames []string) (*tenzr.Mesh, error) {
	const name = "mpi.World.NewMesh"
	if err := w.check(name); err != nil {
		return nil, err
	}
	mesh, err := spmd.NewRemoteMesh(name, w.ranks(), (*tensor.Engine)(e), shape, axisNames)
	return (*tenzr.Mesh)(mesh), err
}

// Close waits for every rank to call it, and ends MPI. Ranks that are in a ShardMap instead get an error, and so does this
// call. mpirun ends the whole job if a rank exits without Close. Closing again does nothing.
func (w *World) Close() error {
	if !(*mpicomm.Shared)(w).MarkClosed() {
		return nil
	}
	return w.ranks().Close("mpi.World.Close")
}
