package cases

import (
	"context"

	"github.com/scoria-ml/scoria/tenzr"
	"github.com/scoria-ml/scoria/tenzr/plax"
)

type function = func(args ...*tenzr.Array) ([]*tenzr.Array, error)

// program is a case as shard_map_answers.py writes it.
type program struct {
	collectiveCase
	mesh    *tenzr.Mesh
	weights []float32
}

// question is one of a case's answers, and the compositions of transforms that must give it.
type question struct {
	want answer
	ways []way
}

type way struct {
	name string
	f    function
}

func (p program) questions() []question {
	mapped := func(f function, outSpec tenzr.PartitionSpec) function {
		return tenzr.ShardMap(f, p.mesh, []tenzr.PartitionSpec{p.InSpec}, []tenzr.PartitionSpec{outSpec})
	}
	sideBySide := tenzr.PartitionSpec{p.mesh.AxisNames()}
	whole, inside := mapped(p.collective, p.OutSpec), mapped(p.grad(p.collective), sideBySide)
	planned := mapped(jit(p.collective), p.OutSpec)
	return []question{
		{p.Value, []way{{"ShardMap", whole}, {"Jit of ShardMap", jit(whole)}, {"ShardMap of Jit", planned}}},
		{p.Gradient, []way{
			{"Grad of ShardMap", p.grad(whole)},
			{"Jit of Grad of ShardMap", jit(p.grad(whole))},
			{"Grad of ShardMap of Jit", p.grad(planned)},
		}},
		{p.Second, []way{
			{"Grad of Grad of ShardMap", p.grad(p.grad(whole))},
			{"Jit of Grad of Grad of ShardMap", jit(p.grad(p.grad(whole)))},
		}},
		{p.Inside, []way{
			{"ShardMap of Grad", inside},
			{"ShardMap of Jit of Grad", mapped(jit(p.grad(p.collective)), sideBySide)},
			{"Jit of ShardMap of Grad", jit(inside)},
		}},
	}
}

// jit gives the results of a second run, after a first on other values.
func jit(f function) function {
	return func(args ...*tenzr.Array) ([]*tenzr.Array, error) {
		plan := tenzr.Jit(f)
		defer plan.Close()
		if _, err := plan.Run(context.Background(), plax.Neg(args[0])); err != nil {
			return nil, err
		}
		return plan.Run(context.Background(), args...)
	}
}

// grad differentiates a weighted sum of the squares of f's result.
func (p program) grad(f function) function {
	return func(args ...*tenzr.Array) ([]*tenzr.Array, error) {
		gradients := tenzr.Grad(func(args ...*tenzr.Array) *tenzr.Array {
			results, err := f(args...)
			if err != nil {
				return tenzr.FromError(err)
			}
			y := results[0]
			weights := tenzr.FromSlice(y.Engine(), y.Shape(), p.weights[:count(y.Shape())])
			return plax.ReduceSum(plax.Mul(plax.Mul(weights, y), y), nil, false)
		})(args...)
		return gradients, gradients[0].Err()
	}
}

func (p program) collective(args ...*tenzr.Array) ([]*tenzr.Array, error) {
	groups, err := p.mesh.Groups(p.Axes...)
	if err != nil {
		return nil, err
	}
	if p.Groups != nil {
		groups = p.Groups
	}
	axisName := ""
	if len(p.Axes) == 1 {
		axisName = p.Axes[0]
	}
	x := args[0]
	switch p.Op {
	case "AllReduce":
		x = plax.AllReduce(x, p.Combiner, groups)
	case "AllGather":
		x = plax.AllGather(x, p.Dims[0], groups)
	case "AllToAll":
		x = plax.AllToAll(x, p.Dims[0], p.Dims[1], len(groups[0]), groups)
	case "ReduceScatter":
		x = plax.ReduceScatter(x, p.Combiner, p.Dims[0], groups)
	case "Psum":
		x = plax.Psum(x, axisName)
	case "Pmean":
		x = plax.Pmean(x, axisName)
	case "AxisIndex":
		var index int
		index, err = tenzr.AxisIndex(axisName)
		x = plax.Add(x, tenzr.FullLike(x, float64(index)))
	}
	return []*tenzr.Array{x}, err
}
