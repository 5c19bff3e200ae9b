package plax

import (
	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/spmd"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// AllReduce combines x across the replicas of each group, inside [tenzr.ShardMap]. The groups must name each replica's
// number once, and nil is one group of all. [tenzr.Mesh.Groups] gives those of named axes.
//
// Outside ShardMap there is one replica, number 0, so this and the other collectives check their arguments and return
// the values of x.
func AllReduce(x *tenzr.Array, op Combiner, groups [][]int) *tenzr.Array {
	c := begin("plax.AllReduce", x)
	combiner := abi.Combiner(c.reducer(op))
	return c.among(groups, func(g spmd.Group) (*tensor.Tensor, error) { return g.AllReduce(tensorOf(x), combiner) })
}

// AllGather concatenates x along an axis across the replicas of each group, in the order in which it lists them.
// The groups are as in [AllReduce], but must have the same size.
func AllGather(x *tenzr.Array, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllGather", x)
	dim = c.axis(dim, x.Rank())
	return c.among(groups, func(g spmd.Group) (*tensor.Tensor, error) { return g.AllGather(tensorOf(x), dim) })
}

// AllToAll cuts x along splitDim into a part for each of a group's splitCount replicas, and concatenates the parts that
// this replica receives along concatDim. See [AllGather] for groups.
func AllToAll(x *tenzr.Array, splitDim, concatDim, splitCount int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllToAll", x)
	splitDim, concatDim = c.axis(splitDim, x.Rank()), c.axis(concatDim, x.Rank())
	return c.among(groups, func(g spmd.Group) (*tensor.Tensor, error) {
		if splitCount != g.Size() {
			return nil, tensor.Errorf(abi.ErrArgument, c.name, "the split count is %d, but a group's size is %d", splitCount, g.Size())
		}
		return g.AllToAll(tensorOf(x), splitDim, concatDim)
	})
}

// ReduceScatter is [AllReduce], after which each replica of a group keeps its own part along an axis. See [AllGather]
// for groups.
func ReduceScatter(x *tenzr.Array, op Combiner, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.ReduceScatter", x)
	combiner := abi.Combiner(c.reducer(op))
	dim = c.axis(dim, x.Rank())
	return c.among(groups, func(g spmd.Group) (*tensor.Tensor, error) { return g.ReduceScatter(tensorOf(x), combiner, dim) })
}

// Psum adds x across the replicas along a named mesh axis, or across all if the name is empty. Outside [tenzr.ShardMap]
// the one replica is alone on every axis, whatever its name.
func Psum(x *tenzr.Array, axisName string) *tenzr.Array {
	return begin("plax.Psum", x).along(axisName, func(g spmd.Group) (*tensor.Tensor, error) {
		return g.AllReduce(tensorOf(x), abi.Add)
	})
}

// Pmean is like [Psum], but averages. Inside [tenzr.ShardMap] it takes only floats.
func Pmean(x *tenzr.Array, axisName string) *tenzr.Array {
	return begin("plax.Pmean", x).along(axisName, func(g spmd.Group) (*tensor.Tensor, error) { return g.Mean(tensorOf(x)) })
}

// WithShardingConstraint returns the values of x, after checking that the sharding can divide it. A [tenzr.ShardMap]
// without inSpecs divides the result in that way. Inside one, x is already a part, and the spec may name no axis.
func WithShardingConstraint(x *tenzr.Array, s tenzr.NamedSharding) *tenzr.Array {
	c := begin("plax.WithShardingConstraint", x)
	return c.finish(func() (*tensor.Tensor, error) { return (*spmd.Mesh)(s.Mesh).Constrain(c.name, tensorOf(x), s.Spec) })
}

func (c *call) among(groups [][]int, collective func(spmd.Group) (*tensor.Tensor, error)) *tenzr.Array {
	return c.finish(func() (*tensor.Tensor, error) {
		group, err := spmd.Current().Group(c.name, groups)
		if err != nil {
			return nil, err
		}
		return collective(group)
	})
}

func (c *call) along(axisName string, collective func(spmd.Group) (*tensor.Tensor, error)) *tenzr.Array {
	r := spmd.Current()
	if r == nil {
		return c.among(nil, collective)
	}
	return c.finish(func() (*tensor.Tensor, error) {
		axes, err := r.Mesh.Along(c.name, axisName)
		if err != nil {
			return nil, err
		}
		return collective(r.Along(c.name, axes))
	})
}

// finish calls f, unless a rule has been broken.
func (c *call) finish(f func() (*tensor.Tensor, error)) *tenzr.Array {
	var result *tensor.Tensor
	if c.err == nil {
		result, c.err = f()
	}
	return (*tenzr.Array)(tensor.Chain(result, c.err))
}
