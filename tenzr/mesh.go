package tenzr

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// Mesh is a grid of replicas whose axes have names. Replicas are numbered in row-major order.
// A nil Mesh is one replica with no axes.
type Mesh struct {
	engines []*oa.Engine
	shape   []int
	names   []string
}

// NewMesh arranges engines, one for each replica, in a grid of that shape. Each axis needs a name of its own.
func NewMesh(engines []*oa.Engine, shape []int, axisNames []string) (*Mesh, error) {
	const name = "tenzr.NewMesh"
	if len(axisNames) != len(shape) {
		return nil, tensor.Errorf(abi.ErrArgument, name, "shape %v needs a name for each axis, got %q", shape, axisNames)
	}
	unplaced := len(engines)
	for i, extent := range shape {
		if axisNames[i] == "" || slices.Index(axisNames, axisNames[i]) < i {
			return nil, tensor.Errorf(abi.ErrArgument, name, "axis names must be distinct and not empty, got %q", axisNames)
		}
		if extent > 0 && unplaced%extent == 0 {
			unplaced /= extent
		} else {
			unplaced = 0
		}
	}
	if unplaced != 1 {
		return nil, tensor.Errorf(abi.ErrShape, name, "%d engines do not fill a grid of shape %v", len(engines), shape)
	}
	for _, e := range engines {
		if err := (*tensor.Engine)(e).Check(name); err != nil {
			return nil, err
		}
	}
	return &Mesh{slices.Clone(engines), slices.Clone(shape), slices.Clone(axisNames)}, nil
}

// Shape returns the number of replicas along each axis.
func (m *Mesh) Shape() []int {
	if m == nil {
		return nil
	}
	return slices.Clone(m.shape)
}

// AxisNames returns the name of each axis.
func (m *Mesh) AxisNames() []string {
	if m == nil {
		return nil
	}
	return slices.Clone(m.names)
}

// Engines returns the engines of the replicas that are in this process, in their order.
func (m *Mesh) Engines() []*oa.Engine {
	if m == nil {
		return nil
	}
	return slices.Clone(m.engines)
}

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
	const name = "tenzr.NamedSharding"
	if len(s.Spec) > len(shape) {
		return nil, tensor.Errorf(abi.ErrShape, name, "spec %q has more axes than shape %v", s.Spec, shape)
	}
	names, extents := s.Mesh.AxisNames(), s.Mesh.Shape()
	used := make([]bool, len(names))
	shard := slices.Clone(shape)
	for axis, over := range s.Spec {
		for _, meshAxis := range over {
			i := slices.Index(names, meshAxis)
			switch {
			case i < 0:
				return nil, tensor.Errorf(abi.ErrArgument, name, "the mesh has axes %q, not %q", names, meshAxis)
			case used[i]:
				return nil, tensor.Errorf(abi.ErrArgument, name, "spec %q names %q twice", s.Spec, meshAxis)
			case shard[axis]%extents[i] != 0:
				return nil, tensor.Errorf(abi.ErrShape, name, "axis %d of %v does not divide evenly over %q, of mesh %v %q",
					axis, shape, over, extents, names)
			}
			used[i] = true
			shard[axis] /= extents[i]
		}
	}
	return shard, nil
}
