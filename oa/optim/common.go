package optim

import (
	"math"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
)

// common is what every optimiser has: parameters, a rate, and some matrices of its own for each parameter.
type common struct {
	names   []string
	leaves  []*tensor.Tensor
	rate    *oa.Matrix
	kinds   []string
	moments [][]*oa.Matrix // by parameter, then by kind
}

func newCommon(call string, parameters map[string]*oa.Matrix, rate float64, kinds ...string) (common, error) {
	names, leaves, err := ordered(call, parameters)
	if err != nil {
		return common{}, err
	}
	if !slices.ContainsFunc(names, func(name string) bool { return parameters[name].RequiresGrad() }) {
		return common{}, tensor.Errorf(oa.ErrArgument, call, "none of the parameters requires grad")
	}
	engine := parameters[names[0]].Engine()
	kept := func(dtype oa.DType, shape []int, value float64) (m *oa.Matrix) {
		if err == nil {
			m, err = oa.FullOf(engine, dtype, shape, value)
		}
		return m.Keep()
	}
	c := common{names, leaves, kept(oa.F32, []int{1}, rate), kinds, make([][]*oa.Matrix, len(names))}
	for i, name := range names {
		parameter := parameters[name]
		if parameter.Engine() != engine {
			return common{}, tensor.Errorf(oa.ErrEngineMismatch, call, "%q and %q are on different engines", names[0], name)
		}
		// Squared gradients would vanish in 16 bits.
		dtype := max(parameter.DType(), oa.F32)
		for range kinds {
			c.moments[i] = append(c.moments[i], kept(dtype, parameter.Shape(), 0))
		}
	}
	return c, err
}

// within reports whether x lies in [0, end).
func within(x, end float64) bool { return x >= 0 && x < end }

func (c *common) setRate(call string, rate float64) error {
	if !within(rate, math.MaxFloat32) {
		return tensor.Errorf(oa.ErrArgument, call, "the rate must be finite and at least 0, got %v", rate)
	}
	if tensor.Tracing() {
		return tensor.Errorf(oa.ErrArgument, call, "a trace would freeze the rate: set it between runs of the plan")
	}
	return c.rate.Set(0, rate)
}

func (c *common) zeroGrad() error {
	for _, leaf := range c.leaves {
		if err := (*oa.Matrix)(leaf).ZeroGrad(); err != nil {
			return err
		}
	}
	return nil
}

// step gives the op the leading inputs, and then each parameter that takes the step, with its gradient and its moments.
// Their places follow the other attributes.
func (c *common) step(call string, op abi.Op, args tensor.Args, leading ...*oa.Matrix) error {
	return withGradients(call, c.leaves, func(places []int, gradients []*tensor.Tensor) error {
		if len(places) == 0 {
			return (*tensor.Tensor)(c.rate).Check(call)
		}
		var inputs []*tensor.Tensor
		add := func(matrices []*oa.Matrix) {
			for _, m := range matrices {
				inputs = append(inputs, (*tensor.Tensor)(m))
			}
		}
		add(leading)
		for i, place := range places {
			inputs = append(inputs, c.leaves[place], gradients[i])
			add(c.moments[place])
		}
		return tensor.Mutate(call, op, args.Lists(places), inputs...)
	})
}

func (c *common) state() map[string]*oa.Matrix {
	state := map[string]*oa.Matrix{"rate": c.rate}
	for i, name := range c.names {
		for j, kind := range c.kinds {
			state[kind+"."+name] = c.moments[i][j]
		}
	}
	return state
}
