package tensor

import (
	"runtime"
	"slices"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Function is what a plan traces.
type Function func(inputs []*Tensor) ([]*Tensor, error)

// needs limit what a trace is good for.
type needs struct {
	needsLayouts bool // it holds only for inputs that are laid out as its stand-ins are
	needsCalls   bool // no replay can do what the function does
}

// trace is the core's recording of one call of a Function.
type trace struct {
	engine *Engine
	handle abi.Handle
	steps  []hostWork
	needs
	guards guards
	undo   []func() // at its end, the last first

	rehearsal bool

	scope   *scope           // of all that the function makes; nil in a branch
	given   []*Tensor        // to the function
	pinned  map[*Tensor]bool // inputs that it closes over, and that the key names only by their storage
	touched map[*Tensor]*guardedTensor

	// What replicas do for it: see Stretch.
	branches map[*Engine]*trace
	failure  error // of a stretch, part of which is now in this branch
}

func (t *trace) branch(e *Engine) *trace {
	if t.branches == nil {
		t.branches = map[*Engine]*trace{}
	}
	if t.branches[e] == nil {
		t.branches[e] = &trace{}
	}
	return t.branches[e]
}

func (t *trace) release() {
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
	release(t.handle)
	for _, branch := range t.branches {
		branch.release()
	}
	sweepFunctions()
}

// on returns the trace's handle. A function without inputs names its engine only with its first op.
func (t *trace) on(name string, e *Engine) (abi.Handle, error) {
	if t.handle != 0 {
		return t.handle, nil
	}
	record := abi.Call{Engine: e.handle}
	status := cgo.TraceBegin(&record, nil, 0, nil)
	t.engine, t.handle = e, record.Trace
	return t.handle, statusError(name, status, &record)
}

// begin sets what the function is given: a stand-in for each distinct input, unless it is to close over them.
func (t *trace) begin(name string, s *scope, inputs []*Tensor, fit fit) (err error) {
	t.scope, t.given, t.pinned = s, inputs, map[*Tensor]bool{}
	if fit != byStorage && len(inputs) > 0 {
		if t.given, err = t.standIns(name, inputs, fit); err != nil {
			return err
		}
	}
	for i, input := range inputs {
		details, _ := input.describe()
		if fit == byStorage {
			t.pinned[input] = details.RequiresGrad == 0
		} else {
			t.given[i].gradientState.Store(uint32(details.RequiresGrad))
		}
	}
	return nil
}

func (t *trace) standIns(name string, inputs []*Tensor, fit fit) ([]*Tensor, error) {
	unique, places := distinct(inputs)
	var c call
	handles, err := c.begin(name, nil, unique, nil)
	if err != nil {
		return nil, err
	}
	made := make([]abi.Tensor, len(unique))
	c.status = c.pass(func() abi.Status { return cgo.TraceBegin(&c.Call, handles, Flag(fit == byLayout), made) })
	t.engine, t.handle = c.engine, c.Trace
	standIns := c.adoptAll(made)
	given := make([]*Tensor, len(inputs))
	for i, place := range places {
		given[i] = standIns[place]
	}
	return given, c.end(unique)
}

func (t *trace) finish(name string, results []*Tensor) (*program, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	if len(results) == 0 && t.handle == 0 {
		return &program{needs: t.needs}, nil
	}
	var c call
	handles, err := c.begin(name, t.engine, results, nil)
	if err != nil {
		return nil, err
	}
	compiled := &program{engine: c.engine, results: len(results), steps: t.steps, branches: map[*Engine]*program{}}
	var traits int32
	c.status = c.pass(func() abi.Status { return cgo.TraceFinish(&c.Call, handles, &compiled.handle, &traits) })
	if err := c.end(results); err != nil {
		return nil, err
	}
	compiled.needs = needs{t.needsLayouts || traits&abi.NeedsLayouts != 0, t.needsCalls || traits&abi.NeedsCalls != 0}
	compiled.cleanup = runtime.AddCleanup(compiled, release, compiled.handle)
	for e, branch := range t.branches {
		var finished *program
		within(func(s *state) {
			s.trace = branch
			finished, err = branch.finish(name, nil)
		})
		if err != nil {
			compiled.release()
			return nil, err
		}
		compiled.branches[e] = finished
		compiled.needsCalls = compiled.needsCalls || finished.needsCalls
		compiled.guards.join(&finished.guards)
		compiled.guards.join(&branch.guards)
	}
	return compiled, nil
}
