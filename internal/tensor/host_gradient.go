package tensor

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// gradientFunction is the Go half of a node of a gradient graph.
type gradientFunction struct {
	HostStep
	inputs, saved int
	portable      bool // it is a Custom's
	rounding      bool // a gradient has the precision of its function
}

// The core names gradient functions by number, and lists the numbers whose nodes have gone.
var functions struct {
	byNumber sync.Map
	last     atomic.Uint64
	count    atomic.Int64
	watching atomic.Bool // a sweep follows the next collection
}

// RequiresGrad reports whether an op on the tensor would now be recorded.
func (t *Tensor) RequiresGrad() bool {
	details, _ := t.Details()
	return details.RequiresGrad != 0 && !current().noGrad
}

// Attach is the second half of Apply: it makes the step's Gradient that of new results, which no graph holds yet.
func (s HostStep) Attach(inputs, results []*Tensor) error {
	return gradientFunction{HostStep: s}.attach(inputs, Pick(slices.Concat(inputs, results), s.Saves), results)
}

func (s gradientFunction) attach(inputs, saved, results []*Tensor) error {
	if s.Gradient == nil || !slices.ContainsFunc(inputs, (*Tensor).RequiresGrad) {
		s.release()
		return nil
	}
	sweepFunctions()
	all := slices.Concat(inputs, saved, results)
	var c call
	handles, err := c.begin(s.Name, nil, all, nil)
	if err != nil {
		s.release()
		return err
	}
	s.inputs, s.saved, s.rounding = len(inputs), len(saved), c.state.rounding
	number := functions.last.Add(1)
	functions.byNumber.Store(number, s)
	functions.count.Add(1)
	sweepAfterCollection()
	c.status = c.pass(func() abi.Status {
		return cgo.HostGradient(&c.Call, number, Flag(s.portable), handles[:s.inputs], handles[s.inputs:][:s.saved], handles[s.inputs+s.saved:])
	})
	if c.status != abi.OK {
		dropFunction(number)
	}
	return c.end(all)
}

func (s HostStep) release() {
	if s.Release != nil {
		s.Release()
	}
}

func dropFunction(number uint64) {
	if function, found := functions.byNumber.LoadAndDelete(number); found {
		functions.count.Add(-1)
		function.(gradientFunction).release()
	}
}

// sweepFunctions drops the functions that no node needs.
func sweepFunctions() {
	var room [64]uint64
	for functions.count.Load() > 0 {
		unused := cgo.UnusedFunctions(room[:])
		if len(unused) == 0 {
			return
		}
		for _, number := range unused {
			dropFunction(number)
		}
	}
}

// sweepAfterCollection sweeps after every collection while there are functions, for graphs that are simply forgotten.
func sweepAfterCollection() {
	if functions.count.Load() == 0 || functions.watching.Swap(true) {
		return
	}
	runtime.AddCleanup(new(*byte), func(struct{}) {
		sweepFunctions()
		functions.watching.Store(false)
		sweepAfterCollection()
	}, struct{}{})
}

// endWalk is end for a backward walk, after answering each question that it pauses with.
func (c *call) endWalk(inputs []*Tensor, made []abi.Tensor) error {
	if c.Paused == 0 {
		return c.end(inputs)
	}
	defer sweepFunctions()
	defer c.abandon()
	for c.Paused != 0 {
		if _, err := Scope(func() ([]*Tensor, error) { return nil, c.answer(made) }); err != nil {
			return err
		}
	}
	return c.end(inputs)
}

func (c *call) answer(made []abi.Tensor) error {
	found, _ := functions.byNumber.Load(c.Function)
	function := found.(gradientFunction)
	question, err := c.question(function)
	if err != nil {
		return err
	}
	var gradients []*Tensor
	within(func(s *state) {
		s.noGrad, s.rounding, s.backward = !question.Recorded, function.rounding, true
		gradients, err = function.Gradient(question)
	})
	if err != nil {
		return err
	}
	if len(gradients) != function.inputs {
		return Errorf(abi.ErrArgument, function.Name, "%d gradients came back for %d inputs", len(gradients), function.inputs)
	}
	handles := make([]abi.Handle, len(gradients))
	for i, gradient := range gradients {
		if gradient != nil {
			if err := gradient.Check(function.Name); err != nil {
				return err
			}
			handles[i] = abi.Handle(gradient.handle.Load())
		}
	}
	return c.resume(handles, nil, made)
}

func (c *call) question(function gradientFunction) (Pullback, error) {
	results := len(function.Results)
	given, flags := make([]abi.Tensor, results+function.saved), make([]int32, 1+function.inputs)
	c.status = c.pass(func() abi.Status { return cgo.HostQuestion(&c.Call, given, flags) })
	tensors := make([]*Tensor, len(given))
	for i := range given {
		if given[i].Handle != 0 {
			tensors[i] = newTensor(c.engine, current().scope, &given[i])
		}
	}
	question := Pullback{Gradients: tensors[:results:results], Saved: tensors[results:], Recorded: flags[0] != 0, Engine: c.engine}
	for _, flag := range flags[1:] {
		question.Wanted = append(question.Wanted, flag != 0)
	}
	if err := c.end(nil); err != nil || function.portable {
		return question, err
	}
	return question, question.FillGradients(function.Name, function.Results)
}
