package tensor

import (
	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// ValueAndGrad calls f, whose result has one element, and returns that result and then its gradient with respect to
// each argument. It touches no accumulator, and nests. Everything else that f made is freed.
func ValueAndGrad(name string, f func(arguments []*Tensor) *Tensor, arguments []*Tensor) ([]*Tensor, error) {
	defer sweepFunctions()
	return Scope(func() (_ []*Tensor, err error) {
		inputs := make([]*Tensor, 1+len(arguments))
		for i, argument := range arguments {
			if inputs[1+i], err = argument.Do(name, abi.Watch, nil); err != nil {
				return nil, err
			}
		}
		within(func(s *state) {
			s.noGrad, s.differentiating = false, true
			inputs[0] = f(append([]*Tensor(nil), inputs[1:]...))
		})

		var c call
		handles, err := c.begin(name, nil, inputs, nil)
		if err != nil {
			return nil, err
		}
		made := make([]abi.Tensor, len(inputs))
		c.run(func() abi.Status { return cgo.PullBack(&c.Call, handles[0], handles[1:], made) })
		if err := c.endWalk(inputs, made); err != nil {
			return nil, err
		}
		return c.adoptAll(made), nil
	})
}
