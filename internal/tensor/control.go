package tensor

import (
	"context"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Control is a host step whose operands stay on the device, such as a loop that runs a plan of its body. No gradient flows
// through it.
type Control struct {
	Name    string
	Results []Outline
	// Run gets tensors that it must not write or keep. The context is as a HostFunc's.
	Run func(ctx context.Context, inputs []*Tensor) ([]*Tensor, error)
	// Plans are closed once Run will not be called again.
	Plans []*Plan
}

// Apply runs or records the step, and returns its results.
func (s Control) Apply(e *Engine, inputs ...*Tensor) ([]*Tensor, error) {
	if Tracing() {
		return HostStep{Name: s.Name, Results: s.Results}.exchange(e, inputs, &s)
	}
	defer s.release()
	return s.call(context.Background(), inputs)
}

func (s *Control) release() {
	for _, plan := range s.Plans {
		plan.Close()
	}
}

func (s *Control) call(ctx context.Context, inputs []*Tensor) (results []*Tensor, err error) {
	within(func(inner *state) {
		inner.noGrad, inner.differentiating, inner.calling = true, false, false
		results, err = inner.runScope(func() ([]*Tensor, error) {
			plain, err := Each(s.Name, inputs, (*Tensor).Detach)
			if err != nil {
				return nil, err
			}
			return s.Run(ctx, plain)
		})
	})
	return results, err
}

// lend serves a paused run. Its scope ends the tensors that borrow the plan's memory.
func (c *call) lend(ctx context.Context, work hostWork) error {
	_, err := Scope(func() ([]*Tensor, error) {
		lent := make([]abi.Tensor, work.inputs+work.results)
		c.status = c.pass(func() abi.Status { return cgo.HostTensors(&c.Call, lent) })
		if err := c.end(nil); err != nil {
			return nil, err
		}
		operands := make([]*Tensor, len(lent))
		for i := range lent {
			operands[i] = newTensor(c.engine, current().scope, &lent[i])
		}
		results, err := work.control.call(ctx, operands[:work.inputs])
		for i := 0; i < work.results && err == nil; i++ {
			err = Mutate(work.control.Name, abi.OpCopyFrom, Args{}, operands[work.inputs+i], results[i])
		}
		return nil, err
	})
	return err
}
