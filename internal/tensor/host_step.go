package tensor

import (
	"context"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Outline is the dtype and shape of a tensor.
type Outline struct {
	DType abi.DType
	Shape []int
}

// Outline returns the tensor's dtype and shape.
func (t *Tensor) Outline() Outline { return Outline{t.DType(), t.Shape()} }

// HostFunc is the work of a host step. It gets the row-major bytes of each input and of each result, which die when it
// returns. On the CPU they are the tensors' own memory, so it must not write an input, and must write all of every
// result that anything reads. The context is the plan's Run's, and never ends in eager code.
type HostFunc func(ctx context.Context, inputs, results [][]byte) error

// HostStep is an op that Go computes, such as a collective. Eagerly it runs at once. In a trace it ends a segment of
// the plan, and runs between that segment and the next, on the goroutine that called Run, which holds no thread of the
// engine's meanwhile. Steps run in the order of their calls, even if nothing uses their results. One that fails ends
// the run, and the writes of earlier segments are undone if its context could have ended it too.
type HostStep struct {
	// Name is the public name of the caller.
	Name string
	// Results are fixed before the step runs, so a ragged result needs room for the most that it can hold.
	Results []Outline
	Run     HostFunc
	// Gradient is nil for a step through which no gradient flows.
	Gradient GradientFunc
	// Saves lists the tensors that Gradient needs, by their places among the inputs followed by the results. Gradient
	// must not close over them, since their Scope may end first. A saved result counts as a constant.
	Saves []int
	// Release, if set, is called once Gradient will not be called again, on any goroutine.
	Release func()
}

// GradientFunc returns a gradient for each input of a step, where nil is zero. It calls ops and host steps like any
// other code, so it can be traced and differentiated in turn. It runs during Backward or Grad, on their goroutine, in
// a Scope of its own.
type GradientFunc func(Pullback) ([]*Tensor, error)

// Pullback is what a GradientFunc knows.
type Pullback struct {
	// Gradients has one for each result. It is zeros for a result that nothing used, and nil for one that is no float.
	Gradients []*Tensor
	// Saved is in the order of the step's Saves.
	Saved []*Tensor
	// Wanted says which inputs need a gradient.
	Wanted []bool
	// Recorded says that the gradients may be differentiated in turn.
	Recorded bool
	Engine   *Engine
}

// FillGradients puts zeros for the gradients of floats that nothing used.
func (p *Pullback) FillGradients(name string, results []Outline) (err error) {
	for i, result := range results {
		if err == nil && p.Gradients[i] == nil && result.IsFloat() {
			p.Gradients[i], err = result.Full(name, p.Engine, 0)
		}
	}
	return err
}

// Apply runs or records the step, and returns its results. The engine is the inputs' if e is nil.
func (s HostStep) Apply(e *Engine, inputs ...*Tensor) ([]*Tensor, error) {
	if s.Release == nil {
		return Invoke(s.Name, stepOn{s, e}, inputs...)
	}
	if err := RefuseOnTape(s.Name); err != nil {
		s.release()
		return nil, err
	}
	return stepOn{s, e}.Apply(s.Name, inputs)
}

// stepOn is a host step as a primitive.
type stepOn struct {
	HostStep
	engine *Engine
}

func (stepOn) HasEffect() {}

func (s stepOn) Apply(_ string, inputs []*Tensor) ([]*Tensor, error) {
	results, err := s.exchange(s.engine, inputs, nil)
	if err != nil {
		s.release()
		return nil, err
	}
	if err := s.Attach(inputs, results); err != nil {
		return nil, err
	}
	return results, nil
}

func (s HostStep) exchange(e *Engine, inputs []*Tensor, control *Control) ([]*Tensor, error) {
	c := call{lane: awaitingDevice}
	handles, err := c.begin(s.Name, e, inputs, nil)
	if err != nil {
		return nil, err
	}
	var outlines Args
	for _, result := range s.Results {
		outlines = outlines.And(int(result.DType)).Lists(result.Shape)
	}
	made := make([]abi.Tensor, len(s.Results))
	c.run(func() abi.Status { return cgo.HostStep(&c.Call, handles, outlines.Ints, Flag(control != nil), made) })
	if err := c.end(inputs); err != nil {
		return nil, err
	}
	work := hostWork{s.Run, control, len(inputs), len(made)}
	if recording := c.state.trace; recording != nil {
		recording.steps = append(recording.steps, work)
		return c.adoptAll(made), nil
	}
	defer c.abandon()
	if err := c.serve(context.Background(), work, nil, made); err != nil {
		return nil, err
	}
	return c.adoptAll(made), nil
}
