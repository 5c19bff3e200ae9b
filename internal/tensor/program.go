package tensor

import (
	"reflect"
	"runtime"
	"slices"

	"github.com/scoria-ml/scoria/internal/abi"
)

// program is a finished trace. A function that did nothing has no engine.
type program struct {
	engine  *Engine
	handle  abi.Handle
	cleanup runtime.Cleanup
	results int
	fit     fit
	needs

	inputActions map[int]abi.TensorAction // what the function does to its inputs' tracking

	guards   guards
	steps    []hostWork
	branches map[*Engine]*program
}

func (p *program) release() {
	p.cleanup.Stop()
	release(p.handle)
	for _, step := range p.steps {
		if step.control != nil {
			step.control.release()
		}
	}
	for _, branch := range p.branches {
		branch.release()
	}
}

// compile traces f, with those values guarded from the start.
func compile(name string, f Function, inputs []*Tensor, fit fit, guarded []reflect.Value) (compiled *program, err error) {
	recording := &trace{touched: map[*Tensor]*guardedTensor{}}
	defer recording.release()
	for _, value := range guarded {
		recording.guards.note(value)
	}
	within(func(s *state) {
		_, err = s.runScope(func() ([]*Tensor, error) {
			if err := recording.begin(name, s.scope, inputs, fit); err != nil {
				return nil, err
			}
			s.trace = recording
			results, err := f(slices.Clone(recording.given))
			if err != nil {
				return nil, err
			}
			compiled, err = recording.finish(name, results)
			return nil, err
		})
	})
	if err != nil {
		return nil, err
	}
	if compiled.fit = fit; fit != byStorage {
		compiled.noteInputActions(inputs, recording.given)
	}
	if compiled.needsCalls {
		compiled.release()
		return &program{needs: needs{needsCalls: true}}, nil
	}
	recording.guardTensors()
	compiled.guards.join(&recording.guards)
	return compiled, nil
}

func (p *program) noteInputActions(inputs, standIns []*Tensor) {
	p.inputActions = map[int]abi.TensorAction{}
	for i, standIn := range standIns {
		details, _ := inputs[i].describe()
		switch state := standIn.gradientState.Load(); state {
		case uint32(details.RequiresGrad):
		case 0:
			p.inputActions[i] = abi.Untrack
		case tracked:
			p.inputActions[i] = abi.Track
		default:
			p.needsCalls = true
		}
	}
}
