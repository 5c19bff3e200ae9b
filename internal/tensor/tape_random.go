package tensor

import (
	"slices"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Seed returns the seed of an op that draws random numbers. On a tape, its last input is then its generator's state.
func (o CoreOp) Seed() (value uint64, draws bool) {
	draws = o.Op == abi.OpPhiloxUniform || o.Op == abi.OpPhiloxNormal || o.Op == abi.OpDropout ||
		o.Op == abi.OpSampleLogits && o.Args.Reals[0] > 0
	if !draws || len(o.Args.Ints) == 0 {
		return 0, false
	}
	return uint64(o.Args.Ints[len(o.Args.Ints)-1]), true
}

// withSeed draws a random op's state ahead, so that a replay can be given the same.
func withSeed(name string, op CoreOp, inputs []*Tensor) ([]*Tensor, error) {
	value, draws := op.Seed()
	if !draws || len(inputs) > 1 {
		return inputs, nil
	}
	state, err := Invoke(name, seed{inputs[0].engine, value})
	return slices.Concat(inputs, state), err
}

// seed is never a step of a tape, which captures its result instead.
type seed struct {
	engine *Engine
	value  uint64
}

func (s seed) Apply(name string, _ []*Tensor) ([]*Tensor, error) {
	var c call
	made := make([]abi.Tensor, 1)
	if _, err := c.begin(name, s.engine, nil, nil); err != nil {
		return nil, err
	}
	c.run(func() abi.Status { return cgo.DrawSeed(&c.Call, s.value, &made[0]) })
	if err := c.end(nil); err != nil {
		return nil, err
	}
	return c.adoptAll(made), nil
}

func (r *recorder) drawSeed(name string, s seed) (state []*Tensor, err error) {
	r.outside(func() { state, err = Invoke(name, s) })
	if err == nil && r.sketches() {
		r.drawn[state[0]] = s.value == 0
	}
	return state, err
}
