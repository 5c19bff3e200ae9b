package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Primitive is what one step of a [Tape] does. It holds no tensor, and its results are new handles.
type Primitive interface {
	Apply(name string, inputs []*Tensor) ([]*Tensor, error)
}

// Outliner is a Primitive that can tell its results without being traced.
type Outliner interface {
	Outlines(name string, inputs []*Tensor) ([]Outline, error)
}

// Effect is a Primitive that is repeated even if nothing uses its results.
type Effect interface{ HasEffect() }

// Invoke applies a primitive, which a tape that is being recorded notes as one step.
func Invoke(name string, p Primitive, inputs ...*Tensor) ([]*Tensor, error) {
	if err := firstError(name, inputs); err != nil {
		return nil, err
	}
	if r := current().recorder; r != nil {
		return r.invoke(name, p, inputs)
	}
	return p.Apply(name, inputs)
}

func only(results []*Tensor, err error) (*Tensor, error) {
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// CoreOp is an op of the core's. One without results writes in place.
type CoreOp struct {
	Op      abi.Op
	Args    Args
	Results int
	Engine  *Engine // if it has no input
}

// invokeOp copies what it is given, so that a call which nothing observes keeps its arguments on the stack.
func invokeOp(name string, e *Engine, op abi.Op, args Args, results int, inputs []*Tensor) ([]*Tensor, error) {
	copied := Args{append([]int(nil), args.Ints...), append([]float64(nil), args.Reals...)}
	return Invoke(name, CoreOp{op, copied, results, e}, append([]*Tensor(nil), inputs...)...)
}

// Apply runs the op.
func (o CoreOp) Apply(name string, inputs []*Tensor) ([]*Tensor, error) {
	if search := searching(); search != nil {
		return search.apply(name, o, inputs)
	}
	var c call
	made := make([]abi.Tensor, o.Results)
	if err := c.apply(name, o.Engine, o.Op, o.Args, inputs, made); err != nil {
		return nil, err
	}
	return c.adoptAll(made), nil
}

// Action is abi.Watch or abi.Alias as a primitive.
type Action abi.TensorAction

// Apply performs the action.
func (a Action) Apply(name string, inputs []*Tensor) ([]*Tensor, error) {
	result, err := inputs[0].do(name, abi.TensorAction(a), nil)
	return []*Tensor{result}, err
}

// Alias returns another handle of the same values, at the same place in the gradient graph.
func (t *Tensor) Alias(name string) (*Tensor, error) { return t.Do(name, abi.Alias, nil) }

// Detach returns a view that is outside any gradient graph.
func (t *Tensor) Detach(name string) (*Tensor, error) { return Apply(name, abi.OpDetach, Args{}, t) }

// BindsDirectly reports whether a plan can take the tensor as an input without copying it.
func (t *Tensor) BindsDirectly() bool {
	details, _ := t.describe()
	return details.IsDense != 0 && details.ByteOffset%inputAlignment == 0
}

// Each returns what f makes of each tensor, or the first error.
func Each(name string, tensors []*Tensor, f func(*Tensor, string) (*Tensor, error)) (_ []*Tensor, err error) {
	results := make([]*Tensor, len(tensors))
	for i, t := range tensors {
		if results[i], err = f(t, name); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// OutlinesOf returns each tensor's outline.
func OutlinesOf(tensors []*Tensor) []Outline {
	outlines := make([]Outline, len(tensors))
	for i, t := range tensors {
		outlines[i] = t.Outline()
	}
	return outlines
}

// Equal reports whether the dtypes and shapes are the same.
func (o Outline) Equal(other Outline) bool {
	return o.DType == other.DType && slices.Equal(o.Shape, other.Shape)
}

// IsFloat reports whether the dtype has gradients.
func (o Outline) IsFloat() bool { return o.DType >= abi.F16 }

// Full returns a new tensor of this outline.
func (o Outline) Full(name string, e *Engine, value float64) (*Tensor, error) {
	return ApplyOn(name, e, abi.OpFull, Reals(value).And(int(o.DType)).Lists(o.Shape))
}

// Pin begins or ends work that a plan must do where it stands.
type Pin struct {
	Engine *Engine
	Begins bool
}

// HasEffect keeps pins in pairs.
func (Pin) HasEffect() {}

// Apply marks the place in the goroutine's trace, if it has one.
func (p Pin) Apply(name string, _ []*Tensor) ([]*Tensor, error) {
	var c call
	if _, err := c.begin(name, p.Engine, nil, nil); err != nil || c.Trace == 0 {
		return nil, err
	}
	c.status = c.pass(func() abi.Status { return cgo.EngineDo(&c.Call, abi.PinTrace, uint64(Flag(p.Begins))) })
	return nil, c.end(nil)
}
