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
	return c.among(x, groups, func(g spmd.Group, x *tensor.Tensor, _ int) (*tensor.Tensor, error) { return g.AllReduce(x, combiner) })
}

// AllGather concatenates x along an axis across the replicas of each group, in the order in which it lists them.
// The groups are as in [AllReduce], but must have the same size.
func AllGather(x *tenzr.Array, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllGather", x)
	dim = c.axis(dim, x.Rank())
	return c.among(x, groups, func(g spmd.Group, x *tensor.Tensor, shift int) (*tensor.Tensor, error) {
		return g.AllGather(x, dim+shift)
	})
}

// AllToAll cuts x along splitDim into a part for each of a group's splitCount replicas, and concatenates the parts that
// this replica receives along concatDim. See [AllGather] for groups.
func AllToAll(x *tenzr.Array, splitDim, concatDim, splitCount int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllToAll", x)
	splitDim, concatDim = c.axis(splitDim, x.Rank()), c.axis(concatDim, x.Rank())
	return c.among(x, groups, func(g spmd.Group, x *tensor.Tensor, shift int) (*tensor.Tensor, error) {
		if splitCount != g.Size() {
			return nil, tensor.Errorf(abi.ErrArgument, c.name, "the split count is %d, but a group's size is %d", splitCount, g.Size())
		}
		return g.AllToAll(x, splitDim+shift, concatDim+shift)
	})
}

// ReduceScatter is [AllReduce], after which each replica of a group keeps its own part along an axis. See [AllGather]
// for groups.
func ReduceScatter(x *tenzr.Array, op Combiner, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.ReduceScatter", x)
	combiner := abi.Combiner(c.reducer(op))
	dim = c.axis(dim, x.Rank())
	return c.among(x, groups, func(g spmd.Group, x *tensor.Tensor, shift int) (*tensor.Tensor, error) {
		return g.ReduceScatter(x, combiner, dim+shift)
	})
}

// Psum adds x across the replicas along a named mesh axis, or across all if the name is empty. Outside [tenzr.ShardMap]
// the one replica is alone on every axis, whatever its name.
func Psum(x *tenzr.Array, axisName string) *tenzr.Array {
	return begin("plax.Psum", x).along(x, axisName, func(g spmd.Group, x *tensor.Tensor, _ int) (*tensor.Tensor, error) {
		return g.AllReduce(x, abi.Add)
	})
}

// Pmean is like [Psum], but averages. Inside [tenzr.ShardMap] it takes only floats.
func Pmean(x *tenzr.Array, axisName string) *tenzr.Array {
	return begin("plax.Pmean", x).along(x, axisName, func(g spmd.Group, x *tensor.Tensor, _ int) (*tensor.Tensor, error) {
		return g.Mean(x)
	})
}

// WithShardingConstraint returns the values of x, after checking that the sharding can divide it. A [tenzr.ShardMap]
// without inSpecs divides the result in that way. Inside one, x is already a part, and the spec may name no axis.
func WithShardingConstraint(x *tenzr.Array, s tenzr.NamedSharding) *tenzr.Array {
	c := begin("plax.WithShardingConstraint", x)
	return c.finish(func() (*tensor.Tensor, error) { return (*spmd.Mesh)(s.Mesh).Constrain(c.name, tensorOf(x), s.Spec) })
}

// exchange does a collective on an array that has that many axes of batches before its own.
type exchange func(g spmd.Group, x *tensor.Tensor, shift int) (*tensor.Tensor, error)

// collective is one as a step of a tape, so that a Vmap exchanges a whole batch at once.
type collective struct {
	exchange exchange
	group    spmd.Group
	shift    int
}

func (collective) HasEffect() {}

func (c collective) Apply(_ string, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	result, err := c.exchange(c.group, inputs[0], c.shift)
	return []*tensor.Tensor{result}, err
}

func (c collective) Shifted() tensor.Primitive { return collective{c.exchange, c.group, c.shift + 1} }

func (c *call) exchange(x *tenzr.Array, g spmd.Group, f exchange) (*tensor.Tensor, error) {
	results, err := tensor.Invoke(c.name, collective{f, g, 0}, tensorOf(x))
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (c *call) among(x *tenzr.Array, groups [][]int, f exchange) *tenzr.Array {
	return c.finish(func() (*tensor.Tensor, error) {
		group, err := spmd.Current().Group(c.name, groups)
		if err != nil {
			return nil, err
		}
		return c.exchange(x, group, f)
	})
}

func (c *call) along(x *tenzr.Array, axisName string, f exchange) *tenzr.Array {
	r := spmd.Current()
	if r == nil {
		return c.among(x, nil, f)
	}
	return c.finish(func() (*tensor.Tensor, error) {
		axes, err := r.Mesh.Along(c.name, axisName)
		if err != nil {
			return nil, err
		}
		return c.exchange(x, r.Along(c.name, axes), f)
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
