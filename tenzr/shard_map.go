package tenzr

import (
	"github.com/scoria-ml/scoria/internal/spmd"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// ShardMap returns a function that divides its arguments over the mesh, calls f once for each replica with that
// replica's parts, and joins the replicas' results. It can be differentiated and traced, and f may use [Grad] and [Jit].
//
// The specs say how each argument is divided and how each result is joined, and a single spec serves for all. With no
// inSpecs, each argument is divided as plax.WithShardingConstraint, or the ShardMap that returned it, has said. Along a
// mesh axis that a result's spec leaves out, the replicas must have the same values, as they do after a Psum, or the
// call fails.
//
// The calls of f run at once, each on a goroutine of its own and inside a [Scope]. The parts are on the replica's engine,
// so arrays reach f as arguments, and not by closure. The results are on the arguments' engine. The replicas exchange
// values by the collectives of package plax, which they must all call in the same order, from that goroutine. If they
// disagree, or one fails or panics, all stop, and the error says why.
//
// On a mesh of several processes, each passes the same whole arguments, and gets the whole results.
func ShardMap(
	f func(args ...*Array) ([]*Array, error), mesh *Mesh, inSpecs, outSpecs []PartitionSpec,
) func(args ...*Array) ([]*Array, error) {
	in, out := cloneSpecs(inSpecs), cloneSpecs(outSpecs)
	return func(args ...*Array) ([]*Array, error) {
		if err := tensor.RefuseOnTape("tenzr.ShardMap"); err != nil {
			return nil, err
		}
		results, err := mesh.core().ShardMap(overTensors(f), in, out, tensorsOf(args))
		return arraysOf(results), err
	}
}

func cloneSpecs(specs []PartitionSpec) (clones []spmd.Spec) {
	for _, spec := range specs {
		clones = append(clones, spmd.CloneSpec(spec))
	}
	return clones
}

// AxisIndex returns the calling replica's place along a mesh axis, or its number if the name is empty.
// Outside [ShardMap] it is 0.
func AxisIndex(axisName string) (int, error) {
	index, _, err := locate("tenzr.AxisIndex", axisName)
	return index, err
}

// AxisSize returns the number of replicas along an axis of the calling replica's mesh, or in all if the name is empty.
// Outside [ShardMap] it is 1.
func AxisSize(axisName string) (int, error) {
	_, size, err := locate("tenzr.AxisSize", axisName)
	return size, err
}

func locate(name, axisName string) (index, size int, err error) {
	if tensor.StartedByReplica() {
		return 0, 0, spmd.ErrorOfGoroutine(name)
	}
	r := spmd.Current()
	if r == nil {
		return 0, 1, nil
	}
	axes, err := r.Mesh.Along(name, axisName)
	if err != nil {
		return 0, 0, err
	}
	index, size = r.Mesh.Locate(r.Number, axes)
	return index, size, nil
}

// ReplicaEngine returns the calling replica's engine, or nil outside [ShardMap].
func ReplicaEngine() *oa.Engine {
	if r := tensor.CurrentReplica(); r != nil {
		return (*oa.Engine)(r.Engine())
	}
	return nil
}
