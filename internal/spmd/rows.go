package spmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// collective is one call in progress. Its first error ends it, and its methods then return nil.
//
// The transport moves rows: a matrix with a row for each member of the group. The device cuts operands into that form,
// and joins results from it. The four transfers are one another's gradients.
type collective struct {
	Group
	call comm.Call
	err  error
}

// do runs a collective that f composes, and frees the values in between.
func (g Group) do(x *tensor.Tensor, settings string, f func(*collective) *tensor.Tensor) (*tensor.Tensor, error) {
	if g.engine == nil && (x.BelongsToReplica() || tensor.StartedByReplica()) {
		return nil, ErrorOfGoroutine(g.name)
	}
	if g.alone {
		return alias(g.name, x)
	}
	c := &collective{Group: g, call: comm.Call{
		Name: g.name, DType: x.DType(), Shape: x.Shape(), Settings: fmt.Sprint(settings, "groups ", g.all),
	}}
	results, err := tensor.Scope(func() ([]*tensor.Tensor, error) {
		result := f(c)
		return []*tensor.Tensor{result}, c.err
	})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (c *collective) apply(op abi.Op, args tensor.Args, x *tensor.Tensor) (result *tensor.Tensor) {
	if c.err == nil {
		result, c.err = tensor.Apply(c.name, op, args, x)
	}
	return result
}

func (c *collective) reshape(x *tensor.Tensor, shape ...int) *tensor.Tensor {
	return c.apply(abi.OpReshape, tensor.Lists(shape), x)
}

func (c *collective) cast(x *tensor.Tensor, dtype abi.DType) *tensor.Tensor {
	if x.DType() == dtype {
		return x
	}
	return c.apply(abi.OpCast, tensor.Ints(int(dtype)), x)
}

// swapAxes takes x as [a, b, rest] to [b, a, rest].
func (c *collective) swapAxes(x *tensor.Tensor, a, b, rest int) *tensor.Tensor {
	return c.apply(abi.OpPermute, tensor.Lists([]int{1, 0, 2}), c.reshape(x, a, b, rest))
}

// cut returns the parts of x along an axis as rows, and the shape of one.
func (c *collective) cut(x *tensor.Tensor, axis int) (rows *tensor.Tensor, shape []int) {
	shape = x.Shape()
	shape[axis] /= c.size
	return c.reshape(c.swapAxes(x, product(shape[:axis]), c.size, product(shape[axis:])), c.size, product(shape)), shape
}

// join concatenates rows, each taken in that shape, along an axis.
func (c *collective) join(rows *tensor.Tensor, shape []int, axis int) *tensor.Tensor {
	joined := slices.Clone(shape)
	joined[axis] *= c.size
	return c.reshape(c.swapAxes(rows, c.size, product(shape[:axis]), product(shape[axis:])), joined...)
}

// fold combines rows on the device, which knows the gradient of every combiner.
func (c *collective) fold(rows *tensor.Tensor, shape []int, op abi.Combiner) *tensor.Tensor {
	const keepAxes, firstWins = 0, 0
	args := tensor.Ints(int(op)).Lists([]int{0}).And(keepAxes, int(rows.DType()), firstWins)
	return c.reshape(c.apply(abi.OpReduce, args, rows), shape...)
}

// reduceAll has the right gradient only for a sum, like reduceRows.
func (c *collective) reduceAll(x *tensor.Tensor, op abi.Combiner) *tensor.Tensor {
	dtype := x.DType()
	return c.transfer("reduced", x, x.Shape(),
		func(group comm.Comm, dst, src []byte) error { return group.AllReduce(dst, src, dtype, op) },
		func(c *collective, gradient *tensor.Tensor) *tensor.Tensor { return c.reduceAll(gradient, abi.Add) })
}

func (c *collective) reduceRows(rows *tensor.Tensor, shape []int, op abi.Combiner) *tensor.Tensor {
	dtype := rows.DType()
	return c.transfer("scattered", rows, shape,
		func(group comm.Comm, dst, src []byte) error { return group.ReduceScatter(dst, src, dtype, op) },
		(*collective).gatherRows)
}

func (c *collective) gatherRows(x *tensor.Tensor) *tensor.Tensor {
	shape := x.Shape()
	return c.transfer("gathered", x, []int{c.size, x.Count()}, comm.Comm.AllGather,
		func(c *collective, rows *tensor.Tensor) *tensor.Tensor { return c.reduceRows(rows, shape, abi.Add) })
}

func (c *collective) swapRows(rows *tensor.Tensor) *tensor.Tensor {
	return c.transfer("swapped", rows, rows.Shape(), comm.Comm.AllToAll, (*collective).swapRows)
}

// transfer is the host step. Replicas also agree on how it goes, which may depend on whether x requires grad.
func (c *collective) transfer(
	how string, x *tensor.Tensor, shape []int,
	move func(group comm.Comm, dst, src []byte) error, pullBack func(*collective, *tensor.Tensor) *tensor.Tensor,
) *tensor.Tensor {
	if c.err != nil {
		return nil
	}
	call, backward := c.call, c.Group
	call.Settings += ", " + how
	const prefix = "the gradient of "
	backward.name = prefix + strings.TrimPrefix(c.name, prefix)
	var results []*tensor.Tensor
	results, c.err = tensor.HostStep{
		Name:    c.name,
		Results: []tensor.Outline{{DType: x.DType(), Shape: shape}},
		Run: meeting(call, c.all, func(_ *Replica, group comm.Comm, inputs, results [][]byte) error {
			return move(group, results[0], inputs[0])
		}),
		Gradient: func(p tensor.Pullback) ([]*tensor.Tensor, error) {
			if r := Current(); r == nil || r.engine != backward.engine || r.Mesh.grid != backward.grid {
				return nil, tensor.Errorf(abi.ErrArgument, backward.name, "it is being taken outside its ShardMap")
			}
			gradient, err := backward.do(p.Gradients[0], "", func(c *collective) *tensor.Tensor { return pullBack(c, p.Gradients[0]) })
			return []*tensor.Tensor{gradient}, err
		},
	}.Apply(c.engine, x)
	if c.err != nil {
		return nil
	}
	return results[0]
}
