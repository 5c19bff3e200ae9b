// Package spmd runs one function on every replica of a mesh, and has the collectives by which they exchange tensors.
// Packages tenzr and plax are its front end. A mesh is either engines of this process, or one engine in each of several
// processes.
package spmd

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Mesh is a grid of replicas, numbered in row-major order. A *tenzr.Mesh is a conversion of a *Mesh. Its methods take
// nil for one replica with no axes.
type Mesh struct {
	shape   []int
	names   []string
	engines []*tensor.Engine // of this process's replicas
	grid    string           // the shape and the names
	timeout time.Duration
	remote  comm.Comm // nil if all replicas are in this process
}

// remoteTurn is held while a mesh uses the link to other processes, which all such meshes share.
var remoteTurn sync.Mutex

// NewMesh returns a mesh of this process's engines, one for each replica.
func NewMesh(name string, engines []*tensor.Engine, shape []int, axisNames []string) (*Mesh, error) {
	return newMesh(name, engines, len(engines), shape, axisNames)
}

// NewRemoteMesh returns a mesh with a replica for each rank of the world, of which this process runs one, on e.
// Nothing else may use the world during a ShardMap.
func NewRemoteMesh(name string, world comm.Comm, e *tensor.Engine, shape []int, axisNames []string) (*Mesh, error) {
	m, err := newMesh(name, []*tensor.Engine{e}, world.Size(), shape, axisNames)
	if err == nil {
		m.remote = world
	}
	return m, err
}

func newMesh(name string, engines []*tensor.Engine, replicas int, shape []int, names []string) (*Mesh, error) {
	if len(names) != len(shape) {
		return nil, tensor.Errorf(abi.ErrArgument, name, "shape %v needs a name for each axis, got %q", shape, names)
	}
	unplaced := replicas
	for i, extent := range shape {
		if names[i] == "" || slices.Index(names, names[i]) < i {
			return nil, tensor.Errorf(abi.ErrArgument, name, "axis names must be distinct and not empty, got %q", names)
		}
		if extent > 0 && unplaced%extent == 0 {
			unplaced /= extent
		} else {
			unplaced = 0
		}
	}
	if unplaced != 1 {
		return nil, tensor.Errorf(abi.ErrShape, name, "%d replicas do not fill a grid of shape %v", replicas, shape)
	}
	for i, e := range engines {
		if err := e.Check(name); err != nil {
			return nil, err
		}
		// They would race for its random seeds.
		if first := slices.Index(engines, e); first < i {
			return nil, tensor.Errorf(abi.ErrArgument, name, "replicas %d and %d have the same engine: open one for each", first, i)
		}
	}
	return &Mesh{
		shape: slices.Clone(shape), names: slices.Clone(names), engines: slices.Clone(engines),
		grid: fmt.Sprintf("%v %q", shape, names), timeout: comm.DefaultTimeout,
	}, nil
}

func (m *Mesh) orLone() *Mesh {
	if m == nil {
		return &Mesh{}
	}
	return m
}

// Shape returns the number of replicas along each axis.
func (m *Mesh) Shape() []int { return slices.Clone(m.orLone().shape) }

// AxisNames returns the name of each axis.
func (m *Mesh) AxisNames() []string { return slices.Clone(m.orLone().names) }

// Engines returns the engines of this process's replicas.
func (m *Mesh) Engines() []*tensor.Engine { return slices.Clone(m.orLone().engines) }

// Size returns the number of replicas.
func (m *Mesh) Size() int { return product(m.orLone().shape) }

// WithTimeout returns a mesh whose replicas wait that long for one another, if they are all in this process.
func (m *Mesh) WithTimeout(limit time.Duration) *Mesh {
	changed := *m.orLone()
	changed.timeout = limit
	return &changed
}

func product(extents []int) int {
	count := 1
	for _, extent := range extents {
		count *= extent
	}
	return count
}

// Axes returns the places of the named axes.
func (m *Mesh) Axes(name string, axisNames []string) ([]int, error) {
	names, axes := m.orLone().names, make([]int, len(axisNames))
	for i, axisName := range axisNames {
		if axes[i] = slices.Index(names, axisName); axes[i] < 0 {
			return nil, tensor.Errorf(abi.ErrArgument, name, "the mesh has axes %q, not %q", names, axisName)
		}
		if slices.Index(axes, axes[i]) < i {
			return nil, tensor.Errorf(abi.ErrArgument, name, "mesh axis %q is named twice", axisName)
		}
	}
	return axes, nil
}

// Along returns the place of the named axis, or all places if the name is empty.
func (m *Mesh) Along(name, axisName string) ([]int, error) {
	if axisName == "" {
		return m.otherAxes(nil), nil
	}
	return m.Axes(name, []string{axisName})
}

// Locate returns a replica's place along some axes, of which the first is the slowest, and the number of places.
func (m *Mesh) Locate(replica int, axes []int) (index, size int) {
	size = 1
	for _, axis := range axes {
		extent := m.shape[axis]
		index, size = index*extent+replica/product(m.shape[axis+1:])%extent, size*extent
	}
	return index, size
}

// otherAxes returns the axes that are not listed.
func (m *Mesh) otherAxes(axes []int) (others []int) {
	for axis := range m.orLone().shape {
		if !slices.Contains(axes, axis) {
			others = append(others, axis)
		}
	}
	return others
}

// Groups returns the sets of replicas that differ only along the axes, each in the order that Locate gives.
func (m *Mesh) Groups(axes []int) [][]int {
	_, size := m.Locate(0, axes)
	others := m.otherAxes(axes)
	members := make([]int, m.Size())
	for replica := range members {
		group, _ := m.Locate(replica, others)
		index, _ := m.Locate(replica, axes)
		members[group*size+index] = replica
	}
	return slices.Collect(slices.Chunk(members, size))
}
