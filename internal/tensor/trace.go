package tensor

import (
	"runtime"
	"slices"

	"github.com/scoria-ml/scoria/cgo"
	"github.com/scoria-ml/scoria/internal/abi"
)

// Function is what a plan traces.
type Function func(inputs []*Tensor) ([]*Tensor, error)

// trace is the core's recording of one call of a Function.
type trace struct {
	engine *Engine
	handle abi.Handle
	steps  []hostWork
	guards guards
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

func (t *trace) collectGuards(all *guards) {
	all.join(&t.guards)
	for _, branch := range t.branches {
		branch.collectGuards(all)
	}
}

func (t *trace) release() {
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
	status := cgo.TraceBegin(&record, nil, nil)
	t.engine, t.handle = e, record.Trace
	return t.handle, statusError(name, status, &record)
}

// program is a finished trace. A function that did nothing has no engine.
type program struct {
	engine  *Engine
	handle  abi.Handle
	cleanup runtime.Cleanup
	results int
	pinned  bool // it closes over its inputs instead of taking them

	guards   guards
	steps    []hostWork
	branches map[*Engine]*program
}

func (p *program) release() {
	p.cleanup.Stop()
	release(p.handle)
	for _, branch := range p.branches {
		branch.release()
	}
}

// compile traces f. Its inputs are stand-ins, one for each distinct tensor, unless they are pinned.
func compile(name string, f Function, inputs []*Tensor, pinned bool) (compiled *program, err error) {
	recording := &trace{}
	defer recording.release()
	within(func(s *state) {
		_, err = s.runScope(func() ([]*Tensor, error) {
			given := slices.Clone(inputs)
			if !pinned && len(inputs) > 0 {
				if given, err = recording.standIns(name, inputs); err != nil {
					return nil, err
				}
			}
			s.trace = recording
			results, err := f(given)
			if err != nil {
				return nil, err
			}
			compiled, err = recording.finish(name, results)
			return nil, err
		})
	})
	if compiled != nil {
		compiled.pinned = pinned
		recording.collectGuards(&compiled.guards)
	}
	return compiled, err
}

// distinct returns the tensors without repeats, and where each of the given ones is among them.
func distinct(tensors []*Tensor) (unique []*Tensor, places []int) {
	unique, places = make([]*Tensor, 0, len(tensors)), make([]int, len(tensors))
	for i, t := range tensors {
		if places[i] = slices.Index(unique, t); places[i] < 0 {
			places[i], unique = len(unique), append(unique, t)
		}
	}
	return unique, places
}

func (t *trace) standIns(name string, inputs []*Tensor) ([]*Tensor, error) {
	unique, places := distinct(inputs)
	var c call
	handles, err := c.begin(name, nil, unique, nil)
	if err != nil {
		return nil, err
	}
	made := make([]abi.Tensor, len(unique))
	c.status = c.pass(func() abi.Status { return cgo.TraceBegin(&c.Call, handles, made) })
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
		return &program{}, nil
	}
	var c call
	handles, err := c.begin(name, t.engine, results, nil)
	if err != nil {
		return nil, err
	}
	compiled := &program{engine: c.engine, results: len(results), steps: t.steps, branches: map[*Engine]*program{}}
	c.status = c.pass(func() abi.Status { return cgo.TraceFinish(&c.Call, handles, &compiled.handle) })
	if err := c.end(results); err != nil {
		return nil, err
	}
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
	}
	return compiled, nil
}
