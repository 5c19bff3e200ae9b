package mpicomm

import (
	"sync/atomic"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Shared is a World in a user's hands: the type behind mpi.World. It may be nil or zero.
type Shared struct {
	world  *World
	closed atomic.Bool
}

// Share wraps a world that has started.
func Share(w *World) *Shared { return &Shared{world: w} }

// World returns nil unless s came from Share.
func (s *Shared) World() *World {
	if s == nil {
		return nil
	}
	return s.world
}

// Check returns the error, for a call of that name, of a world that cannot be used.
func (s *Shared) Check(name string) error {
	switch {
	case s.World() == nil:
		return tensor.Errorf(abi.ErrArgument, name, "the world did not come from mpi.Init")
	case s.closed.Load():
		return tensor.Errorf(abi.ErrClosed, name, "the world is closed")
	}
	return nil
}

// MarkClosed reports whether the world was open until now.
func (s *Shared) MarkClosed() bool { return s.World() != nil && !s.closed.Swap(true) }
