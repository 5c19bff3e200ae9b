package plax

import (
	"fmt"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/tenzr"
)

// AllReduce combines x across the replicas of each group. Groups list replica numbers, and nil is one group of all.
//
// A program has one replica, number 0, so this and the other collectives check their arguments and return the values
// of x.
func AllReduce(x *tenzr.Array, op Combiner, groups [][]int) *tenzr.Array {
	c := begin("plax.AllReduce", x)
	c.reducer(op)
	return c.exchange(x, groups)
}

// AllGather concatenates x along an axis across the replicas of each group. See [AllReduce] for groups.
func AllGather(x *tenzr.Array, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllGather", x)
	c.axis(dim, x.Rank())
	return c.exchange(x, groups)
}

// AllToAll cuts x along splitDim into a part for each of a group's splitCount replicas, and concatenates the parts that
// this replica receives along concatDim. See [AllReduce] for groups.
func AllToAll(x *tenzr.Array, splitDim, concatDim, splitCount int, groups [][]int) *tenzr.Array {
	c := begin("plax.AllToAll", x)
	c.axis(splitDim, x.Rank())
	c.axis(concatDim, x.Rank())
	if splitCount != 1 {
		c.refuse(abi.ErrArgument, "the split count is %d, but a group has one replica", splitCount)
	}
	return c.exchange(x, groups)
}

// ReduceScatter is [AllReduce], after which each replica of a group keeps its own part along an axis.
func ReduceScatter(x *tenzr.Array, op Combiner, dim int, groups [][]int) *tenzr.Array {
	c := begin("plax.ReduceScatter", x)
	c.reducer(op)
	c.axis(dim, x.Rank())
	return c.exchange(x, groups)
}

// Psum adds x across the replicas along a named mesh axis, or across all if the name is empty. A lone replica is alone
// on every axis, whatever its name.
func Psum(x *tenzr.Array, axisName string) *tenzr.Array { //nolint:revive // one replica needs no name
	return begin("plax.Psum", x).exchange(x, nil)
}

// Pmean is like [Psum], but averages.
func Pmean(x *tenzr.Array, axisName string) *tenzr.Array { //nolint:revive // one replica needs no name
	return begin("plax.Pmean", x).exchange(x, nil)
}

// WithShardingConstraint returns the values of x, after checking that the sharding can divide it.
func WithShardingConstraint(x *tenzr.Array, s tenzr.NamedSharding) *tenzr.Array {
	c := begin("plax.WithShardingConstraint", x)
	if _, err := s.ShardShape(x.Shape()); c.err == nil && err != nil {
		c.err = fmt.Errorf("%s: %w", c.name, err)
	}
	return c.exchange(x, nil)
}

// exchange is what every collective comes to on one replica. Arrays never change, so the result can share x's memory.
func (c *call) exchange(x *tenzr.Array, groups [][]int) *tenzr.Array {
	if len(groups) > 1 || len(groups) == 1 && (len(groups[0]) != 1 || groups[0][0] != 0) {
		c.refuse(abi.ErrArgument, "the groups %v must name each replica once, and there is only replica 0", groups)
	}
	return c.apply(abi.OpReshape, tensor.Lists(x.Shape()), x)
}
