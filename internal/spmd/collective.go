package spmd

import (
	"fmt"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Group is the replicas with which one replica does a collective. Axes are in range, and not negative.
type Group struct {
	name   string
	engine *tensor.Engine // the replica's
	grid   string
	all    [][]int // the other replicas' groups too
	size   int
	alone  bool // every replica is, so nothing moves
}

// Group checks replica groups, where nil is one group of all. A nil replica is a lone one, with number 0.
func (r *Replica) Group(name string, groups [][]int) (Group, error) {
	if r == nil {
		r = &Replica{}
	}
	everyone := r.Mesh.Groups(r.Mesh.otherAxes(nil))
	if len(groups) == 0 {
		groups = everyone
	}
	listed := slices.Concat(groups...)
	if slices.Sort(listed); !slices.Equal(listed, everyone[0]) || slices.ContainsFunc(groups, isEmpty) {
		return Group{}, tensor.Errorf(abi.ErrArgument, name,
			"the groups %v must name each of the replicas %v once, and none may be empty", groups, everyone[0])
	}
	copied := make([][]int, len(groups))
	for i, members := range groups {
		copied[i] = slices.Clone(members)
	}
	return r.among(name, copied), nil
}

func isEmpty(members []int) bool { return len(members) == 0 }

// Along returns the replicas that differ from this one only along the axes.
func (r *Replica) Along(name string, axes []int) Group { return r.among(name, r.Mesh.Groups(axes)) }

func (r *Replica) among(name string, groups [][]int) Group {
	own := slices.IndexFunc(groups, func(members []int) bool { return slices.Contains(members, r.Number) })
	return Group{
		name: name, engine: r.engine, grid: r.Mesh.orLone().grid,
		all: groups, size: len(groups[own]), alone: len(groups) == r.Mesh.Size(),
	}
}

// Size returns the number of members.
func (g Group) Size() int { return g.size }

// checkParts refuses groups of different sizes, which would give replicas different shapes, and an axis that cannot be
// cut into a part for each member. That is -1 if nothing is cut.
func (g Group) checkParts(x *tensor.Tensor, cut int) error {
	if slices.ContainsFunc(g.all, func(members []int) bool { return len(members) != g.size }) {
		return tensor.Errorf(abi.ErrArgument, g.name, "the groups %v must have the same size", g.all)
	}
	if cut >= 0 && x.Size(cut)%g.size != 0 {
		return tensor.Errorf(abi.ErrShape, g.name, "axis %d of %v does not divide evenly among %d replicas", cut, x.Shape(), g.size)
	}
	return nil
}

var combinerNames = [...]string{abi.Add: "add", abi.Mul: "mul", abi.Max: "max", abi.Min: "min"}

// AllReduce combines the members' x.
func (g Group) AllReduce(x *tensor.Tensor, op abi.Combiner) (*tensor.Tensor, error) {
	return g.do(x, fmt.Sprintf("combiner %s, ", combinerNames[op]), func(c *collective) *tensor.Tensor {
		if op != abi.Add && x.RequiresGrad() {
			return c.fold(c.gatherRows(x), x.Shape(), op)
		}
		return c.reduceAll(x, op)
	})
}

// Mean averages the members' floats. Those of 16 bits are summed as F32, and all are scaled so that the sum cannot overflow.
func (g Group) Mean(x *tensor.Tensor) (*tensor.Tensor, error) {
	if g.engine != nil && x.DType() < abi.F16 {
		return nil, tensor.Errorf(abi.ErrDType, g.name,
			"the input must be a float, got %v; convert it with ConvertElementType", x.DType())
	}
	return g.do(x, "", func(c *collective) *tensor.Tensor {
		scale := tensor.Headroom(g.size)
		sum := c.reduceAll(c.apply(abi.OpScale, tensor.Reals(scale), c.cast(x, max(x.DType(), abi.F32))), abi.Add)
		return c.cast(c.apply(abi.OpDivScalar, tensor.Reals(float64(g.size)*scale), sum), x.DType())
	})
}

// AllGather joins the members' x along an axis.
func (g Group) AllGather(x *tensor.Tensor, axis int) (*tensor.Tensor, error) {
	if err := g.checkParts(x, -1); err != nil {
		return nil, err
	}
	return g.do(x, fmt.Sprintf("axis %d, ", axis), func(c *collective) *tensor.Tensor {
		return c.join(c.gatherRows(x), x.Shape(), axis)
	})
}

// ReduceScatter returns this member's part, along an axis, of what AllReduce would.
func (g Group) ReduceScatter(x *tensor.Tensor, op abi.Combiner, axis int) (*tensor.Tensor, error) {
	if err := g.checkParts(x, axis); err != nil {
		return nil, err
	}
	return g.do(x, fmt.Sprintf("combiner %s, axis %d, ", combinerNames[op], axis), func(c *collective) *tensor.Tensor {
		rows, shape := c.cut(x, axis)
		if op != abi.Add && x.RequiresGrad() {
			return c.fold(c.swapRows(rows), shape, op)
		}
		return c.reduceRows(rows, shape, op)
	})
}

// AllToAll cuts x along one axis, sends each member its part, and joins those that it gets along another.
func (g Group) AllToAll(x *tensor.Tensor, splitAxis, concatAxis int) (*tensor.Tensor, error) {
	if err := g.checkParts(x, splitAxis); err != nil {
		return nil, err
	}
	return g.do(x, fmt.Sprintf("axes %d and %d, ", splitAxis, concatAxis), func(c *collective) *tensor.Tensor {
		rows, shape := c.cut(x, splitAxis)
		return c.join(c.swapRows(rows), shape, concatAxis)
	})
}
