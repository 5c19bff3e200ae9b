package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

// Instance is a workload with its inputs on an engine.
type Instance struct {
	// Inputs are what another library needs to compute the same answer.
	Inputs []*oa.Matrix

	ctx    context.Context
	engine *oa.Engine
	step   step
	answer func() ([]float32, error) // if it is not the step's result
	owned  []io.Closer
	err    error // the first failure in preparing
}

// Open makes the workload's inputs. They are the same on every run.
func (w Workload) Open(ctx context.Context, e *oa.Engine) (*Instance, error) {
	in := &Instance{ctx: ctx, engine: e}
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		in.step = w.prepare(in)
		return nil, in.err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", w.Name, err), in.Close())
	}
	return in, nil
}

// Step does the work once, frees its results and waits for the device.
func (in *Instance) Step() error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) {
		made, err := in.step()
		if err != nil || made == nil {
			return nil, err
		}
		return nil, made.Err()
	})
	if err != nil {
		return err
	}
	return in.engine.Sync(in.ctx)
}

// Answer does the work once and returns the values of its result.
func (in *Instance) Answer() (values []float32, err error) {
	if in.answer != nil {
		return in.answer()
	}
	_, err = oa.Scope(func() ([]*oa.Matrix, error) {
		made, err := in.step()
		if err != nil {
			return nil, err
		}
		switch made := made.(type) {
		case *oa.Matrix:
			values, err = made.ReadF32()
		case *tenzr.Array:
			values, err = made.Matrix().ReadF32()
		}
		return nil, err
	})
	return values, err
}

// PeakBytes returns the most that the engine has held for tensors and plans.
func (in *Instance) PeakBytes() int64 { return in.engine.Stats().PeakBytes }

// Close frees the inputs and plans. The rest of a trainer goes with its engine.
func (in *Instance) Close() error {
	var err error
	for _, owned := range in.owned {
		err = errors.Join(err, owned.Close())
	}
	in.owned = nil
	return err
}

// check remembers the first error, which Open returns.
func (in *Instance) check(m *oa.Matrix, err error) *oa.Matrix {
	in.err = cmp.Or(in.err, err)
	return m
}

// input keeps m until Close.
func (in *Instance) input(m *oa.Matrix) *oa.Matrix {
	in.check(m, m.Err())
	in.Inputs = append(in.Inputs, m.Keep())
	in.owned = append(in.owned, m)
	return m
}

// draw returns standard normal values that differ from those of every earlier input.
func (in *Instance) draw(shape ...int) *oa.Matrix {
	return in.check(oa.Zeros(in.engine, shape)).PhiloxNormal(0, 1, uint64(len(in.Inputs)+1))
}

func (in *Instance) normal(shape ...int) *oa.Matrix { return in.input(in.draw(shape...)) }

func (in *Instance) array(m *oa.Matrix) *tenzr.Array {
	a := tenzr.FromMatrix(m).Keep()
	in.owned = append(in.owned, a)
	return a
}

// captured returns a step that replays a plan of f on the given inputs.
func (in *Instance) captured(f func(x ...*oa.Matrix) (*oa.Matrix, error), inputs ...*oa.Matrix) step {
	plan := oa.Capture(func(x ...*oa.Matrix) ([]*oa.Matrix, error) {
		y, err := f(x...)
		return []*oa.Matrix{y}, err
	})
	in.owned = append(in.owned, plan)
	return func() (result, error) {
		results, err := plan.Run(in.ctx, inputs...)
		if err != nil {
			return nil, err
		}
		return results[0], nil
	}
}
