package spmd

import (
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// attach gives the results their gradient with respect to the watched operands. It is another stage, in which each
// replica walks the graph that it has kept, so the function is not called again.
func (s *stage) attach(watched, outputs []operand, results []*tensor.Tensor) error {
	step := tensor.HostStep{Name: shardMap, Release: s.release}
	wholes := make([]*tensor.Tensor, len(watched))
	for i, in := range watched {
		wholes[i], step.Saves = in.whole, append(step.Saves, i)
	}
	for _, out := range outputs {
		step.Results = append(step.Results, out.wholeOutline())
	}
	step.Gradient = func(pullback tensor.Pullback) ([]*tensor.Tensor, error) {
		gradients, err := s.pullBack(watched, outputs, pullback)
		return gradients, s.mesh.tell(err)
	}
	return step.Attach(wholes, results)
}

func (s *stage) pullBack(watched, outputs []operand, pullback tensor.Pullback) ([]*tensor.Tensor, error) {
	next := &stage{mesh: s.mesh, engine: s.engine, before: s, inherited: slices.Clone(watched)}
	for i, saved := range pullback.Saved {
		next.inherited[i].whole = saved
	}
	var floats []int
	for i, gradient := range pullback.Gradients {
		if gradient != nil {
			floats, next.inputs = append(floats, i), append(next.inputs, operand{whole: gradient, spec: outputs[i].spec})
		}
	}
	next.body = func(local int, weights []*tensor.Tensor) (parts []*tensor.Tensor, specs []Spec, err error) {
		values := make([]*tensor.Tensor, len(floats))
		for i, place := range floats {
			// Replicas that have the same part of a result share its gradient.
			_, copies := s.mesh.Locate(0, outputs[place].repeated())
			values[i] = s.locals[local].results[place]
			if weights[i], err = divideBy(shardMap, weights[i], copies); err != nil {
				return nil, nil, err
			}
		}
		gradients, err := tensor.InnerGradients(shardMap, values, weights, s.locals[local].watched)
		for i := 0; err == nil && i < len(watched); i++ {
			if pullback.Wanted[i] {
				var part *tensor.Tensor
				part, err = Current().Along(shardMap, watched[i].repeated()).AllReduce(gradients[i], abi.Add)
				parts, specs = append(parts, part), append(specs, watched[i].spec)
			}
		}
		return parts, specs, err
	}
	made, err := next.apply()
	if err != nil {
		return nil, err
	}
	gradients := make([]*tensor.Tensor, len(watched))
	for i, wanted := range pullback.Wanted {
		if wanted {
			gradients[i], made = made[0], made[1:]
		}
	}
	return gradients, nil
}

func divideBy(name string, x *tensor.Tensor, count int) (*tensor.Tensor, error) {
	if count == 1 {
		return x, nil
	}
	return tensor.Apply(name, abi.OpDivScalar, tensor.Reals(float64(count)), x)
}
