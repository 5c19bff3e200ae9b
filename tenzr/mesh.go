package tenzr

import (
	"time"

	"github.com/scoria-ml/scoria/internal/spmd"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Mesh is a grid of replicas whose axes have names. Replicas are numbered in row-major order. [NewMesh] makes one of
// this process's engines, and package [github.com/scoria-ml/scoria/tenzr/mpi] one of several processes.
// A nil Mesh is one replica with no axes and no engine.
type Mesh spmd.Mesh

func (m *Mesh) core() *spmd.Mesh { return (*spmd.Mesh)(m) }

// NewMesh arranges engines in a grid of that shape. Each replica needs an engine of its own, which may share a device
// with others, and each axis a name of its own.
func NewMesh(engines []*oa.Engine, shape []int, axisNames []string) (*Mesh, error) {
	cores := make([]*tensor.Engine, len(engines))
	for i, e := range engines {
		cores[i] = (*tensor.Engine)(e)
	}
	m, err := spmd.NewMesh("tenzr.NewMesh", cores, shape, axisNames)
	return (*Mesh)(m), err
}

// Shape returns the number of replicas along each axis.
func (m *Mesh) Shape() []int { return m.core().Shape() }

// AxisNames returns the name of each axis.
func (m *Mesh) AxisNames() []string { return m.core().AxisNames() }

// Engines returns the engines of the replicas that are in this process, in their order.
func (m *Mesh) Engines() (engines []*oa.Engine) {
	for _, e := range m.core().Engines() {
		engines = append(engines, (*oa.Engine)(e))
	}
	return engines
}

// Groups returns the replica groups with which a collective works along the named axes. The replicas of a group differ
// only along those, of which the first changes slowest.
func (m *Mesh) Groups(axisNames ...string) ([][]int, error) {
	axes, err := m.core().Axes("tenzr.Mesh.Groups", axisNames)
	if err != nil {
		return nil, err
	}
	return m.core().Groups(axes), nil
}

// WithTimeout returns a mesh like m in which a replica gives up after waiting that long for the others, instead of five
// minutes. A limit of zero or less is none. A mesh of several processes keeps the limit that package mpi gave it.
func (m *Mesh) WithTimeout(limit time.Duration) *Mesh { return (*Mesh)(m.core().WithTimeout(limit)) }

// PartitionSpec lists, for each leading axis of an array, the mesh axes over which it is divided, the slowest first.
// An axis with none, or past the end of the spec, is whole on every replica.
//
// JAX's P("data", None, ("x", "y")) is PartitionSpec{{"data"}, nil, {"x", "y"}}.
type PartitionSpec [][]string

// NamedSharding says how an array is divided over a mesh. The zero value leaves it whole.
type NamedSharding struct {
	Mesh *Mesh
	Spec PartitionSpec
}

// ShardShape returns the shape of each replica's part of an array. It fails if the spec is longer than the shape, names
// an axis twice or one that the mesh lacks, or does not divide the shape evenly.
func (s NamedSharding) ShardShape(shape []int) ([]int, error) {
	return s.Mesh.core().ShardShape("tenzr.NamedSharding", s.Spec, shape)
}
