package spmd

import (
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Spec lists, for each leading axis of a tensor, the mesh axes over which it is divided, the slowest first.
type Spec = [][]string

// partition is a spec that has been checked against a mesh and a tensor.
type partition struct {
	mesh    *Mesh
	over    [][]int // for each axis of the spec, the mesh's
	divided []int   // all of those
	dtype   abi.DType
	whole   []int
	part    []int
}

func (m *Mesh) resolve(name string, spec Spec, outline tensor.Outline) (p partition, err error) {
	if len(spec) > len(outline.Shape) {
		return p, tensor.Errorf(abi.ErrShape, name, "spec %q has more axes than shape %v", spec, outline.Shape)
	}
	p = partition{mesh: m, dtype: outline.DType, whole: slices.Clone(outline.Shape), part: slices.Clone(outline.Shape)}
	if p.divided, err = m.Axes(name, slices.Concat(spec...)); err != nil {
		return p, err
	}
	rest := p.divided
	for _, names := range spec {
		p.over, rest = append(p.over, rest[:len(names)]), rest[len(names):]
	}
	return p, nil
}

// divide returns the partition of a whole tensor.
func (m *Mesh) divide(name string, spec Spec, whole tensor.Outline) (partition, error) {
	p, err := m.resolve(name, spec, whole)
	for axis, over := range p.over {
		_, parts := m.Locate(0, over)
		if p.part[axis] /= parts; p.whole[axis]%parts != 0 {
			return p, tensor.Errorf(abi.ErrShape, name, "axis %d of %v does not divide evenly over %q, of mesh %s",
				axis, p.whole, spec[axis], m.grid)
		}
	}
	return p, err
}

// assemble returns the partition of which each replica has such a part.
func (m *Mesh) assemble(name string, spec Spec, part tensor.Outline) (partition, error) {
	p, err := m.resolve(name, spec, part)
	for axis, over := range p.over {
		_, parts := m.Locate(0, over)
		p.whole[axis] *= parts
	}
	return p, err
}

// ShardShape returns the shape of each replica's part of a tensor.
func (m *Mesh) ShardShape(name string, spec Spec, shape []int) ([]int, error) {
	if slices.ContainsFunc(shape, func(extent int) bool { return extent < 0 }) {
		return nil, tensor.Errorf(abi.ErrShape, name, "shape %v has a negative extent", shape)
	}
	p, err := m.divide(name, spec, tensor.Outline{Shape: shape})
	if err != nil {
		return nil, err
	}
	return p.part, nil
}

func (p partition) wholeOutline() tensor.Outline {
	return tensor.Outline{DType: p.dtype, Shape: p.whole}
}
func (p partition) partOutline() tensor.Outline { return tensor.Outline{DType: p.dtype, Shape: p.part} }

// repeated returns the mesh axes along which replicas have the same part.
func (p partition) repeated() []int { return p.mesh.otherAxes(p.divided) }

// eachRun calls f with each stretch of a replica's part that is unbroken in the whole, and with its place there.
func (p partition) eachRun(replica int, whole, part []byte, f func(inWhole, inPart []byte)) {
	if len(part) == 0 {
		return
	}
	var visit func(axis int, whole, part []byte)
	visit = func(axis int, whole, part []byte) {
		if len(whole) == len(part) {
			f(whole, part)
			return
		}
		index, _ := p.mesh.Locate(replica, p.over[axis])
		wholeRow, partRow := len(whole)/p.whole[axis], len(part)/p.part[axis]
		whole = whole[index*p.part[axis]*wholeRow:]
		if wholeRow == partRow {
			f(whole[:len(part)], part)
			return
		}
		for row := range p.part[axis] {
			visit(axis+1, whole[row*wholeRow:][:wholeRow], part[row*partRow:][:partRow])
		}
	}
	visit(0, whole, part)
}

func (p partition) take(replica int, whole, part []byte) {
	p.eachRun(replica, whole, part, func(inWhole, inPart []byte) { copy(inPart, inWhole) })
}

func (p partition) put(replica int, whole, part []byte) {
	p.eachRun(replica, whole, part, func(inWhole, inPart []byte) { copy(inWhole, inPart) })
}

// constraint is the sharding that a tensor has been given.
type constraint struct {
	grid string
	spec Spec
}

// constraints has an entry for each tensor that Constrain has returned, for as long as it lives.
var constraints sync.Map

// Constrain returns the values of x, marked so that a ShardMap divides them in this way.
func (m *Mesh) Constrain(name string, x *tensor.Tensor, spec Spec) (*tensor.Tensor, error) {
	p, err := m.divide(name, spec, x.Outline())
	if err != nil {
		return nil, err
	}
	if Current() != nil && len(p.divided) > 0 {
		return nil, tensor.Errorf(abi.ErrArgument, name,
			"inside a ShardMap an array is one replica's part, which spec %q cannot divide again", spec)
	}
	marked, err := alias(name, x)
	if err == nil {
		mark(marked, constraint{m.orLone().grid, CloneSpec(spec)})
	}
	return marked, err
}

func mark(t *tensor.Tensor, c constraint) {
	key := weak.Make(t)
	constraints.Store(key, c)
	runtime.AddCleanup(t, func(key any) { constraints.Delete(key) }, any(key))
}

// constraintOf returns the spec that the tensor has been given for a mesh like this one, or for none.
func (m *Mesh) constraintOf(t *tensor.Tensor) (Spec, bool) {
	found, _ := constraints.Load(weak.Make(t))
	c, marked := found.(constraint)
	return c.spec, marked && (c.grid == m.grid || c.grid == "")
}

// CloneSpec returns a copy that shares no memory.
func CloneSpec(spec Spec) Spec {
	clone := make(Spec, len(spec))
	for axis, names := range spec {
		clone[axis] = slices.Clone(names)
	}
	return clone
}

// alias returns a tensor that can be closed apart from x. Arrays never change, so it may share x's memory.
func alias(name string, x *tensor.Tensor) (*tensor.Tensor, error) {
	return tensor.Apply(name, abi.OpReshape, tensor.Lists(x.Shape()), x)
}
